"""Matrix products in float32 or bfloat16, in the forms that XLA's CPU kernels run fastest."""

from typing import Any

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor


def product(left: Tensor, right: Tensor, dtype: Any) -> Tensor:
    return tf.cast(tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype)), tf.float32)


def transposed(kernel: Tensor, dtype: Any) -> Tensor:
    """With spare columns, which fill the CPU's tiles and stop XLA from folding the transpose into a float32 product."""
    return tf.cast(tf.pad(tf.transpose(kernel), [[0, 0], [0, 32 - kernel.shape[0] % 32]]), dtype)


def affine_gradients(inputs: Tensor, d_outputs: Tensor, dtype: Any) -> tuple[Tensor, Tensor]:
    """Of `inputs @ kernel + bias`, by kernel and by bias. A row of ones gives the bias's, and guards the transpose."""
    both = product(tf.pad(tf.transpose(inputs), [[0, 1], [0, 0]], constant_values=1), d_outputs, dtype)
    return both[:-1], both[-1]


def affine(inputs: Tensor, kernel: Tensor, bias: Tensor, dtype: Any) -> Tensor:
    """[n, in] @ [in, out] + [out]."""
    if dtype == tf.float32:
        return inputs @ kernel + bias

    @tf.custom_gradient
    def rounded(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Any:
        def gradients(d_outputs: Tensor) -> Any:
            d_inputs = product(d_outputs, transposed(kernel, dtype), dtype)[:, : kernel.shape[0]]
            return d_inputs, *affine_gradients(inputs, d_outputs, dtype)

        return product(inputs, kernel, dtype) + bias, gradients

    return rounded(inputs, tf.identity(kernel), tf.identity(bias))
