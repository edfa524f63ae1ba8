"""Deep CORAL (Sun and Saenko, ECCV workshops 2016): make the domains' feature covariances agree."""

from hdsa.backend import tf
from hdsa.config import Declared, setting
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.methods.base import Losses
from hdsa.methods.naive import Naive
from hdsa.models.module import Pass
from hdsa.models.peer import Output


class CoralSettings(Declared):
    """coral"""

    coral_weight: float = setting(
        3000.0,
        "Weight of the covariance loss. Without a large one it has no effect.",
        "schedulable",
        ge=0,
    )


def covariance(vectors: Tensor, members: Tensor) -> Tensor:
    """[width, width], of the rows of `vectors` where `members` is 1."""
    count = tf.reduce_sum(members)
    centred = (vectors - tf.reduce_sum(vectors * members[:, None], 0) / tf.maximum(count, 1)) * members[:, None]
    return tf.matmul(centred, centred, transpose_a=True) / tf.maximum(count - 1, 1)


class Coral(Naive):
    needs = ("target",)
    settings = CoralSettings
    scalars = ("coral_weight",)

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        *sources, target = (covariance(outputs[0].encoding.vector, batch.members(n)) for n in range(batch.domains))
        distance = tf.reduce_mean([(source - target) ** 2 for source in sources]) / 4
        losses.terms["coral"] = pass_.scalars["coral_weight"] * distance
