"""Self-training: the weight average labels the target's clean text, and the model learns those labels under noise."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.batching import Draw
from hdsa.data.prepared import sample
from hdsa.methods.base import Losses, agrees
from hdsa.methods.naive import Naive
from hdsa.methods.stage import Stage
from hdsa.methods.teacher.self_training import SelfTraining
from hdsa.methods.teacher.settings import TeacherSettings
from hdsa.models.module import Pass
from hdsa.models.peer import Output

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer

TARGET_TOKEN_COST = 1.35  # in source tokens: it is labelled as well as trained on


class Teacher(Naive):
    needs = ("target",)
    settings = TeacherSettings
    scalars = ("teacher_weight",)
    additive = True

    def stages(self, trainer: Trainer) -> Iterator[Stage]:
        settings, source, target = trainer.settings, trainer.data.source, trainer.data.target
        assert target
        yield Stage("naive", [Draw(source, settings.batch_size)])

        longer = target.texts.token_counts.mean() / max(source.texts.token_counts.mean(), 1)
        affordable = int(settings.teacher_work * trainer.epoch / (1 + TARGET_TOKEN_COST * longer))
        epochs = max(min(math.ceil(settings.teacher_reviews / len(source)), affordable), 1)
        noise = max(settings.word_dropout, settings.teacher_word_dropout)
        labelled = source.take(sample(len(source), settings.teacher_reviews, settings.seed))
        draws = [Draw(labelled, settings.batch_size), Draw(target, settings.batch_size, word_dropout=noise)]
        yield SelfTraining("teacher", draws, epochs, keep="last")

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        each = self.peers[0].losses(outputs[0], batch.soft, pass_)
        losses.terms["teacher"] = pass_.scalars["teacher_weight"] * batch.target_mean(each)
        losses.metrics["teacher_agreement"] = batch.target_mean(agrees(outputs[0].logits, tf.argmax(batch.soft, -1)))
