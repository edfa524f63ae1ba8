import shutil

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.models.module import Pass
from hdsa.registry import Registry
from tests.helpers import assert_same_arrays, best, quick_train, trainer_for


def test_it_needs_no_other_option_and_given_ones_win():
    settings = Registry().resolve({"encoder": "pretrained", "epochs": 7})
    assert (settings.backbone, settings.epochs) == ("intfloat/e5-small-v2", 7)
    assert settings.backbone_lr > 0


def test_it_starts_out_as_the_mean_over_all_of_a_reviews_pieces(tiny, backbone):
    trainer = trainer_for(**tiny, encoder="pretrained", backbone=backbone, max_sen_len=24)
    encoder, batch = trainer.model.peers[0].encoder, tf.nest.map_structure(tf.constant, trainer.batches[0][0])
    states = encoder.backbone(tf.maximum(batch.word_ids - 2, 0), batch.words, Pass()).numpy()
    review_of = np.append(batch.words.owners, -1)[batch.words.segments]
    assert len(np.unique(batch.words.segments.numpy()[review_of == 0])) > 1, "several windows"
    np.testing.assert_allclose(encoder(batch, Pass()).vector[0], states[review_of == 0].mean(0), atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"backbone_layers": 4}, "has 3 layers"),
        ({"backbone_layers": 2, "frozen_layers": 3}, "Only 2 layers"),
        ({"max_sen_len": 2}, "Raise --max-sen-len"),
    ],
)
def test_sizes_that_the_backbone_cannot_have_are_refused(tiny, backbone, settings, reason):
    with pytest.raises(HdsaError, match=reason):
        trainer_for(**tiny, encoder="pretrained", backbone=backbone, **settings)


def test_it_resumes_and_its_run_folder_stands_alone(tiny, backbone):
    shutil.copytree(backbone, "bert")
    settings = tiny | {"encoder": "pretrained", "backbone": "bert", "user_attention": True, "backbone_layers": 2}
    settings["schedule"] = "lr=constant"  # the usual one would stretch with max_steps
    quick_train("run", **settings)
    quick_train("run", **settings, resume=True, max_steps=4)
    quick_train("unbroken", **settings, max_steps=4)
    assert_same_arrays(best("run"), best("unbroken"))
    shutil.rmtree("bert")
    model = hdsa.load("run")
    (explained,) = model.explain(["The soup (cold) didn't help."], users=["u01"])
    assert explained["sentences"][0]["tokens"] == ["The", "soup", "(", "cold", ")", "didn't", "help", "."]
    assert sum(explained["sentences"][0]["token_weights"]) == pytest.approx(1)
    with pytest.raises(HdsaError, match="word pieces"):
        model.export("out")
