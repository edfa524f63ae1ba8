"""What to read from a file."""

from dataclasses import dataclass, field

from hdsa.config import Reading
from hdsa.errors import HdsaError


class NoLabels(HdsaError):
    """Labels were asked of a file that has none."""


@dataclass(frozen=True)
class Request:
    reading: Reading = field(default_factory=Reading)
    hints: Reading = field(default_factory=Reading)  # column names from another file, used if this one has them too
    labelled: bool = False
    id_column: str | None = None
    keep_row: bool = False  # fills `Review.row`
    of_target: bool = False  # a target's columns are named by options of their own

    def named(self, role: str) -> list[str]:
        return _columns(self.reading, role)

    def hinted(self, role: str) -> list[str]:
        return _columns(self.hints, role)

    def option(self, role: str) -> str:
        return f"--target-{role}-column" if self.of_target else f"--{role}-column"


def _columns(reading: Reading, role: str) -> list[str]:
    names = getattr(reading, f"{role}_column") or ()
    return [names] if isinstance(names, str) else list(names)
