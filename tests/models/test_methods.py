"""The methods' mathematics, and that each idea does on the synthetic demo domains what it is meant to."""

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.models.layers import flip_gradient
from hdsa.models.module import Pass
from hdsa.models.peer import cross_entropy
from tests.helpers import TINY, trainer_for


def test_the_flip_is_the_identity_with_minus_lambda_for_a_gradient():
    x = tf.constant([1.0, -2.0])
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = flip_gradient(x, 0.25)
    assert y.numpy().tolist() == [1, -2]
    assert tape.gradient(y, x, tf.constant([4.0, 8.0])).numpy().tolist() == [-1, -2]


@pytest.fixture
def setup(tiny, tiny_target):
    def make(method, **settings):
        trainer = trainer_for(**tiny, target=tiny_target, method=method, **settings)
        return trainer.model, tf.nest.map_structure(tf.constant, trainer.batches[0][0])

    return make


def term_gradients(model, batch, term, strength=1.0):
    variables = {name: variable for name, variable in model.variables().items() if variable.trainable}
    with tf.GradientTape() as tape:
        loss = model.losses(batch, Pass(True, scalars=dict.fromkeys(model.scalars, strength))).terms[term]
    found = tape.gradient(loss, variables, unconnected_gradients="zero")
    return {name: tf.convert_to_tensor(gradient).numpy() for name, gradient in found.items()}


def reached(gradients):
    return {"/".join(name.split("/")[:2]) for name, gradient in gradients.items() if gradient.any()}


def test_dann_flips_the_encoders_gradient_only(setup):
    model, batch = setup("dann")
    plain, flipped = (term_gradients(model, batch, "domain", strength) for strength in (-1.0, 0.5))
    assert reached(plain) == {"peer0/encoder", "discriminator0/hidden", "discriminator0/output"}
    for name in plain:
        np.testing.assert_allclose(flipped[name], plain[name] * (-0.5 if "encoder" in name else 1), atol=1e-7)


@pytest.mark.parametrize(("method", "head"), [("sml", "peer0/classifier"), ("daml", "probers/0_from_1")])
def test_the_mutual_loss_reaches_the_student_and_not_its_teacher(setup, method, head):
    model, batch = setup(method)
    model.pairs = [(0, 1)]
    assert reached(term_gradients(model, batch, "mutual")) == {"peer0/encoder", head}


@pytest.mark.parametrize("peers", [2, 4])
def test_daml_has_a_prober_for_each_other_peer_and_predicts_as_its_authors_do(setup, peers):
    model, batch = setup("daml", peers=peers)
    output = model.peers[1](batch, Pass())
    expected = model.probers["1_from_0"](output.features, Pass()) if peers == 2 else output.logits
    assert len(model.probers) == peers * (peers - 1)
    np.testing.assert_array_equal(model.predict(1, batch, Pass()).logits, expected)


def test_coral_is_the_distance_between_covariances(setup):
    model, batch = setup("coral")
    vectors, real = model.peers[0](batch, Pass()).encoding.vector.numpy(), batch.weight.numpy() > 0
    source, target = (np.cov(vectors[real & (batch.domain.numpy() == domain)].T) for domain in (0, 1))
    loss = model.losses(batch, Pass(scalars={"coral_weight": 1.0})).terms["coral"]
    assert float(loss) == pytest.approx(((source - target) ** 2).sum() / (4 * 8**2), rel=1e-3)


def test_huapa_weighs_its_three_classifiers(setup):
    model, batch = setup("naive", encoder="huapa")
    peer, labels = model.peers[0], tf.one_hot(batch.label, 5)
    output = peer(batch, Pass())
    views = [
        head(half, Pass()) for head, half in zip(peer.view_classifiers, tf.split(output.features, 2, 1), strict=True)
    ]
    joint, user, product = (float(batch.source_mean(cross_entropy(labels, each))) for each in [output.logits, *views])
    assert float(model.losses(batch, Pass()).terms["source"]) == pytest.approx(0.4 * joint + 0.3 * user + 0.3 * product)


def test_on_the_demo_domains_word_order_users_and_adaptation_each_matter(cache_dir):
    def trained(**settings):
        small = TINY | {"hidden_size": 32, "emb_dim": 24, "id_dim": 16, "batch_size": 32, "word2vec_epochs": 5}
        brief = {"epochs": 3, "lr": 0.01, "average": 0.95, "select_by": "accuracy"}
        return hdsa.train(cache_dir=cache_dir, target="demo-shifted", **small | brief | settings)

    naive = trained(method="naive")
    assert naive["data"]["source"]["synthetic"]
    assert naive["test"]["accuracy"] > trained(method="naive", encoder="bow")["test"]["accuracy"] + 0.05
    assert trained(method="naive", encoder="nscua")["test"]["accuracy"] > naive["test"]["accuracy"] + 0.05
    # Half of its batch is source, so at this size it takes the same source steps as the baseline.
    adapted = trained(method="dann", batch_size=64)
    assert adapted["target_test"]["accuracy"] > naive["target_test"]["accuracy"] + 0.03
