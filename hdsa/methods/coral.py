"""Deep CORAL (Sun and Saenko, ECCV workshops 2016): make the domains' feature covariances agree."""

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.schema import SOURCE, TARGET
from hdsa.methods.base import Losses
from hdsa.methods.naive import Naive
from hdsa.models.module import Pass
from hdsa.models.peer import Output


def covariance(vectors: Tensor, weights: Tensor) -> Tensor:
    """[width, width], of the rows of `vectors` whose weight is not 0."""
    member = tf.cast(weights > 0, tf.float32)[:, None]
    count = tf.reduce_sum(member)
    centred = (vectors - tf.reduce_sum(vectors * member, 0) / tf.maximum(count, 1)) * member
    return tf.matmul(centred, centred, transpose_a=True) / tf.maximum(count - 1, 1)


class Coral(Naive):
    needs = ("target",)
    scalars = ("coral_weight",)

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        vectors = outputs[0].encoding.vector
        source, target = (covariance(vectors, batch.weights(domain)) for domain in (SOURCE, TARGET))
        distance = tf.reduce_mean((source - target) ** 2) / 4
        losses.terms["coral"] = pass_.scalars["coral_weight"] * batch.mean(distance)
