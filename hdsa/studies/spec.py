"""A sweep file, and the runs that it describes."""

import re
from collections.abc import Mapping
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hdsa.config import canonical, read_toml
from hdsa.errors import bad_file
from hdsa.files import checksum
from hdsa.scoring.metrics import METRICS

MOST_RUNS = 10_000


class Range(BaseModel):
    """Of whole numbers if both ends are written as such."""

    model_config = ConfigDict(extra="forbid")
    low: int | float
    high: int | float
    log: bool = False
    step: int | None = Field(None, ge=1)

    @property
    def whole(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)

    def extremes(self) -> list[float]:
        return [self.low, self.high, *([min(self.low + (self.step or 1), self.high)] if self.whole else [])]

    @model_validator(mode="after")
    def _can_be_drawn_from(self) -> Self:
        if self.low >= self.high or (self.log and (self.low <= 0 or self.step)):
            raise ValueError("low must be below high, and a log range is above 0 and has no step")
        if self.step and not self.whole:
            raise ValueError("only a range of whole numbers has a step")
        return self


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid")
    seeds: list[int] = Field([0], min_length=1)
    base: dict[str, Any] = {}
    grid: dict[str, list[Any]] = {}
    search: dict[str, Range | list[bool | int | float | str]] = {}
    _defaults: dict[str, Any] = {}  # from the file that `config` in [base] names
    trials: int = Field(20, ge=1)
    objective: str = "accuracy"  # always on dev

    @field_validator("objective")
    @classmethod
    def _is_a_metric(cls, name: str) -> str:
        if name not in METRICS:
            raise ValueError(f"it must be one of {', '.join(METRICS)}")
        return name

    @model_validator(mode="after")
    def _each_setting_once(self) -> Self:
        self.base, self.grid, self.search = canonical(self.base), canonical(self.grid), canonical(self.search)
        if config := self.base.pop("config", None):
            self._defaults = canonical(read_toml(config))
        names = ["seed", *self.base, *self.grid, *self.search, *(["dataset", "target"] if "pair" in self.grid else [])]
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise ValueError(f"{twice} is set twice. Seeds go in `seeds`, and `pair` sets dataset and target")
        size = len(self.seeds)
        axes: dict[str, Any] = {"seeds": self.seeds, **self.grid, **self.search}
        for name, values in axes.items():
            if isinstance(values, list) and (not values or any(values.count(value) > 1 for value in values)):
                raise ValueError(f"{name} needs one or more values, each once")
            size *= len(self.grid.get(name, [None]))
        if any(not isinstance(pair, list) or len(pair) != 2 for pair in self.grid.get("pair", ())):
            raise ValueError('each pair is ["SOURCE", "TARGET"]')
        if size > MOST_RUNS:
            raise ValueError(f"the grid has {size:,} runs, and the limit is {MOST_RUNS:,}")
        return self

    @property
    def defaults(self) -> dict[str, Any]:
        return self._defaults

    @classmethod
    def read(cls, path: Path) -> Spec:
        try:
            return cls.model_validate(read_toml(path))
        except ValidationError as error:
            problem = error.errors()[0]
            cause = f"{'.'.join(map(str, problem['loc'][:3]))}: {problem['msg'].removeprefix('Value error, ')}"
            keys = f"A sweep file has {', '.join(cls.model_fields)}."
            raise bad_file(path, None, f"{cause.removeprefix(': ')}. {keys}") from None

    def runs(self, drawn: Mapping[str, Any] | None = None, trial: int | None = None) -> dict[str, dict[str, Any]]:
        """Settings by run name: each point of the grid with each seed, and with what a search has `drawn`."""
        runs = {}
        for seed, *values in product(self.seeds, *self.grid.values()):
            point = dict(zip(self.grid, values, strict=True)) | {"seed": seed}
            if pair := point.pop("pair", None):
                point = {"dataset": pair[0], "target": pair[1]} | point
            runs[_name(point if trial is None else {"trial": trial} | point)] = (
                self._defaults | self.base | dict(drawn or {}) | point
            )
        return runs

    def extremes(self) -> list[dict[str, Any]]:
        """Draws that between them hold every choice and both ends of every range."""
        ends = {name: each if isinstance(each, list) else each.extremes() for name, each in self.search.items()}
        first = {name: values[0] for name, values in ends.items()}
        return [first, *(first | {name: value} for name, values in ends.items() for value in values[1:])]


def _name(point: Mapping[str, Any]) -> str:
    exact = ",".join(f"{name}={value}" for name, value in point.items())
    safe = re.sub(r"[^\w.,=-]+", "_", exact)[:150]
    return safe if safe == exact else f"{safe}-{checksum(exact)[:6]}"
