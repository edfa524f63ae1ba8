"""Matrix products in float32 or bfloat16, in the forms that XLA's CPU kernels run fastest."""

from typing import Any

from hdsa.backend import tf
from hdsa.data.batch import Tensor


def product(left: Tensor, right: Tensor, dtype: Any) -> Tensor:
    return tf.cast(tf.matmul(tf.cast(left, dtype), tf.cast(right, dtype)), tf.float32)


def affine_gradients(inputs: Tensor, d_outputs: Tensor, dtype: Any) -> tuple[Tensor, Tensor]:
    """Of `inputs @ kernel + bias`, by kernel and by bias.

    A row of ones gives the bias's in the same product. It also stops XLA from folding the transpose into the product,
    which would then run in float32.
    """
    both = product(tf.pad(tf.transpose(inputs), [[0, 1], [0, 0]], constant_values=1), d_outputs, dtype)
    return both[:-1], both[-1]


def affine(inputs: Tensor, kernel: Tensor, bias: Tensor, dtype: Any) -> Tensor:
    """[n, in] @ [in, out] + [out]."""
    if dtype == tf.float32:
        return inputs @ kernel + bias

    @tf.custom_gradient
    def rounded(inputs: Tensor, kernel: Tensor, bias: Tensor) -> Any:
        def gradients(d_outputs: Tensor) -> Any:
            # The spare column keeps this transpose out of the product, too.
            d_inputs = product(d_outputs, tf.pad(tf.transpose(kernel), [[0, 0], [0, 1]]), dtype)[:, :-1]
            return d_inputs, *affine_gradients(inputs, d_outputs, dtype)

        return product(inputs, kernel, dtype) + bias, gradients

    return rounded(inputs, tf.identity(kernel), tf.identity(bias))
