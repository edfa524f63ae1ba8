"""The course of `--method teacher`: train as `naive` does, then go on from the best weights with the target added."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from hdsa.data.batching import Batches
from hdsa.data.schema import TARGET, Examples
from hdsa.models.build import assign
from hdsa.training.hooks import Hook
from hdsa.training.shares import FIVE_STARS, expected_shares, with_shares, word_distance
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)

RELABEL_EVERY = 32
SHARPENING = 2
TARGET_WORD_DROPOUT = 0.3
ENOUGH_TARGET_REVIEWS = 36_000
# The second stage may cost this many times the first. A target token costs more than one, since it is also labelled.
WORK_ALLOWED, TARGET_TOKEN_COST = 1.5, 1.35


class SelfTraining(Hook):
    def __init__(self, trainer: Trainer, target: Examples) -> None:
        self.target, data = target, trainer.data
        self.labels = trainer.model.variables()["target_labels"]
        trainer.batches = Batches(data.source, data.source_rows, None, trainer.settings)
        trainer.total_steps = trainer.settings.epochs * trainer.batches.steps_per_epoch

    def begin(self, trainer: Trainer) -> None:
        if trainer.progress.stage_start:
            self._add_target(trainer)

    def before_step(self, trainer: Trainer) -> None:
        step, start = trainer.progress.step, trainer.progress.stage_start
        if start and (step - start) % RELABEL_EVERY == 0:
            rows = [trainer.batches.domains[TARGET][each] for each in range(step, step + RELABEL_EVERY)]
            self._relabel(trainer, self.target.take(np.unique(np.concatenate(rows))))

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        if not trainer.progress.stage_start and self._first_stage_is_over(trainer):
            self._start_second_stage(trainer)
        if trainer.progress.stage_start and trainer.settings.select == "dev":
            trainer.progress.best_accuracy = -1  # the source's dev split cannot see gains on the target: keep the last

    def end(self, trainer: Trainer) -> None:
        progress = trainer.progress
        if progress.stopped in ("max-steps", "max-minutes") and progress.stage_start in (0, progress.step):
            log.warning("The run stopped before it trained on the target. Raise its limit, and add --resume.")

    def _epochs_to_adapt(self, trainer: Trainer) -> int:
        data = trainer.data
        longer = self.target.texts.token_counts.mean() / max(data.source.texts.token_counts.mean(), 1)
        affordable = int(WORK_ALLOWED * trainer.epoch / (1 + TARGET_TOKEN_COST * longer))
        return max(min(math.ceil(ENOUGH_TARGET_REVIEWS / len(data.source_rows)), affordable), 1)

    def _first_stage_is_over(self, trainer: Trainer) -> bool:
        progress, per_epoch = trainer.progress, trainer.batches.steps_per_epoch
        end_if_later = progress.step + (1 + self._epochs_to_adapt(trainer)) * per_epoch
        running_out = end_if_later > (trainer.settings.max_steps or math.inf)
        finished = progress.stopped == "patience" or progress.step >= trainer.total_steps
        return progress.step % per_epoch == 0 and (finished or running_out)

    def _start_second_stage(self, trainer: Trainer) -> None:
        progress, epochs = trainer.progress, self._epochs_to_adapt(trainer)
        log.info("Adapting the model of epoch %d, until epoch %d", progress.best_epoch, trainer.epoch + epochs)
        if progress.best_step == progress.step:
            best = {name: variable.numpy() for name, variable in trainer.average.variables().items()}
        else:
            best = trainer.folder.read_best()
        for model in (trainer.model, trainer.average):
            assign(model.variables(), best)
        progress.stage_start = progress.step
        progress.stopped = None if progress.stopped == "patience" else progress.stopped
        self.state["extra_epochs"] = trainer.epoch + epochs - trainer.settings.epochs  # so --epochs can be raised
        self._add_target(trainer)

    def _add_target(self, trainer: Trainer) -> None:
        data, settings = trainer.data, trainer.settings
        doubled = settings.replace(batch_size=2 * settings.batch_size)  # an epoch keeps its steps
        trainer.batches = Batches(data.source, data.source_rows, self.target, doubled, TARGET_WORD_DROPOUT)
        trainer.total_steps = (settings.epochs + self.state["extra_epochs"]) * trainer.batches.steps_per_epoch

    def _relabel(self, trainer: Trainer, coming: Examples) -> None:
        logits = trainer.scorer(coming)["logits"][:, 0].astype(float) / float(trainer.average.temperature)
        if "shares" not in self.state:
            self.state["shares"] = self._sharpened_shares(trainer, softmax(logits, 1)).tolist()
            trainer.average.target_temperature.assign(SHARPENING)
        labels = with_shares(softmax(SHARPENING * logits, 1), np.array(self.state["shares"]))
        self.labels.scatter_nd_update(coming.index[:, None], labels.astype(np.float32))

    def _sharpened_shares(self, trainer: Trainer, probabilities: np.ndarray) -> np.ndarray:
        """They come from the model that has not seen the target, and then hold still."""
        data = trainer.data
        if data.schema.scale.classes == FIVE_STARS:
            distance = word_distance(data.source.texts, self.target.texts, len(data.schema.vocabulary))
            probabilities = with_shares(probabilities, expected_shares(probabilities.mean(0), distance))
        sharpened = probabilities**SHARPENING
        return (sharpened / sharpened.sum(1, keepdims=True)).mean(0)
