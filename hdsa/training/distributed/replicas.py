"""A replica is a copy of the model on one device. Each computes some of a batch's shards, and all make one update."""

from collections.abc import Sequence
from typing import Any

from hdsa.backend import tf
from hdsa.config import Settings
from hdsa.data.batches.batch import Tensor
from hdsa.devices import cores, gpus, training_devices
from hdsa.training.distributed.cluster import Cluster
from hdsa.training.optimizer import Gradient

FEWEST_REVIEWS = 8  # of a shard. Whatever its size, each costs a whole gradient to write and to add
MOST_SHARDS = 64


def strategy_for(cluster: Cluster) -> Any:
    if cluster.strategy:
        return cluster.strategy
    devices = training_devices()
    return tf.distribute.MirroredStrategy(devices) if len(devices) > 1 else tf.distribute.get_strategy()


def fitting_shards(settings: Settings, cluster: Cluster, replicas: int) -> int:
    """One for each GPU or core, and as many for each replica as the smallest machine can compute at once."""
    at_once = 1 if gpus() else cores(settings.threads) * cluster.size // replicas
    each = min(*cluster.gather(at_once), min(settings.batch_size // FEWEST_REVIEWS, MOST_SHARDS) // replicas)
    return min(replicas * max(each, 1), MOST_SHARDS)


def share_of(shards: Sequence[Any], replica: int, replicas: int) -> list[tuple[Any, bool]]:
    """A replica's shards, and whether each counts. All get equally many, so some may repeat one that does not."""
    places = range(replica, len(shards) + -len(shards) % replicas, replicas)
    return [(shards[place % len(shards)], place < len(shards)) for place in places]


def _summed(tensors: list[Tensor]) -> list[Tensor]:
    """Over the replicas, in one message, since each message costs a round trip."""
    flat = tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], 0)
    flat = tf.distribute.get_replica_context().all_reduce("SUM", flat)
    parts = tf.split(flat, [tensor.shape.num_elements() for tensor in tensors])
    return [tf.reshape(part, tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def _gathered(parts: list[Gradient]) -> Gradient:
    values, rows = (tf.concat(each, 0) for each in zip(*parts, strict=True))
    rows = tf.cast(rows, tf.int64)  # TensorFlow keeps int32 off a GPU
    values, rows = tf.distribute.get_replica_context().all_gather([values, rows], 0)
    return Gradient(values, tf.cast(rows, tf.int32))


def pooled(numbers: list[Tensor], shards: list[dict[str, Gradient]]) -> tuple[list[Tensor], dict[str, Gradient]]:
    """The sums of `numbers` and of the gradients over all replicas. Of a table, only the rows in use travel."""
    parts = {name: [shard[name] for shard in shards] for name in shards[0]}
    dense = {name: tf.add_n([part.values for part in each]) for name, each in parts.items() if each[0].rows is None}
    sums = _summed([*numbers, *dense.values()])
    totals = dict(zip(dense, map(Gradient, sums[len(numbers) :]), strict=True))
    return sums[: len(numbers)], {name: totals.get(name) or _gathered(each) for name, each in parts.items()}
