import keras
import numpy as np
import pytest

from hdsa.backend import tf
from hdsa.training.optimizer import RULES, Gradient, Optimizer
from tests.helpers import PLUGIN, trainer_for, uncompiled

STOCK = {
    "adam": lambda: keras.optimizers.Adam(0.1, epsilon=1e-8),
    "adagrad": lambda: keras.optimizers.Adagrad(0.1, initial_accumulator_value=0, epsilon=1e-16),
    "adadelta": lambda: keras.optimizers.Adadelta(0.1, epsilon=1e-6),
    "sgd": lambda: keras.optimizers.SGD(0.1),
}


@pytest.mark.parametrize("rule", RULES)
def test_repeated_rows_are_summed_clipped_and_then_updated_as_keras_does(rule):
    ours, theirs, stock = tf.Variable(tf.ones([3, 1])), keras.Variable(np.ones((3, 1), "float32")), STOCK[rule]()
    optimizer = Optimizer(rule, {"table": ours}, {})
    shards = [
        {"table": Gradient(tf.constant([[1.0], [4.0]]), tf.constant([0, 2]))},
        {"table": Gradient(tf.constant([[2.0]]), tf.constant([0]))},
    ]
    for _ in range(3):
        assert float(optimizer.apply(shards, {"table": 0.1}, l2=0.5, clip=1)) == 5
        stock.apply([tf.constant([[0.6], [0], [0.8]]) + 0.5 * theirs * [[1], [0], [1]]], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-4)
    assert ours[1] == 1


def movement(trainer):
    before = {name: variable.numpy() for name, variable in trainer.model.variables().items()}
    with uncompiled():
        trainer.training_step(trainer.batches[0], trainer.settings.model_dump(), 0)
    return {name: variable.numpy() - before[name] for name, variable in trainer.model.variables().items()}


@pytest.mark.parametrize("rule", RULES)
def test_trap_1_embedding_lr_scales_the_update(tiny, rule):
    full, scaled = (movement(trainer_for(**tiny, optimizer=rule, lr=1, embedding_lr=share)) for share in (1, 0.1))
    table, other = "peer0/encoder/word_embedding", "peer0/classifier/kernel"
    assert abs(full[table]).max() > 1e-3
    np.testing.assert_allclose(scaled[table], 0.1 * full[table], atol=1e-6)
    np.testing.assert_array_equal(scaled[other], full[other])


def test_trap_1_a_frozen_table_gets_no_gradient(tiny):
    assert not any("word_embedding" in name for name in trainer_for(**tiny, embedding_lr=0).training_step.variables)


@pytest.mark.parametrize("method", ["daml", "coral", "mmd"])
def test_shards_change_no_loss_and_no_dropout_mask(tiny, tiny_target, method):
    exact = {"optimizer": "sgd", "lr": 1, "precision": "float32", "embedding_lr": 1, "max_sen_len": 4, "max_doc_len": 2}
    settings = tiny | exact | {"target": tiny_target, "method": method, "plugin": PLUGIN.with_name("mmd.py")}
    whole, parts = (movement(trainer_for(**settings | {"shards": n})) for n in (1, 3))
    for name in whole:
        np.testing.assert_allclose(parts[name], whole[name], atol=1e-6, err_msg=name)
