"""The course of `--method teacher`: train as `naive` does, then go on from the best weights with the target added."""

import logging
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import softmax

from hdsa.data.batches.batching import Batches
from hdsa.data.schema import TARGET, Examples
from hdsa.models.module import assign
from hdsa.scoring.metrics import confidence, temperature_for_confidence
from hdsa.training.hooks import Hook
from hdsa.training.shares import expected_shares, with_shares
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)

RELABEL_EVERY = 32
REVIEWS_FOR_SHARES, REVIEWS_FOR_CONFIDENCE = 2048, 512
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
            self._relabel(trainer)

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        progress = trainer.progress
        if progress.stage_start:
            # Sharpened labels make the model surer on the target than it has cause to be.
            logits = self._logits(trainer, self._sample())
            trainer.average.target_temperature.assign(temperature_for_confidence(logits, self.state["confidence"]))
        elif progress.stopped == "patience" or progress.step >= trainer.total_steps:
            self._start_second_stage(trainer)
        if progress.stage_start and trainer.settings.select == "dev":
            # The source's dev split cannot see gains on the target, so any epoch is kept that it does not condemn.
            progress.best_accuracy = self.state["least_accuracy"]

    def end(self, trainer: Trainer) -> None:
        progress = trainer.progress
        finished = progress.stopped or progress.step >= trainer.total_steps
        if finished and not progress.kept_second_stage_steps:
            ran = 0 < progress.stage_start < progress.step
            cause = "adapting did worse on dev" if ran else f"the run stopped before that stage ({progress.stopped})"
            log.warning("The model that is kept has not trained on the target: %s.", cause)

    def _epochs_to_adapt(self, trainer: Trainer) -> int:
        data = trainer.data
        longer = self.target.texts.token_counts.mean() / max(data.source.texts.token_counts.mean(), 1)
        affordable = int(WORK_ALLOWED * trainer.epoch / (1 + TARGET_TOKEN_COST * longer))
        return max(min(math.ceil(ENOUGH_TARGET_REVIEWS / len(data.source_rows)), affordable), 1)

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
        noise = 0.5 / math.sqrt(len(trainer.data.scored["dev"].truth))  # the largest standard error of its accuracy
        self.state["least_accuracy"] = progress.best_accuracy - 3 * noise
        self.state["confidence"] = confidence(self._logits(trainer, self._sample()))
        self._add_target(trainer)

    def _add_target(self, trainer: Trainer) -> None:
        data, settings = trainer.data, trainer.settings
        doubled = settings.replace(batch_size=2 * settings.batch_size)  # an epoch keeps its steps
        trainer.batches = Batches(data.source, data.source_rows, self.target, doubled, TARGET_WORD_DROPOUT)
        trainer.total_steps = (settings.epochs + self.state["extra_epochs"]) * trainer.batches.steps_per_epoch

    def _sample(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.target))[:REVIEWS_FOR_CONFIDENCE]

    def _coming(self, trainer: Trainer, steps: int) -> np.ndarray:
        """The target's rows in the next steps."""
        batches, now = trainer.batches.domains[TARGET], trainer.progress.step
        return np.unique(np.concatenate([batches[step] for step in range(now, now + steps)]))

    def _logits(self, trainer: Trainer, rows: np.ndarray) -> np.ndarray:
        """The teacher's, calibrated on the source's dev split."""
        logits = trainer.scorer(self.target.take(rows))["logits"][:, 0]
        return logits.astype(float) / float(trainer.average.temperature)

    def _relabel(self, trainer: Trainer) -> None:
        if "shares" not in self.state:
            self.state["shares"] = self._sharpened_shares(trainer).tolist()
        rows = self._coming(trainer, RELABEL_EVERY)
        logits = self._logits(trainer, rows)
        labels = with_shares(softmax(SHARPENING * logits, 1), np.array(self.state["shares"]))
        self.labels.scatter_nd_update(rows[:, None], labels.astype(np.float32))

    def _sharpened_shares(self, trainer: Trainer) -> np.ndarray:
        """They come from the model that has not seen the target, and then hold still."""
        steps = math.ceil(min(REVIEWS_FOR_SHARES, len(self.target)) / trainer.settings.batch_size)
        probabilities = softmax(self._logits(trainer, self._coming(trainer, steps)), 1)
        sharpened = with_shares(probabilities, expected_shares(probabilities.mean(0), trainer.data)) ** SHARPENING
        return (sharpened / sharpened.sum(1, keepdims=True)).mean(0)
