"""How much each token, sentence and side feature weighs in a prediction."""

from typing import TYPE_CHECKING, Any

import numpy as np

from hdsa.backend import custom_gradients_released, tf
from hdsa.data.batches.batch import Batch, Layout, Tensor
from hdsa.data.schema import Examples
from hdsa.models.module import Pass
from hdsa.scoring.frames import lane_groups
from hdsa.scoring.runner import Aggregate, Runner
from hdsa.scoring.scorer import lane_inputs, on_lanes

if TYPE_CHECKING:
    from hdsa.methods.base import Method


def _in_order(grid: Tensor, layout: Layout) -> Tensor:
    """[steps, lanes] with one sequence a lane -> the real positions, in reading order."""
    return tf.boolean_mask(tf.transpose(grid), tf.transpose(layout.segments) < layout.count)


class Attributor:
    """Attention weights where the encoder has them. Otherwise gradient times input, of the predicted class's logit."""

    def __init__(self, model: Method, features: int) -> None:
        self.model, self.peer, self.attends = model, model.chosen, False
        self._traced = on_lanes(self._weights, features)

    @custom_gradients_released()
    def _weights(self, batch: Batch) -> dict[str, Tensor]:
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch([batch.word_values, batch.features])
            output = self.model.predict(self.peer, batch, Pass(differentiable=True))
            margin = tf.reduce_max(output.logits, -1) - tf.reduce_mean(output.logits, -1)
        words, sentences = output.encoding.word_attention, output.encoding.sentence_attention
        self.attends = words is not None and sentences is not None
        inputs = [batch.features] if self.attends else [batch.features, batch.word_values]
        gradients = tape.gradient(margin, inputs, unconnected_gradients="zero")
        if not self.attends:
            words = tf.gather(tf.convert_to_tensor(gradients[1]) * batch.word_values, batch.words.positions)
            sentences = tf.gather(batch.words.sum(words), batch.sentences.positions)
        return {
            "words": _in_order(words, batch.words),
            "sentences": _in_order(sentences, batch.sentences),
            "features": gradients[0] * batch.features,
            "logits": output.logits,
        }

    def __call__(self, examples: Examples) -> dict[str, np.ndarray]:
        """`words` [tokens], `sentences` [sentences], `features` [reviews, features] and `logits` [reviews, classes]."""

        def step(rows: np.ndarray) -> Any:
            return self._traced(*lane_inputs(examples.take(rows)))

        groups = lane_groups(examples.texts, self.model.peers[0].encoder.batch_tokens)
        return Runner(step, {}, default=Aggregate.ALL).run(groups)
