"""Distillation (Hinton, Vinyals and Dean, 2015): learn another run's probabilities, also for unlabelled text."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from hdsa.backend import tf
from hdsa.config import Declared, setting
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.batching import Draw
from hdsa.methods.base import Losses, Method, agrees
from hdsa.methods.stage import Stage
from hdsa.models.module import Pass

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer


class DistillSettings(Declared):
    """distill"""

    distill_weight: float = setting(
        0.5, "That run's share in what a labelled review teaches; the label has the rest.", ge=0, le=1
    )


class Distill(Method):
    needs = ("distill",)
    settings = DistillSettings
    additive = True

    def stages(self, trainer: Trainer) -> Iterator[Stage]:
        assert trainer.data.distilled
        examples, soft = trainer.data.distilled
        labels = examples.label[:, None] == np.arange(soft.shape[1])
        label_share = (1 - trainer.settings.distill_weight) * labels.any(1, keepdims=True)
        yield Stage("distill", [Draw(examples, trainer.settings.batch_size, soft + label_share * (labels - soft))])

    def losses(self, batch: Batch, pass_: Pass) -> Losses:
        output = self.peers[0](batch, pass_)
        loss = batch.review_mean(self.peers[0].losses(output, batch.soft, pass_))
        return Losses(
            {"distilled": loss}, {"agreement": batch.review_mean(agrees(output.logits, tf.argmax(batch.soft, -1)))}
        )
