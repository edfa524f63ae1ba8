"""Checkpoints and the best model."""

import signal
import threading
from collections.abc import Mapping
from typing import Any

from hdsa.hook import Hook
from hdsa.models.module import arrays_of
from hdsa.training.trainer import Trainer


class Save(Hook):
    """Comes last, so that a checkpoint holds what the other hooks did. Ctrl-C and SIGTERM wait for one."""

    def begin(self, trainer: Trainer) -> None:
        self.caught = 0
        signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        self.handlers = {number: signal.signal(number, self._catch) for number in signals}

    def _catch(self, number: int, frame: object) -> None:
        self.caught = number
        self._restore_handlers()  # a second signal acts at once

    def _restore_handlers(self) -> None:
        for number, handler in self.handlers.items():
            signal.signal(number, handler)

    def _checkpoint(self, trainer: Trainer, due: bool) -> None:
        caught = max(trainer.cluster.gather(self.caught))  # a signal to one worker stops all
        if (due or caught) and trainer.cluster.is_chief:
            trainer.folder.save_checkpoint(*trainer.snapshot())
        if caught:
            trainer.cluster.wait()
            self.caught = 0
            self._restore_handlers()
            signal.raise_signal(caught)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        self._checkpoint(trainer, due=trainer.progress.step % trainer.settings.checkpoint_every == 0)

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        # The best model goes first: a run that dies between the two writes repeats these steps, and writes it again.
        if trainer.progress.best_step == trainer.progress.step:
            trainer.folder.save_weights(trainer.folder.best, arrays_of(trainer.average.variables()))
        self._checkpoint(trainer, due=True)

    def end(self, trainer: Trainer) -> None:
        self._restore_handlers()
