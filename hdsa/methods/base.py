"""What a method is: stages, a training loss and a prediction."""

from __future__ import annotations  # or inspect.signature would fail on `Trainer`

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.batches.batching import Draw
from hdsa.methods.stage import Stage
from hdsa.models.module import Blueprint, Part, Pass, variable
from hdsa.models.peer import Output, Peer

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer


class Losses(NamedTuple):
    """Each value is this shard's part of the batch's (see `Batch.source_mean`)."""

    terms: dict[str, Tensor]  # their sum is minimised
    metrics: dict[str, Tensor]  # only logged


def agrees(logits: Tensor, classes: Tensor) -> Tensor:
    return tf.cast(tf.equal(tf.argmax(logits, -1, tf.int32), tf.cast(classes, tf.int32)), tf.float32)


class Method(Part):
    needs: tuple[str, ...] = ("target",)
    scalars: tuple[str, ...] = ()  # settings that reach `losses` as `pass_.scalars`, so that --schedule can move them
    # True if `losses` only takes means over reviews, so that shards can be computed apart. Otherwise it sees the whole
    # batch at once. It is not inherited, since a subclass may compare reviews with each other.
    additive = False

    def __init_subclass__(cls) -> None:
        cls.additive = vars(cls).get("additive", False)

    def __init__(self, blueprint: Blueprint, peers: int = 1) -> None:
        self.target = blueprint.schema.target
        self.peers = [Peer(blueprint) for _ in range(peers)]
        # Both are set on dev: which peer predicts, and the temperature that calibrates it.
        self.choice = variable(np.eye(peers)[0], trainable=False)
        self.temperature = variable(1, trainable=False)
        # A further factor on the target, for a method that trains on sharpened labels there.
        self.target_temperature = variable(1, trainable=False)
        # Added last on the target, so that the predictions have the shares that the user knows or has sampled.
        self.target_bias = variable(np.zeros(self.peers[0].classes), trainable=False)

    def stages(self, trainer: Trainer) -> Iterator[Stage]:
        """Each is asked for once the one before has ended. `trainer.probabilities` then asks the best model so far."""
        data, size = trainer.data, trainer.settings.batch_size
        if data.target and "target" in self.needs:
            draws = [Draw(domain, max(size // 2, 1)) for domain in (data.source, data.target)]
        else:
            draws = [Draw(data.source, size)]
        yield Stage(str(trainer.settings.method), draws)

    def losses(self, batch: Batch, pass_: Pass) -> Losses:
        raise NotImplementedError

    def predict(self, peer: int, batch: Batch, pass_: Pass) -> Output:
        return self.peers[peer](batch, pass_)

    @property
    def chosen(self) -> int:
        return int(self.choice.numpy().argmax())

    def probabilities(self, logits: Tensor, domain: int) -> Tensor:
        logits = logits / self.temperature
        return tf.nn.softmax(logits / self.target_temperature + self.target_bias if domain == self.target else logits)
