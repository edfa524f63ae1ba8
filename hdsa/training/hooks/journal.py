"""Metrics, to metrics.jsonl, TensorBoard and the log."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.hook import Hook
from hdsa.scoring.metrics import METRICS
from hdsa.scoring.runner import Aggregate, Totals
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)


class Journal(Hook):
    """Other hooks write through it too. On resuming, lines written after the checkpoint are cut off."""

    def begin(self, trainer: Trainer) -> None:
        self.folder: Path = trainer.folder.path
        self.window = Totals({"documents": Aggregate.NONE}, Aggregate.MEAN)
        for name in ("metrics.jsonl", "importance.jsonl"):
            if (self.folder / name).exists():
                with (self.folder / name).open("rb+") as file:
                    file.truncate(min(self.state.get(name, 0), file.seek(0, 2)))
        self.writer: Any = None

    def append(self, name: str, record: Mapping[str, Any]) -> None:
        with (self.folder / name).open("ab") as file:
            file.write(json.dumps(record).encode() + b"\n")
            self.state[name] = file.tell()

    @contextmanager
    def tensorboard(self, step: int) -> Iterator[None]:
        try:
            self.writer = self.writer or tf.summary.create_file_writer(str(self.folder / "tensorboard"))
            with self.writer.as_default(step):
                yield
            self.writer.flush()
        except tf.errors.OpError:
            self.writer = None
            raise HdsaError(
                f"Cannot write TensorBoard events to {self.folder}. Free some space, then --resume."
            ) from None

    def _record(self, trainer: Trainer, groups: Mapping[str, Mapping[str, float]]) -> None:
        self.append("metrics.jsonl", {"step": trainer.progress.step, "epoch": trainer.epoch, **groups})
        with self.tensorboard(trainer.progress.step):
            for group, values in groups.items():
                for name, value in values.items():
                    tf.summary.scalar(f"{group}/{name}", value)

    def _record_window(self, trainer: Trainer) -> None:
        if means := {name: float(value) for name, value in self.window.result().items()}:
            self._record(
                trainer, {"train": means, "schedule": {name: value for name, value in trainer.scalars.items() if value}}
            )
            self.window = Totals({"documents": Aggregate.NONE}, Aggregate.MEAN)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        self.window.add(outputs)
        if trainer.progress.step % trainer.settings.log_every == 0:
            self._record_window(trainer)

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        self._record_window(trainer)
        splits = {
            split: {name: each[name] for name in METRICS if name in each}
            for split, each in scores.items()
            if split != "train"
        }
        self._record(trainer, splits)
        loss = f"loss {scores['train']['loss']:.3f}, " if scores["train"] else ""
        best = " (kept)" if trainer.progress.best_step == trainer.progress.step else ""
        dev = splits["dev"]
        rmse = f", RMSE {dev['rmse']:.3f}" if "rmse" in dev else ""
        text = f"dev loss {dev['log_loss']:.4f}, accuracy {dev['accuracy']:.2%}{rmse}"
        log.info("Epoch %d: %s%s%s", trainer.epoch, loss, text, best)

    def end(self, trainer: Trainer) -> None:
        if self.writer:
            self.writer.close()
