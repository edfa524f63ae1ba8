"""Runs a step over batches and aggregates its named outputs. It drives training and evaluation alike."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, auto
from typing import Any

import numpy as np

from hdsa.bars import Bar


class Aggregate(Enum):
    SUM = auto()
    MEAN = auto()  # over documents, not over batches
    ALL = auto()  # joined along the first axis
    LAST = auto()
    NONE = auto()


class Totals:
    """Aggregates outputs one batch at a time. An output that `how` does not name gets `default`."""

    def __init__(self, how: Mapping[str, Aggregate], default: Aggregate = Aggregate.NONE) -> None:
        self.how, self.default = how, default
        self.values: dict[str, Any] = {}
        self.documents: dict[str, int] = {}

    def add(self, outputs: Mapping[str, Any]) -> None:
        for name, value in outputs.items():
            match self.how.get(name, self.default):
                case Aggregate.SUM:
                    self.values[name] = self.values.get(name, 0) + np.asarray(value)
                case Aggregate.MEAN:
                    self.values[name] = self.values.get(name, 0) + np.asarray(value, float) * outputs["documents"]
                    self.documents[name] = self.documents.get(name, 0) + outputs["documents"]
                case Aggregate.ALL:
                    self.values.setdefault(name, []).append(np.atleast_1d(value))
                case Aggregate.LAST:
                    self.values[name] = np.asarray(value)

    def __getitem__(self, name: str) -> Any:
        value = self.values[name]
        if name in self.documents:
            return value / self.documents[name]
        return np.concatenate(value) if isinstance(value, list) else value

    def result(self) -> dict[str, Any]:
        return {name: self[name] for name in self.values}


class Runner:
    """`step(batch)` returns named outputs, among them `documents`: how many the batch holds.

    >>> Runner(step, {"loss": Aggregate.MEAN, "guesses": Aggregate.ALL}).run(batches)
    """

    def __init__(
        self,
        step: Callable[[Any], Mapping[str, Any]],
        outputs: Mapping[str, Aggregate],
        default: Aggregate = Aggregate.NONE,
    ) -> None:
        self.step, self.outputs, self.default = step, outputs, default

    def run(self, batches: Iterable[Any], description: str | None = None, total: int | None = None) -> dict[str, Any]:
        """With a `description`, shows progress towards `total` documents, if standard error is a terminal."""
        totals = Totals(self.outputs, self.default)
        with Bar(
            desc=description, total=total, unit=" docs", leave=False, disable=None if description else True
        ) as bar:
            for batch in batches:
                outputs = self.step(batch)
                totals.add(outputs)
                if "loss" in totals.documents:
                    bar.set_postfix(loss=totals["loss"], refresh=False)
                bar.update(outputs.get("documents", 0))
        return totals.result()
