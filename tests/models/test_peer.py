"""The ordinal loss and the n-gram path."""

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.models.module import Pass
from hdsa.models.peer import ordinal_loss
from tests.helpers import probabilities, quick_train, trainer_for


def test_the_ordinal_loss_is_that_of_each_cut_so_a_far_miss_costs_more():
    truth, logits = tf.constant([[1.0, 0, 0]] * 2), tf.math.log([[0.2, 0.7, 0.1], [0.2, 0.1, 0.7]])
    np.testing.assert_allclose(ordinal_loss(truth, logits), -np.log([0.2 * 0.9, 0.2 * 0.3]), rtol=1e-5)


def test_it_applies_only_to_more_than_two_ordered_classes(tiny):
    def weight(**settings):
        return trainer_for(**tiny | {"ordinal_weight": 4}, **settings).model.peers[0].cut_weight

    assert (weight(), weight(label_map="1-2,4-5")) == (1, 0)


def test_the_encoder_and_the_ngrams_learn_apart_and_predict_together(tiny):
    trainer = trainer_for(**tiny | {"ngram_weight": 0.25})
    peer, batch = trainer.model.peers[0], tf.nest.map_structure(tf.constant, trainer.batches[0][0])

    def gradient():
        with tf.GradientTape() as tape:
            loss = peer.label_loss(peer(batch, Pass()), batch, Pass())
        return tape.gradient(loss, peer.classifier.kernel).numpy()

    before = gradient()
    peer.classifier.ngram_bias.assign([1.0, 0, 0, 0, -1])
    np.testing.assert_array_equal(gradient(), before)
    output = peer(batch, Pass())
    np.testing.assert_allclose(output.logits, 0.75 * output.votes[0] + 0.25 * output.votes[1], atol=1e-6)


def test_a_reviews_ngrams_do_not_reach_its_neighbours(tiny):
    quick_train("run", **tiny | {"ngram_weight": 0.9}, lr=0.1)
    model, texts = hdsa.load("run"), ["the food was good", "was bad . the food", "good"]
    alone = [probabilities(model.predict([text]))[0] for text in texts]
    assert probabilities(model.predict(texts)) == pytest.approx(np.array(alone), abs=1e-5)
    assert np.abs(alone[0] - alone[1]).max() > 1e-3
