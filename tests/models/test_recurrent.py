"""The packed layers against stock Keras layers that see one sequence at a time."""

import keras
import numpy as np
import pytest

from hdsa.backend import tf
from hdsa.data.batches.batch import lane_batch
from hdsa.models.module import Pass
from hdsa.scoring.scorer import lane_inputs
from tests.helpers import trainer_for


def keras_level(level, sequence):
    """[length, width] -> [hidden]. Also returns Keras's variables by ours, whose gradients must agree."""
    states = []
    for direction, backwards in ((level.rnn.forward, False), (level.rnn.backward, True)):
        if not hasattr(direction, "stock"):
            kind = keras.layers.LSTM if direction.cell.states == 2 else keras.layers.GRU
            direction.stock = kind(4, return_sequences=True, go_backwards=backwards, unroll=True)
            direction.stock.build((1, None, sequence.shape[1]))
            bias = direction.bias if kind is keras.layers.LSTM else tf.stack([direction.bias, 0 * direction.bias])
            direction.stock.set_weights([direction.kernel, direction.recurrent_kernel, bias])
        outputs = direction.stock(sequence[None])[0]
        states.append(outputs[::-1] if backwards else outputs)
    h, pool = tf.concat(states, -1), level.pool
    weights = tf.nn.softmax(tf.linalg.matvec(tf.tanh(h @ pool.kernel + pool.bias), pool.query))
    return tf.linalg.matvec(h, weights, transpose_a=True)


def keras_vectors(encoder, texts):
    sentences = np.split(texts.tokens, np.cumsum(texts.sentence_lengths)[:-1])
    vectors = tf.stack([keras_level(encoder.words, tf.gather(encoder.word_embedding, ids)) for ids in sentences])
    return tf.stack([keras_level(encoder.sentences, each) for each in tf.split(vectors, texts.review_lengths)])


def gradients(vectors_of, variables):
    with tf.GradientTape() as tape:
        vectors = vectors_of()
        loss = tf.reduce_sum(tf.sin(vectors * tf.range(1.0, 9.0)))
    return vectors, tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(loss, variables))


@pytest.mark.parametrize("name", ["nscla", "han"])
def test_outputs_and_gradients_match_keras_in_both_layouts(tiny, name):
    trainer = trainer_for(**tiny | {"batch_size": 12}, encoder=name, word_dropout=0)
    encoder, (packed,) = trainer.model.peers[0].encoder, trainer.batches[0]
    examples = trainer.data.source.take(packed.index[:12])
    assert packed.words.positions.shape[1] < 19 and packed.sentences.positions.shape[1] < 12, "lanes are shared"
    ours, rng = encoder.variables(), np.random.default_rng(0)
    for variable in ours.values():
        variable.assign(rng.normal(0, 0.5, variable.shape))

    keras_vectors(encoder, examples.texts)
    theirs = dict(ours)
    for path, module in encoder.modules().items():
        if hasattr(module, "stock"):
            names = [f"{path}/{part}" for part in ("kernel", "recurrent_kernel", "bias")]
            theirs |= dict(zip(names, module.stock.trainable_weights, strict=True))
    expected, expected_gradients = gradients(lambda: keras_vectors(encoder, examples.texts), theirs)

    def run(batch, dtype=tf.float32):
        return gradients(lambda: encoder(batch, Pass(True, dtype)).vector[:12], ours)

    results = {
        "packed": (tf.function(run, jit_compile=True, autograph=False)(packed), 1e-5),
        "lanes": (run(lane_batch(*map(tf.constant, lane_inputs(examples)))), 1e-5),
        "bfloat16": (tf.function(run, jit_compile=True, autograph=False)(packed, tf.bfloat16), 0.05),
    }
    for layout, ((vectors, found), tolerance) in results.items():
        np.testing.assert_allclose(vectors, expected, atol=tolerance, err_msg=layout)
        for path, gradient in found.items():
            wanted = expected_gradients[path].numpy()
            wanted = wanted[0] if wanted.ndim > gradient.ndim else wanted  # a GRU's input bias
            np.testing.assert_allclose(gradient, wanted, atol=tolerance * max(abs(wanted).max(), 1), err_msg=path)
