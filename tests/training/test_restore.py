"""Trap 7: a restore never loads the wrong shape or the wrong row."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.data.schema import Schema
from hdsa.errors import HdsaError
from hdsa.registry import Registry
from hdsa.runs.donor import Donor
from hdsa.runs.folder import RunFolder
from hdsa.runs.restore import restore
from hdsa.runs.weights import Weights
from tests.helpers import (
    CLEAN,
    assert_same_arrays,
    best,
    lines_of,
    probabilities,
    quick_train,
    trainer_for,
    write_corpus,
)

TABLE = "peer0/encoder/word_embedding"


def weights(trainer):
    return {name: variable.numpy() for name, variable in trainer.model.variables().items()}


def restored(**settings):
    trainer = trainer_for(**settings)
    return trainer, restore(trainer.model, Donor(trainer.settings), trainer.data.schema)


def test_rows_are_matched_by_key(tiny, tiny_run):
    lines = ["u00\t\tp00\t\t5\t\tbrand new new new\n"] * 2 + lines_of(CLEAN)[::-1]
    trainer, record = restored(
        **tiny | {"dataset": write_corpus(Path("c"), lines)}, encoder="nscupa", checkpoint=tiny_run
    )
    old, new = Schema.load(tiny_run), trainer.data.schema
    for kind, key in {"word": "bread", "user": "u04", "product": "p03"}.items():
        name, rows = f"peer0/encoder/{kind}_embedding", [schema.keys(f"{kind}s").index(key) for schema in (old, new)]
        assert rows[0] != rows[1]
        np.testing.assert_array_equal(weights(trainer)[name][rows[1]], best(tiny_run)[name][rows[0]])
    assert record["fresh"] == record["unused"] == []


def test_an_encoder_loads_into_each_peer(tiny, tiny_run, tiny_target):
    trainer, record = restored(
        **tiny, target=tiny_target, method="daml", checkpoint=tiny_run, restore_include="encoder"
    )
    name = "encoder/words/rnn/forward/kernel"
    for peer in ("peer0", "peer1"):
        np.testing.assert_array_equal(weights(trainer)[f"{peer}/{name}"], best(tiny_run)[f"peer0/{name}"])
    assert {"peer1/classifier/kernel", "discriminator0/kernel"} <= set(record["fresh"])
    assert {"peer0/classifier/kernel", "peer0/encoder/user_embedding"} <= set(record["unused"])


def test_a_wrong_shape_is_named_before_anything_is_assigned(tiny, tiny_run):
    settings = tiny | {"checkpoint": tiny_run, "label_map": "1-2,4-5"}
    trainer = trainer_for(**settings)
    before = weights(trainer)
    with pytest.raises(HdsaError, match=r"stands for the ratings.*--restore-exclude 'classifier'"):
        restore(trainer.model, Donor(trainer.settings), trainer.data.schema)
    assert_same_arrays(weights(trainer), before)
    assert "peer0/classifier/bias" in restored(**settings, restore_exclude="classifier")[1]["fresh"]
    with pytest.raises(HdsaError, match="Nothing in"):
        restored(**settings, restore_exclude="*")
    with pytest.raises(HdsaError, match="matches no variable"):
        restored(**settings, restore_include="encodr")


def test_the_donors_words_users_products_and_sizes_are_kept(tiny, tiny_run):
    corpus = write_corpus(Path("c"), [f"new\t\tnew\t\t{rating}\t\tbrand new bread\n" for rating in range(1, 6)])
    settings = {"dataset": corpus, "cache_dir": tiny["cache_dir"], "checkpoint": tiny_run}
    quick_train("run", **settings, encoder="nscupa", lr=1e-9)
    donor, tuned = hdsa.load(tiny_run), hdsa.load("run")
    assert set(tuned.schema.vocabulary.words) == {*donor.schema.vocabulary.words, "brand", "new"}
    assert set(tuned.schema.users) == {*donor.schema.users, "new"}
    assert (tuned.settings.hidden_size, tuned.settings.id_dim, tuned.schema.emb_dim) == (8, 4, 6)
    inputs = ["The soup was cold and bad."], ["u01"], ["p02"]
    np.testing.assert_allclose(*(probabilities(model.predict(*inputs)) for model in (donor, tuned)), atol=1e-5)
    assert len(trainer_for(**settings, restore_exclude="word_embedding").data.schema.vocabulary) == 2 + 3


def test_a_classifier_with_reversed_classes_is_refused(tiny):
    quick_train("donor", **tiny, encoder="bow", label_map="1-2,4-5")
    with pytest.raises(HdsaError, match=r"\[\[1, 2\], \[4, 5\]\].*\[\[4, 5\], \[1, 2\]\]"):
        restored(**tiny, checkpoint="donor", label_map="4-5,1-2")
    assert restored(**tiny, checkpoint="donor", label_map="1-2,4-5")[1]["fresh"] == []


@pytest.mark.parametrize("method", ["sml", "daml"])
def test_the_peer_that_the_donor_reports_is_taken(tiny, tiny_target, method):
    quick_train("donor", **tiny, encoder="bow", target=tiny_target, method=method, lr=0.1)
    folder = RunFolder("donor")
    folder.save_weights(folder.best, folder.read_best() | {"choice": np.array([0, 1], np.float32)})
    adversarial, _ = restored(**tiny, checkpoint="donor", target=tiny_target, method="dann", discriminator="linear")
    np.testing.assert_array_equal(weights(adversarial)["discriminator0/kernel"], best("donor")["discriminator1/kernel"])
    quick_train("run", **tiny, checkpoint="donor", lr=1e-9)
    np.testing.assert_allclose(
        *(probabilities(hdsa.load(run).predict_file(CLEAN)) for run in ("donor", "run")), atol=1e-5
    )


def test_a_run_folder_may_be_called_checkpoints(tiny_run):
    shutil.copytree(tiny_run, "checkpoints")
    assert_same_arrays(Weights.open("checkpoints/best.npz").arrays, best(tiny_run))


def test_a_plugins_encoder_is_not_swapped_for_another(tiny, tiny_run):
    folder = RunFolder(shutil.copytree(tiny_run, "donor"))
    manifest = folder.read_manifest()
    manifest["settings"]["encoder"] = "mine"
    folder.manifest.write_text(json.dumps(manifest))
    with pytest.raises(HdsaError, match=r"no encoder mine.*--plugin"):
        trainer_for(**tiny, checkpoint="donor")


def test_features_are_scaled_as_the_restored_classifier_knows_them(tiny):
    for name, votes in {"old": 1, "new": 100}.items():
        Path(f"{name}.csv").write_text("text,label,votes\n" + "".join(f"ok {n},{n % 2},{votes}\n" for n in range(20)))
    settings = tiny | {"encoder": "bow", "features": "votes"}
    quick_train("donor", **settings | {"dataset": "old.csv"})
    settings |= {"dataset": "new.csv", "checkpoint": "donor"}
    assert trainer_for(**settings).data.schema.feature_mean == [1]
    assert trainer_for(**settings, restore_exclude="classifier").data.schema.feature_mean == [100]


def test_frozen_parts_stay_as_restored(tiny, tiny_run):
    result = quick_train("run", **tiny, checkpoint=tiny_run, freeze="encoder/words", seed=1)
    old, new = best(tiny_run), best("run")
    assert {name for name in new if (old[name] == new[name]).all()} >= {name for name in new if "/words/" in name}
    assert (old["peer0/classifier/kernel"] != new["peer0/classifier/kernel"]).any()
    assert "peer0/classifier/kernel" in result["restore"]["restored"]


def test_a_tf1_checkpoint_through_a_name_map(tiny):
    table = np.arange(12, dtype=np.float32).reshape(2, 6)
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        tf.compat.v1.Variable(table, name="emb/W")
        tf.compat.v1.Variable(tf.ones([5]), name="softmax/b")
        session.run(tf.compat.v1.global_variables_initializer())
        tf.compat.v1.train.Saver().save(session, "old/model.ckpt")
    assert {name: array.shape for name, array in Weights.open("old").arrays.items()} == {
        "emb/W": (2, 6),
        "softmax/b": (5,),
    }
    names = f'[variables]\n"{TABLE}" = "emb/W"\n"peer0/classifier/bias" = "softmax/b"\n'
    settings = tiny | {"checkpoint": "old/model.ckpt", "name_map": "map.toml"}
    Path("map.toml").write_text(names)
    with pytest.raises(HdsaError, match="matched by key"):
        restored(**settings)
    Path("map.toml").write_text(names + '[keys]\nwords = "words.txt"\n')
    Path("words.txt").write_text("other\nbread\n")
    trainer, _ = restored(**settings)
    assert weights(trainer)["peer0/classifier/bias"].tolist() == [1] * 5
    np.testing.assert_array_equal(weights(trainer)[TABLE][trainer.data.schema.vocabulary.ids["bread"]], table[1])


def test_user_attention_that_a_donor_brings_can_be_turned_off():
    settings = Registry().resolve({"encoder": "pretrained", "user_attention": True})
    with pytest.raises(HdsaError, match="--no-user-attention"):
        Registry().check_data(settings, {"text"})
    Registry().check_data(settings.replace(user_attention=False), {"text"})
