"""What every encoder does with every method."""

from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.models.module import Pass, arrays_of
from hdsa.registry import ENCODERS, METHODS, Registry
from hdsa.training.contract import check_gradients, check_predictions
from tests.helpers import CLEAN, PLUGIN, lines_of, quick_train, trainer_for, uncompiled, write_corpus

ON_LABELS = [name for name in METHODS if name != "distill"]


@pytest.mark.parametrize("method", ON_LABELS)
@pytest.mark.parametrize("encoder", ENCODERS)
def test_trains_saves_loads_and_ignores_its_neighbours(request, tiny, tiny_target, encoder, method):
    """One of the reviews is empty."""
    corpus = write_corpus(Path("c"), ["u01\t\tp01\t\t3\t\t<sssss>\n", *lines_of(CLEAN)[:5]])
    backbone = "backbone" in ENCODERS[encoder].needs
    sizes = {"backbone": request.getfixturevalue("backbone"), "backbone_lr": 1} if backbone else {}
    settings = tiny | sizes | {"dataset": corpus, "target": tiny_target, "batch_size": 12, "max_doc_len": 2}
    trainer = trainer_for(**settings, max_sen_len=8 if backbone else 3, encoder=encoder, method=method, average=0)
    if encoder == "bow" or method == "naive":
        check_gradients(trainer)
    before = arrays_of(trainer.training_step.variables)
    with uncompiled():
        for step in range(1 + backbone):  # attention that starts out even passes no gradient on at first
            scalars = dict.fromkeys(trainer.training_step.scalar_names, 0.1)
            assert np.isfinite(list(trainer.training_step(trainer.batches[step], scalars, step).values())).all()
    after, cancelled_by_softmax = arrays_of(trainer.model.variables()), ("key/bias", "pool/bias")
    still = [name for name in before if (before[name] == after[name]).all() and not name.endswith(cancelled_by_softmax)]
    assert still == []
    check_predictions(trainer, Registry())


def test_trap_5_padding_gets_no_attention(tiny):
    trainer = trainer_for(**tiny)
    batch = tf.nest.map_structure(tf.constant, trainer.batches[0][0])
    encoding = trainer.model.peers[0](batch, Pass()).encoding
    for weights, layout in ((encoding.word_attention, batch.words), (encoding.sentence_attention, batch.sentences)):
        padding = layout.segments.numpy() == layout.count
        assert padding.any() and not weights.numpy()[padding].any()
        np.testing.assert_allclose(layout.sum(weights)[: layout.segments.numpy()[~padding].max() + 1], 1, atol=1e-6)


@pytest.fixture
def libsvm():
    rng = np.random.default_rng(0)
    Path("books.svm").write_text(
        "".join(f"{n % 2 * 2 - 1:+} {n % 2 + 1}:2 {rng.integers(3, 300)}:1\n" for n in range(60))
    )
    return "books.svm"


@pytest.mark.parametrize("method", ON_LABELS)
def test_libsvm_trains_bow_under_any_method(tiny, libsvm, method):
    settings = tiny | {"dataset": libsvm, "target": libsvm, "encoder": "bow", "lr": 0.1, "max_steps": 8, "dropout": 0}
    result = quick_train("run", **settings, method=method)
    assert result["test"]["classes"] == [-1, 1]
    assert result["test"]["roc_auc"] == result["test"]["pr_auc"] == 1
    assert [row["rating"] for row in hdsa.load("run").predict_file(libsvm)][:2] == [-1, 1]


def test_combinations_that_cannot_work_are_refused_before_any_work(libsvm):
    Path("r.csv").write_text("text,label\n" + "".join(f"review {n},{n % 2}\n" for n in range(20)))
    for settings, reason in [
        ({"dataset": "r.csv", "encoder": "nscua"}, "needs user ids"),
        ({"dataset": libsvm}, "libsvm files lack"),
        ({"dataset": libsvm, "encoder": "bow", "target": "r.csv"}, "libsvm or bags of words, and some are text"),
        ({"method": "dann"}, "--target"),
        ({"encoder": "hann"}, "Did you mean han"),
    ]:
        with pytest.raises(HdsaError, match=reason):
            hdsa.train(out="run", **settings)
    assert not Path("run").exists() and not list(Path("data/cache").glob("words-*"))


def test_the_example_plugin(tiny, tiny_target):
    settings = tiny | {"target": tiny_target, "method": "entropy", "entropy_weight": 0.5}
    quick_train("run", **settings | {"schedule": "entropy-weight=linear"}, plugin=PLUGIN)
    model = hdsa.load("run", plugin=PLUGIN)
    logged = model.folder.read_metrics()[0]
    assert logged["train"]["loss/entropy"] > 0 and logged["schedule"]["entropy_weight"] == 0.25
    assert len(model.predict(["Good."])) == 1
    for use in (lambda: hdsa.load("run"), lambda: hdsa.train(out="run", resume=True)):
        with pytest.raises(HdsaError, match="--plugin"):
            use()


def test_a_plugin_inherits_what_its_built_in_ancestor_needs():
    Path("mine.py").write_text(
        "from hdsa.models.encoders import bow, nsc\n"
        "class Bag(bow.Bow): pass\n"
        "class Users(nsc.Nscua): pass\n"
        "ENCODERS = {'bag': Bag, 'users': Users}\n"
    )
    encoders = Registry.with_plugins("mine.py").encoders
    assert (encoders["bag"].needs, encoders["users"].needs) == ((), ("text", "vectors", "user"))
