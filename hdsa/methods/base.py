"""What a method is: a training loss and a prediction."""

from typing import NamedTuple

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.schema import TARGET
from hdsa.models.module import Blueprint, Part, Pass, variable
from hdsa.models.peer import Output, Peer


class Losses(NamedTuple):
    """Each value is this shard's part of the batch's (see `Batch.source_mean`)."""

    terms: dict[str, Tensor]  # their sum is minimised
    metrics: dict[str, Tensor]  # only logged


def agrees(logits: Tensor, classes: Tensor) -> Tensor:
    return tf.cast(tf.equal(tf.argmax(logits, -1, tf.int32), tf.cast(classes, tf.int32)), tf.float32)


class Method(Part):
    needs: tuple[str, ...] = ("target",)
    scalars: tuple[str, ...] = ()  # settings that reach `losses` as `run.scalars`, so that --schedule can move them

    def __init__(self, blueprint: Blueprint, peers: int = 1) -> None:
        self.peers = [Peer(blueprint) for _ in range(peers)]
        # Both are set on dev: which peer predicts, and the temperature that calibrates it.
        self.choice = variable(np.eye(peers)[0], trainable=False)
        self.temperature = variable(1, trainable=False)
        # A further factor on the target, for a method that trains on sharpened labels there.
        self.target_temperature = variable(1, trainable=False)

    def losses(self, batch: Batch, pass_: Pass) -> Losses:
        raise NotImplementedError

    def predict(self, peer: int, batch: Batch, pass_: Pass) -> Output:
        return self.peers[peer](batch, pass_)

    @property
    def chosen(self) -> int:
        return int(self.choice.numpy().argmax())

    def probabilities(self, logits: Tensor, domain: int) -> Tensor:
        return tf.nn.softmax(logits / self.temperature / (self.target_temperature if domain == TARGET else 1))
