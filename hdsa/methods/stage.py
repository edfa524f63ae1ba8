"""One part of a method's training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from hdsa.data.batches.batching import Draw
from hdsa.errors import HdsaError
from hdsa.hook import Hook


@dataclass(eq=False)
class Stage(Hook):
    """A subclass may define `before_step`, `after_step` and `after_epoch`. They come before those of any hook."""

    name: str
    draws: Sequence[Draw]  # an epoch is one pass over the first
    epochs: int | None = None  # default: --epochs
    # The weights of the run's best model so far, or those that the stage before ended with.
    start: Literal["best", "last"] = "best"
    # The epoch that is best on dev or, where dev cannot see the gain, the last one at which dev did not fall clearly.
    keep: Literal["best", "last"] = "best"

    def __post_init__(self) -> None:
        if not {self.start, self.keep} <= {"best", "last"}:
            raise HdsaError(f'Stage {self.name}: `start` and `keep` are each "best" or "last".')
        if self.epochs == 0 or not self.draws or not all(draw.examples and draw.size for draw in self.draws):
            raise HdsaError(f"Stage {self.name} has no epochs, or a draw without reviews. Do not yield such a stage.")
