"""The hook interface, on which the built-in behaviour is written too."""

from __future__ import annotations  # or inspect.signature would fail on `Trainer`

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer


class Hook:
    """Override what you need. Whatever a resumed run must remember goes into `state`, as JSON values."""

    @cached_property
    def state(self) -> dict[str, Any]:
        return {}

    def begin(self, trainer: Trainer) -> None:
        """Before the first step, also of a resumed run."""

    def before_step(self, trainer: Trainer) -> None:
        """`trainer.scalars` holds the coming step's learning rate and loss weights, and may be changed."""

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        """`outputs` has `loss`, each `loss/TERM`, the method's metrics, `gradient_norm` and `documents`."""

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        """`scores` has `train` (means of the outputs) and `dev`. Also called when training stops mid-epoch."""

    def end(self, trainer: Trainer) -> None:
        """After the last step, or after an error."""
