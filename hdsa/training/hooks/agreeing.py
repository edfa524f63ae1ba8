"""Keeps a run's workers in step."""

from collections.abc import Mapping
from typing import Any

from hdsa.hook import Hook
from hdsa.training.trainer import Trainer


class Agree(Hook):
    """If the hooks before it stop or switch on one worker, as by its clock, all workers do."""

    def begin(self, trainer: Trainer) -> None:
        progress = trainer.progress
        reasons, switched = zip(*trainer.cluster.gather([progress.stopped, progress.switched]), strict=True)
        progress.stopped = None
        for reason in filter(None, reasons):
            trainer.stop(reason)
        if any(switched) and not progress.switched:
            trainer.switch()

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        self.begin(trainer)

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        self.begin(trainer)
