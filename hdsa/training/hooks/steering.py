"""Hooks that change how the next steps train."""

import logging
import math
from collections.abc import Mapping
from typing import Any

from hdsa.backend import tf
from hdsa.data.batches.batch import Tensor
from hdsa.hook import Hook
from hdsa.training.schedules import parse_schedules
from hdsa.training.step import variables_to_train
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)


class Schedule(Hook):
    def begin(self, trainer: Trainer) -> None:
        self.shapes = parse_schedules(trainer.settings.schedule)
        for name in sorted(self.shapes.keys() - set(trainer.training_step.scalar_names)):
            log.warning("--schedule %s does nothing: --method %s has no such scalar.", name, trainer.settings.method)

    def before_step(self, trainer: Trainer) -> None:
        start, end = trainer.progress.stage_start, min(trainer.total_steps, trainer.settings.max_steps or math.inf)
        progress = trainer.stage_step / (end - start)
        for name in self.shapes.keys() & trainer.scalars.keys():
            trainer.scalars[name] *= float(self.shapes[name](progress))


class Switch(Hook):
    def __init__(self, trainer: Trainer) -> None:
        variables_to_train(trainer.model, trainer.settings.switched())  # a wrong pattern fails now, not mid-run

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        if trainer.progress.step == trainer.settings.switch_step and not trainer.progress.switched:
            trainer.switch()

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        threshold = trainer.settings.switch_accuracy
        if threshold and scores["dev"]["accuracy"] >= threshold and not trainer.progress.switched:
            trainer.switch()


class AverageWeights(Hook):
    """An exponential moving average, brought up to date every few steps and before dev is scored."""

    EVERY = 8

    def begin(self, trainer: Trainer) -> None:
        averages, settings = trainer.average.variables(), trainer.settings
        moving = variables_to_train(trainer.model, settings) | variables_to_train(trainer.model, settings.switched())

        def update(rate: Tensor) -> None:
            for name, variable in moving.items():
                averages[name].assign_add((variable - averages[name]) * rate)

        self.update = tf.function(update, jit_compile=True, autograph=False)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        step, last = trainer.progress.step, self.state.get("step", 0)
        if (
            step % self.EVERY == 0
            or trainer.stage_step % trainer.batches.steps_per_epoch == 0
            or trainer.progress.stopped
        ):
            # Early on, the average forgets faster, so that it is not held back by the first weights.
            age = trainer.stage_step
            decay = min(trainer.settings.average, age / (age + 9))
            self.update(tf.constant(1 - decay ** (step - last)))
            self.state["step"] = step
