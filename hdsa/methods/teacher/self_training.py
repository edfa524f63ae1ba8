"""The second stage, which labels the target's reviews shortly before they are drawn."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from hdsa.data.prepared import sample
from hdsa.methods.stage import Stage
from hdsa.methods.teacher.centring import centred
from hdsa.models.patterns import matches
from hdsa.scoring.calibration import confidence, softmax, temperature_for_confidence
from hdsa.scoring.correction import with_shares

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer

UNLABELLED = 1  # the target's place among the draws
REVIEWS_FOR_SHARES, REVIEWS_FOR_CONFIDENCE = 2048, 512


class SelfTraining(Stage):
    def before_step(self, trainer: Trainer) -> None:
        settings = trainer.settings
        if trainer.stage_step % settings.teacher_every:
            return
        if "shares" not in self.state:
            self._centre_own_words(trainer)
            self._measure_first_stage(trainer)
        rows = self._coming(trainer, settings.teacher_every)
        sharpened = settings.teacher_sharpening * self._logits(trainer, rows)
        trainer.batches.soft[UNLABELLED][rows] = with_shares(sharpened, np.array(self.state["shares"]))

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        # Sharpened labels make the model surer on the target than it has cause to be.
        logits = self._logits(trainer, self._sample())
        trainer.average.target_temperature.assign(temperature_for_confidence(logits, self.state["confidence"]))

    def _centre_own_words(self, trainer: Trainer) -> None:
        settings, texts = trainer.settings, (trainer.data.source.texts, self.draws[UNLABELLED].examples.texts)
        for model in {trainer.model, trainer.average} if settings.embedding_lr else ():
            for name, table in model.variables().items():
                if name.endswith("/word_embedding") and not matches(name, settings.freeze):
                    table.assign(centred(table.numpy(), *texts, settings.teacher_centring))

    def _measure_first_stage(self, trainer: Trainer) -> None:
        """Unless they are known, the shares come from the model that has not seen the target. Then they hold still."""
        draw, settings = self.draws[UNLABELLED], trainer.settings
        steps = math.ceil(min(REVIEWS_FOR_SHARES, len(draw.examples)) / draw.size)
        logits = self._logits(trainer, self._coming(trainer, steps))
        predicted, known = softmax(settings.teacher_sharpening * logits).mean(0), trainer.data.target_shares
        self.state["shares"] = (predicted if known is None else known).tolist()
        self.state["confidence"] = confidence(self._logits(trainer, self._sample()))

    def _sample(self) -> np.ndarray:
        return sample(len(self.draws[UNLABELLED].examples), REVIEWS_FOR_CONFIDENCE)

    def _coming(self, trainer: Trainer, steps: int) -> np.ndarray:
        """The target's rows in the next steps."""
        rows, now = trainer.batches.rows[UNLABELLED], trainer.stage_step
        return np.unique(np.concatenate([rows[step] for step in range(now, now + steps)]))

    def _logits(self, trainer: Trainer, rows: np.ndarray) -> np.ndarray:
        return trainer.logits(self.draws[UNLABELLED].examples.take(rows))
