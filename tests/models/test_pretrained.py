import shutil

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.models.module import Pass
from tests.helpers import assert_same_arrays, best, quick_train, trainer_for


def test_packed_lanes_give_what_the_stock_model_gives_for_one_sentence(tiny, backbone):
    trainer = trainer_for(**tiny, encoder="pretrained", backbone=backbone, word_dropout=0)
    ours, (batch,) = trainer.model.peers[0].encoder.backbone, trainer.batches[0]
    states = ours(tf.nest.map_structure(tf.constant, batch), Pass()).numpy()
    sentence = next(
        n for n in range(len(batch.words.owners)) if n not in batch.words.segments[0]
    )  # not first in its lane
    places = batch.words.segments == sentence
    ids = batch.word_ids[batch.words.positions[places]][None] - 2
    assert (ids[0, 0], ids[0, -1]) == (2, 3), "[CLS] and [SEP]"
    stock = ours.bert({"token_ids": ids, "segment_ids": 0 * ids, "padding_mask": 1 + 0 * ids})["sequence_output"]
    np.testing.assert_allclose(states[places], stock[0], atol=1e-5)


def test_it_resumes_and_its_run_folder_stands_alone(tiny, backbone):
    shutil.copytree(backbone, "bert")
    settings = tiny | {
        "encoder": "pretrained",
        "backbone": "bert",
        "user_attention": True,
        "backbone_lr": 0.1,
        "patience": 0,
    }
    quick_train("run", **settings)
    quick_train("run", **settings, resume=True, max_steps=4)
    quick_train("unbroken", **settings, max_steps=4)
    assert_same_arrays(best("run"), best("unbroken"))
    shutil.rmtree("bert")
    model = hdsa.load("run")
    (explained,) = model.explain(["The soup (cold) didn't help."], users=["u01"])
    assert explained["sentences"][0]["tokens"] == ["the", "soup", "-lrb-", "cold", "-rrb-", "did", "n't", "help", "."]
    assert sum(explained["sentences"][0]["token_weights"]) == pytest.approx(1)
    with pytest.raises(HdsaError, match="word pieces"):
        model.export("out")
