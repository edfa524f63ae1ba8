"""Where a run is. It is saved with each checkpoint."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Progress:
    step: int = 0  # steps done
    scored_step: int = 0  # when dev was last scored
    documents: int = 0
    seconds: float = 0.0
    switched: bool = False
    stopped: str | None = None  # why; "patience" ends only the stage

    # The model that is kept.
    best_step: int = 0
    best_epoch: int = 0
    best_accuracy: float = 0.0

    finished: list[dict[str, Any]] = field(default_factory=list)  # a record of each earlier stage
    stage_states: list[dict[str, Any] | None] = field(default_factory=list)  # and what it remembered
    stage_start: int = 0  # the step after which this stage began; schedules and the average start again there
    extra_epochs: int = 0  # this stage's length beyond --epochs, so that raising --epochs lengthens it
    best_score: float | None = None  # in this stage; lower is better
    gain_epoch: int = 0  # when that last fell
    least_accuracy: float = 0.0  # below which dev has clearly fallen since the stage began
