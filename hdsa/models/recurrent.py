"""The one recurrent layer. Its scan owns the resets and the weight gradients."""

from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.data.batch import Layout, Tensor
from hdsa.models.cells import Cell, Tensors
from hdsa.models.module import Blueprint, Module, Pass, variable
from hdsa.models.products import affine, affine_gradients, product


def scan(cell: Cell, table: Tensor, kernel: Tensor, positions: Tensor, starts: Tensor, run: Pass) -> Tensor:
    """Runs `cell` down every lane, and clears its state wherever a sequence starts.

    table: [rows, gates * units] projected inputs. kernel: [units, gates * units]. positions, starts: [steps, lanes].
    Returns h: [steps, lanes, units].
    """
    units, steps = kernel.shape[0], positions.shape[0] or tf.shape(positions)[0]
    carried = 1 - tf.cast(starts, tf.float32)[..., None]
    zeros = (tf.zeros([positions.shape[1] or tf.shape(positions)[1], units]),) * cell.states

    def tape(width: int) -> Any:
        return tf.TensorArray(tf.float32, steps, element_shape=[positions.shape[1], width])

    def loop(body: Any, *start: Any) -> Any:
        return tf.while_loop(lambda t, *_: t < steps, body, (0, *start), parallel_iterations=1)

    def forward(table: Tensor, kernel: Tensor) -> list[Tensor]:
        """h and, if gradients will be needed, the cell's factors."""
        kernel = tf.cast(kernel, run.dtype)

        def body(t: Tensor, state: Tensors, tapes: list[Any]) -> Any:
            carry = tf.gather(carried, t)
            state = tuple(part * carry for part in state)
            x = tf.gather(table, tf.gather(positions, t))
            state, factors = cell.step(x, product(state[0], kernel, run.dtype), state)
            return (
                t + 1,
                state,
                [tape.write(t, value) for tape, value in zip(tapes, (state[0], *factors), strict=False)],
            )

        tapes = [tape(units) for _ in range(1 + cell.factors * run.differentiable)]
        return [tape.stack() for tape in loop(body, zeros, tapes)[-1]]

    @tf.custom_gradient
    def differentiable(table: Tensor, kernel: Tensor) -> Any:
        h, *factors = forward(table, kernel)

        def backward(d_h: Tensor) -> tuple[Tensor, Tensor]:
            transposed = tf.cast(tf.transpose(kernel), run.dtype)

            def body(done: Tensor, d_state: Tensors, d_table: Tensor, d_rs: Any) -> Any:
                t = steps - 1 - done
                d_state = (d_state[0] + d_h[t], *d_state[1:])
                d_x, d_r, d_state = cell.derivative(d_state, tuple(factor[t] for factor in factors))
                d_state = (d_state[0] + product(d_r, transposed, run.dtype), *d_state[1:])
                d_table = tf.tensor_scatter_nd_add(d_table, positions[t][:, None], d_x)
                return done + 1, tuple(part * carried[t] for part in d_state), d_table, d_rs.write(t, d_r)

            *_, d_table, d_rs = loop(body, zeros, tf.zeros_like(table), tape(kernel.shape[1]))
            # One product gives the kernel's gradient over all steps. h wraps around only where `carried` is 0.
            previous = tf.reshape(tf.concat([h[-1:], h[:-1]], 0) * carried, [-1, units])
            return d_table, affine_gradients(previous, tf.reshape(d_rs.stack(), [-1, kernel.shape[1]]), run.dtype)[0]

        return h, backward

    return differentiable(table, tf.identity(kernel)) if run.differentiable else forward(table, kernel)[0]


class Recurrence(Module):
    """One direction."""

    def __init__(self, plan: Blueprint, cell: Cell, inputs: int, units: int) -> None:
        self.cell, width = cell, len(cell.gate_biases) * units
        self.kernel = variable(plan.glorot(inputs, width))
        self.recurrent_kernel = variable(np.linalg.qr(plan.rng.normal(size=(width, units)))[0].T)
        self.bias = variable(np.repeat(cell.gate_biases, units))

    def __call__(self, inputs: Tensor, positions: Tensor, starts: Tensor, run: Pass) -> Tensor:
        table = affine(inputs, self.kernel, self.bias, run.dtype)
        return scan(self.cell, table, self.recurrent_kernel, positions, starts, run)


class Bidirectional(Module):
    def __init__(self, plan: Blueprint, cell: Cell, inputs: int) -> None:
        self.forward, self.backward = (Recurrence(plan, cell, inputs, plan.settings.hidden_size // 2) for _ in range(2))

    def __call__(self, inputs: Tensor, layout: Layout, run: Pass) -> Tensor:
        """inputs: [rows, width], which `layout.positions` points into. Returns [steps, lanes, hidden]."""
        ends = tf.concat([layout.starts[1:], tf.ones_like(layout.starts[:1])], 0)
        ahead = self.forward(inputs, layout.positions, layout.starts, run)
        back = self.backward(inputs, tf.reverse(layout.positions, [0]), tf.reverse(ends, [0]), run)
        return run.watch(self, tf.concat([ahead, tf.reverse(back, [0])], -1), layout)
