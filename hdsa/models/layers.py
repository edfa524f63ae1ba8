"""Dense layers, pooling and the gradient flip."""

from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Layout, Tensor
from hdsa.models.matmul import affine
from hdsa.models.module import Blueprint, Module, Pass, variable


class Dense(Module):
    def __init__(self, blueprint: Blueprint, inputs: int, outputs: int) -> None:
        self.kernel, self.bias = variable(blueprint.glorot(inputs, outputs)), variable(np.zeros(outputs))

    def __call__(self, inputs: Tensor, pass_: Pass) -> Tensor:
        return pass_.watch(self, inputs @ self.kernel + self.bias)


class Mlp(Module):
    """One hidden layer of rectifiers."""

    def __init__(self, blueprint: Blueprint, inputs: int, outputs: int) -> None:
        self.hidden = Dense(blueprint, inputs, blueprint.settings.hidden_size)
        self.output = Dense(blueprint, blueprint.settings.hidden_size, outputs)

    def __call__(self, inputs: Tensor, pass_: Pass) -> Tensor:
        return self.output(pass_.watch(self.hidden, tf.nn.relu(self.hidden(inputs, pass_))), pass_)


class MeanPool(Module):
    def __call__(self, states: Tensor, layout: Layout, ids: dict[str, Tensor], pass_: Pass) -> tuple[Tensor, None]:
        lengths = layout.sum(tf.ones_like(states[..., :1]))
        return pass_.watch(self, layout.sum(states) / tf.maximum(lengths, 1)), None


class Attention(Module):
    """`softmax(v . tanh(W h + Wu u + Wp p + b))` over each sequence's real positions (Chen et al., EMNLP 2016)."""

    def __init__(self, blueprint: Blueprint, inputs: int, ids: tuple[str, ...] = ()) -> None:
        width = blueprint.settings.hidden_size
        self.kernel, self.bias = variable(blueprint.glorot(inputs, width)), variable(np.zeros(width))
        self.query = variable(blueprint.glorot(width, 1)[:, 0] * (blueprint.settings.first_attention == "random"))
        self.id_kernel = {kind: variable(blueprint.glorot(blueprint.settings.id_dim, width)) for kind in ids}

    def __call__(self, states: Tensor, layout: Layout, ids: dict[str, Tensor], pass_: Pass) -> tuple[Tensor, Tensor]:
        """states: [steps, lanes, width]. ids: [reviews, id_dim] vectors by kind.

        Returns the pooled [sequences, width], zero for an empty sequence, and the weights [steps, lanes].
        """
        keys = affine(tf.reshape(states, [-1, states.shape[-1]]), self.kernel, self.bias, pass_.dtype)
        keys = tf.reshape(keys, tf.concat([tf.shape(layout.segments), self.bias.shape], 0))
        if self.id_kernel:
            per_review = tf.add_n([ids[kind] @ kernel for kind, kernel in self.id_kernel.items()])
            keys += layout.spread(
                tf.gather(tf.pad(per_review, [[0, 1], [0, 0]]), layout.owners)
            )  # a batch may be empty
        scores = tf.reduce_sum(tf.tanh(keys) * self.query, -1)
        highest = tf.math.unsorted_segment_max(scores, layout.segments, layout.count + 1)
        raised = tf.exp(scores - tf.stop_gradient(tf.gather(highest, layout.segments)))
        # Only an empty sequence has a total of 0.
        totals = layout.sum(raised)
        weights = raised * layout.spread(1 / tf.where(totals > 0, totals, 1.0))
        return pass_.watch(self, layout.sum(states * weights[..., None])), weights


def flip_gradient(values: Tensor, strength: Tensor) -> Tensor:
    """Identity forward, times `-strength` backward (Ganin et al., JMLR 2016)."""

    @tf.custom_gradient
    def flip(values: Tensor) -> Any:
        return tf.identity(values), lambda gradient: -strength * gradient

    return flip(values)
