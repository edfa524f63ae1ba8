"""The one recurrent layer. Its scan owns the resets and the weight gradients."""

from typing import Any, NamedTuple

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Layout, Tensor
from hdsa.models.cells import Cell, Tensors
from hdsa.models.matmul import affine, affine_gradients, product, transposed
from hdsa.models.module import Blueprint, Module, Pass, variable


def scan(
    cell: Cell, table: Tensor, kernel: Tensor, positions: Tensor, starts: Tensor, pass_: Pass, initial: Tensors = ()
) -> Tensor:
    """Runs `cell` down every lane, and resets its state wherever a sequence starts.

    table: [rows, gates * units] projected inputs. kernel: [units, gates * units]. positions, starts: [steps, lanes].
    initial: [units] for each member of the state; zeros if there are none.
    Returns h: [steps, lanes, units].
    """
    units = kernel.shape[0]
    steps, lanes = (size or tf.shape(positions)[axis] for axis, size in enumerate(positions.shape))
    carried = 1 - tf.cast(starts, tf.float32)[..., None]
    zeros = (tf.zeros([lanes, units]),) * cell.states
    # What the backward pass needs is kept in the products' type. XLA would widen a bfloat16 array, so as raw bits.
    bits = tf.int16 if pass_.dtype == tf.bfloat16 else tf.float32

    def narrowed(values: Tensor) -> Tensor:
        return tf.bitcast(tf.cast(values, pass_.dtype), bits)

    def tape(dtype: Any) -> Any:
        return tf.TensorArray(dtype, steps, element_shape=[positions.shape[1], units])

    def loop(body: Any, *start: Any) -> Any:
        return tf.while_loop(lambda t, *_: t < steps, body, (0, *start), parallel_iterations=1)

    def reset(state: Tensors, carry: Tensor, initial: Tensors) -> Tensors:
        kept = tuple(part * carry for part in state)
        return tuple(part + first * (1 - carry) for part, first in zip(kept, initial, strict=False)) or kept

    def forward(table: Tensor, kernel: Tensor, *initial: Tensor) -> list[Tensor]:
        """h and, if gradients will be needed, the cell's factors."""
        kernel = tf.cast(kernel, pass_.dtype)

        def body(t: Tensor, state: Tensors, tapes: list[Any]) -> Any:
            state = reset(state, tf.gather(carried, t), initial)
            x = tf.gather(table, tf.gather(positions, t))
            state, factors = cell.step(x, product(state[0], kernel, pass_.dtype), state)
            kept = [state[0], *map(narrowed, factors if pass_.differentiable else ())]
            return t + 1, state, [tape.write(t, values) for tape, values in zip(tapes, kept, strict=True)]

        tapes = [tape(tf.float32), *(tape(bits) for _ in range(cell.factors * pass_.differentiable))]
        return [tape.stack() for tape in loop(body, zeros, tapes)[-1]]

    @tf.custom_gradient
    def differentiable(table: Tensor, kernel: Tensor, *initial: Tensor) -> Any:
        h, *factors = forward(table, kernel, *initial)

        def backward(d_h: Tensor) -> Tensors:
            back_kernel = transposed(kernel, pass_.dtype)

            def body(done: Tensor, d_state: Tensors, d_table: Tensor, d_kernel: Tensor, d_initial: Tensors) -> Any:
                t = steps - 1 - done
                now = tuple(tf.cast(tf.bitcast(factor[t], pass_.dtype), tf.float32) for factor in factors)
                d_x, d_r, d_state = cell.derivative((d_state[0] + d_h[t], *d_state[1:]), now)
                d_state = (d_state[0] + product(d_r, back_kernel, pass_.dtype)[:, :units], *d_state[1:])
                d_table = tf.tensor_scatter_nd_add(d_table, positions[t][:, None], d_x)
                # A step at a time, while both sides are still in the CPU's cache.
                (previous,) = reset((h[tf.maximum(t - 1, 0)],), carried[t], initial)
                d_kernel += affine_gradients(previous, d_r, pass_.dtype)[0]
                d_initial = tuple(
                    total + part * (1 - carried[t]) for total, part in zip(d_initial, d_state, strict=False)
                )
                return done + 1, reset(d_state, carried[t], ()), d_table, d_kernel, d_initial

            start = zeros, tf.zeros_like(table), tf.zeros_like(kernel), zeros[: len(initial)]
            *_, d_table, d_kernel, d_initial = loop(body, *start)
            return d_table, d_kernel, *(tf.reduce_sum(each, 0) for each in d_initial)

        return h, backward

    if pass_.differentiable:
        return differentiable(table, tf.identity(kernel), *initial)
    return forward(table, kernel, *initial)[0]


class Rows(NamedTuple):
    """Inputs that are rows of a table, not yet looked up. For a pass with `projections`."""

    table: Tensor
    ids: Tensor


class Recurrence(Module):
    """One direction."""

    def __init__(self, blueprint: Blueprint, cell: Cell, inputs: int, units: int) -> None:
        self.cell, width = cell, len(cell.forget_gates) * units
        self.kernel = variable(blueprint.glorot(inputs, width))
        # NumPy's QR takes seconds on a busy machine, where its threads wait for each other.
        self.recurrent_kernel = variable(tf.linalg.qr(blueprint.rng.normal(size=(width, units))).q.numpy().T)
        self.bias = variable(np.repeat(cell.forget_gates, units) * blueprint.settings.forget_bias)
        learned = blueprint.settings.initial_state == "learned"
        self.initial_state = variable(np.zeros((cell.states, units))) if learned else None

    def __call__(self, inputs: Tensor | Rows, positions: Tensor, starts: Tensor, pass_: Pass) -> Tensor:
        if isinstance(inputs, Rows) and pass_.projections is not None:
            if self not in pass_.projections:
                with tf.init_scope():  # now, and not for each batch
                    pass_.projections[self] = affine(inputs.table, self.kernel, self.bias, pass_.dtype)
            table, positions = pass_.projections[self], tf.gather(inputs.ids, positions)
        else:
            table = affine(inputs, self.kernel, self.bias, pass_.dtype)
        initial = () if self.initial_state is None else tuple(tf.unstack(self.initial_state))
        return scan(self.cell, table, self.recurrent_kernel, positions, starts, pass_, initial)


class Bidirectional(Module):
    def __init__(self, blueprint: Blueprint, cell: Cell, inputs: int) -> None:
        self.forward, self.backward = (
            Recurrence(blueprint, cell, inputs, blueprint.settings.hidden_size // 2) for _ in range(2)
        )

    def __call__(self, inputs: Tensor | Rows, layout: Layout, pass_: Pass) -> Tensor:
        """inputs: [rows, width], which `layout.positions` points into. Returns [steps, lanes, hidden]."""
        ends = tf.concat([layout.starts[1:], tf.ones_like(layout.starts[:1])], 0)
        ahead = self.forward(inputs, layout.positions, layout.starts, pass_)
        back = self.backward(inputs, tf.reverse(layout.positions, [0]), tf.reverse(ends, [0]), pass_)
        return pass_.watch(self, tf.concat([ahead, tf.reverse(back, [0])], -1), layout)
