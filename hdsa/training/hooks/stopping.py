"""Hooks that end a run."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from hdsa.errors import HdsaError
from hdsa.hook import Hook
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)


class StopAtLimit(Hook):
    """--max-steps and --max-minutes."""

    def begin(self, trainer: Trainer) -> None:
        if trainer.progress.stopped in ("max-steps", "max-minutes"):
            trainer.progress.stopped = None  # the limit may have been raised
            self.after_step(trainer, {})

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        if trainer.progress.step >= (trainer.settings.max_steps or math.inf):
            trainer.stop("max-steps")
        if trainer.progress.seconds / 60 >= (trainer.settings.max_minutes or math.inf):
            trainer.stop("max-minutes")


class EarlyStopping(Hook):
    def begin(self, trainer: Trainer) -> None:
        """Decides anew: --patience may have been raised, or a limit may have ended this very epoch first."""
        progress = trainer.progress
        if progress.stopped == "patience":
            progress.stopped = None
        if progress.scored_step == progress.step and trainer.stage_step % trainer.batches.steps_per_epoch == 0:
            self.after_epoch(trainer, {})
        if progress.stopped == "patience":
            log.info(
                "Stage %s has ended for lack of gains on dev. Raise --patience to lengthen it.", trainer.stage.name
            )

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        if 0 < trainer.settings.patience <= trainer.epoch - trainer.progress.gain_epoch:
            trainer.stop("patience")


class StopIfNotFinite(Hook):
    """Comes first, so that broken weights are never averaged or saved."""

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        for name, value in outputs.items():
            if not math.isfinite(value):
                best = trainer.progress.best_epoch
                kept = f"The best model, of epoch {best}, is kept in {trainer.folder.path}. " if best else ""
                raise HdsaError(f"{name} is {value} at step {trainer.progress.step}. {kept}Lower --lr or --clip.")
