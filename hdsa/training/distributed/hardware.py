"""What a run says and records of its hardware."""

import logging
from typing import Any

from hdsa.backend import tf
from hdsa.devices import GPU_REMEDY, cores, gpus, has_unusable_card
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def describe_hardware(trainer: Trainer) -> dict[str, Any]:
    """Logs it, and returns the record."""
    workers, replicas, shards = trainer.cluster.size, trainer.strategy.num_replicas_in_sync, trainer.batches.shards
    device = ", ".join(card.get("device_name", "GPU") for card in gpus()) or "CPU"
    # Not --threads, which comes too late in a process that has used TensorFlow.
    threads = tf.config.threading.get_intra_op_parallelism_threads() or cores(None)
    precision = trainer.training_step.dtype.name
    spread = f" over {replicas} devices" * (replicas > 1) + f" of {workers} workers" * (workers > 1)
    log.info(
        "Using %s: %s, %s, %s%s", device, precision, _counted(threads, "thread"), _counted(shards, "shard"), spread
    )
    if has_unusable_card():
        log.warning("This machine has an NVIDIA card, but TensorFlow cannot use it. %s", GPU_REMEDY)
    if shards < replicas:
        cause = f"--shards is {shards}" if trainer.model.additive else "this method needs each batch whole"
        log.warning("Only %d of the %d devices can help to train, because %s.", shards, replicas, cause)
    counts = {"threads": threads, "shards": shards, "replicas": replicas, "workers": workers}
    return {"device": device, "precision": precision, **counts}
