"""A cell supplies one step of a recurrence, and that step's derivative. Gates are ordered as in Keras.

Each takes `x = W input + b` and `r = U h`, both [lanes, gates * units], and a state whose first member is h.
`step` also returns the factors that `derivative` multiplies by, so that the backward pass needs no exponentials.
"""

from typing import Protocol

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor

type Tensors = tuple[Tensor, ...]


class Cell(Protocol):
    states: int
    factors: int
    forget_gates: tuple[int, ...]  # for each gate, 1 if it starts with --forget-bias

    def step(self, x: Tensor, r: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        """The next state, and the factors."""

    def derivative(self, d_state: Tensors, factors: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        """Gradients by x, by r, and by the previous state other than through r."""


def sigmoid(x: Tensor) -> Tensor:
    # XLA's tanh is a short polynomial; its logistic needs an exponential.
    return 0.5 * tf.tanh(0.5 * x) + 0.5


class Lstm:
    states, factors = 2, 6
    forget_gates: tuple[int, ...] = (0, 1, 0, 0)

    def step(self, x: Tensor, r: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        i, f, g, o = tf.split(x + r, 4, axis=-1)
        i, f, g, o = sigmoid(i), sigmoid(f), tf.tanh(g), sigmoid(o)
        c = f * state[1] + i * g
        squashed = tf.tanh(c)
        c_by_gates = g * i * (1 - i), state[1] * f * (1 - f), i * (1 - g * g)
        return (o * squashed, c), (*c_by_gates, squashed * o * (1 - o), o * (1 - squashed * squashed), f)

    def derivative(self, d_state: Tensors, factors: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        c_by_i, c_by_f, c_by_g, h_by_o, h_by_c, f = factors
        d_h, d_c = d_state[0], d_state[1] + d_state[0] * h_by_c
        d_gates = tf.concat([d_c * c_by_i, d_c * c_by_f, d_c * c_by_g, d_h * h_by_o], -1)
        return d_gates, d_gates, (0.0, d_c * f)


class Gru:
    """As in Yang et al. (2016): the reset gate scales `U h`."""

    states, factors = 1, 5
    forget_gates: tuple[int, ...] = (0, 0, 0)

    def step(self, x: Tensor, r: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
        (x_keep, x_reset, x_new), (r_keep, r_reset, r_new) = tf.split(x, 3, axis=-1), tf.split(r, 3, axis=-1)
        keep, reset = sigmoid(x_keep + r_keep), sigmoid(x_reset + r_reset)
        new = tf.tanh(x_new + reset * r_new)
        h_by_new = (1 - keep) * (1 - new * new)
        h_by_gates = (state[0] - new) * keep * (1 - keep), h_by_new * r_new * reset * (1 - reset), h_by_new
        return (keep * state[0] + (1 - keep) * new,), (*h_by_gates, reset, keep)

    def derivative(self, d_state: Tensors, factors: Tensors) -> tuple[Tensor, Tensor, Tensors]:
        *h_by_gates, reset, keep = factors
        d_keep, d_reset, d_new = (d_state[0] * factor for factor in h_by_gates)
        d_x, d_r = tf.concat([d_keep, d_reset, d_new], -1), tf.concat([d_keep, d_reset, d_new * reset], -1)
        return d_x, d_r, (d_state[0] * keep,)
