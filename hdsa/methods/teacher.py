"""Self-training: the weight average labels the target's clean text, and the model learns those labels under noise."""

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch
from hdsa.data.schema import TARGET
from hdsa.methods.base import Losses, agrees
from hdsa.methods.naive import Naive
from hdsa.models.module import Blueprint, Pass, variable
from hdsa.models.peer import Output


class Teacher(Naive):
    needs = ("target",)
    scalars = ("teacher_weight",)

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        # A row of zeros teaches nothing. The SelfTraining hook fills them.
        self.target_labels = variable(
            np.zeros((blueprint.schema.target_reviews, self.peers[0].classes)), trainable=False
        )

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        labels = tf.gather(self.target_labels, tf.where(tf.equal(batch.domain, TARGET), batch.index, 0))
        each = self.peers[0].losses(outputs[0], labels, pass_)
        losses.terms["teacher"] = pass_.scalars["teacher_weight"] * batch.target_mean(each)
        agreement = agrees(outputs[0].logits, tf.argmax(labels, -1)) * tf.reduce_sum(labels, -1)
        losses.metrics["teacher_agreement"] = batch.target_mean(agreement)
