"""The second stage, which labels the target's reviews shortly before they are drawn."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hdsa.data.prepared import sample
from hdsa.methods.stage import Stage
from hdsa.methods.teacher.shares import expected_shares, with_shares
from hdsa.scoring.calibration import confidence, softmax, temperature_for_confidence

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer

UNLABELLED = 1  # the target's place among the draws
REVIEWS_FOR_SHARES, REVIEWS_FOR_CONFIDENCE = 2048, 512


class SelfTraining(Stage):
    def before_step(self, trainer: "Trainer") -> None:
        settings = trainer.settings
        if trainer.stage_step % settings.teacher_every:
            return
        if "shares" not in self.state:
            self._measure_first_stage(trainer)
        rows = self._coming(trainer, settings.teacher_every)
        sharpened = softmax(settings.teacher_sharpening * self._logits(trainer, rows))
        trainer.batches.soft[UNLABELLED][rows] = with_shares(sharpened, np.array(self.state["shares"]))

    def after_epoch(self, trainer: "Trainer", scores: Mapping[str, Any]) -> None:
        # Sharpened labels make the model surer on the target than it has cause to be.
        logits = self._logits(trainer, self._sample())
        trainer.average.target_temperature.assign(temperature_for_confidence(logits, self.state["confidence"]))

    def _measure_first_stage(self, trainer: "Trainer") -> None:
        """The shares come from the model that has not seen the target, and then hold still."""
        draw, settings = self.draws[UNLABELLED], trainer.settings
        steps = math.ceil(min(REVIEWS_FOR_SHARES, len(draw.examples)) / draw.size)
        logits = self._logits(trainer, self._coming(trainer, steps))
        shares = expected_shares(softmax(logits).mean(0), trainer.data, settings.teacher_fives)
        sharpened = with_shares(softmax(logits), shares) ** settings.teacher_sharpening
        self.state["shares"] = (sharpened / sharpened.sum(1, keepdims=True)).mean(0).tolist()
        self.state["confidence"] = confidence(self._logits(trainer, self._sample()))

    def _sample(self) -> np.ndarray:
        return sample(len(self.draws[UNLABELLED].examples), REVIEWS_FOR_CONFIDENCE)

    def _coming(self, trainer: "Trainer", steps: int) -> np.ndarray:
        """The target's rows in the next steps."""
        rows, now = trainer.batches.rows[UNLABELLED], trainer.stage_step
        return np.unique(np.concatenate([rows[step] for step in range(now, now + steps)]))

    def _logits(self, trainer: "Trainer", rows: np.ndarray) -> np.ndarray:
        return trainer.logits(self.draws[UNLABELLED].examples.take(rows))
