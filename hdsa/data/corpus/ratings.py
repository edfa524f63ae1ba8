"""The classes that a model predicts, and the order of labels."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hdsa.data.readers.cells import parse_label
from hdsa.data.review import Label
from hdsa.errors import HdsaError

MOST_CLASSES = 101
DROPPED = -1_000_000
# From worst to best, under the side that each word is on.
_WORDS = {
    -1: "extremely negative,very negative,terrible,awful,horrible,very bad,very poor,negative,neg,bad,poor,"
    "somewhat negative,below average,false,no",
    0: "fair,mixed,neutral,neu,average,ok,okay",
    1: "above average,somewhat positive,yes,true,good,pos,positive,very good,great,very positive,excellent,"
    "extremely positive",
}
_RANKS = {word: (side, place) for side, words in _WORDS.items() for place, word in enumerate(words.split(","))}


class IncomparableScales(HdsaError):
    pass


def rank(label: Label) -> tuple[float, int] | None:
    """Sorts labels from worst to best. A word's rank starts with its side: -1, 0 or 1. None for an unknown word."""
    return _RANKS.get(re.sub(r"[\s_-]+", " ", label.lower())) if isinstance(label, str) else (label, 0)


def ascends(labels: Iterable[Label]) -> bool:
    """Whether these labels are known to go from worst to best."""
    ranks = list(map(rank, labels))
    return ranks == sorted(filter(None, ranks))


def numbers_in(labels: Iterable[Label]) -> list[float]:
    return sorted({label for label in labels if not isinstance(label, str)})


def sorted_labels(labels: Iterable[Label]) -> list[Label]:
    """From worst to best or, where that is unknown, by the alphabet."""
    found = sorted(set(labels), key=str)
    return sorted(found, key=lambda label: rank(label) or ()) if all(map(rank, found)) else found


def ratings_between(lowest: float, highest: float, halves: bool = False) -> list[Label]:
    steps = range(int(2 * lowest), int(2 * highest) + 1, 1 if halves or lowest % 1 or highest % 1 else 2)
    if len(steps[: MOST_CLASSES + 1]) > MOST_CLASSES:
        raise IncomparableScales(
            f"The labels, {lowest} to {highest}, make more than {MOST_CLASSES} classes. Check --label-column."
        )
    return [step / 2 if step % 2 else step // 2 for step in steps]


def natural_classes(labels: Iterable[Label]) -> list[Label]:
    """Numbers run from 1 (or 0.5, or a lower one) to the highest, gaps included. Words go from worst to best."""
    found = sorted_labels(labels)
    words, numbers = [label for label in found if isinstance(label, str)], numbers_in(found)
    if words and numbers:
        raise IncomparableScales(
            f"The labels mix numbers and words: {numbers[0]}, {words[0]!r}. Use one kind in every file."
        )
    if len(words) > MOST_CLASSES:
        raise IncomparableScales(f"The labels make more than {MOST_CLASSES} classes. Check --label-column.")
    if words or numbers == [-1, 1]:
        return found
    halves = any(number % 1 for number in numbers)
    return ratings_between(min(0.5 if halves else 1, numbers[0]), numbers[-1], halves)


def parse_span(text: str) -> list[Label] | None:
    """`1-3` -> `[1, 2, 3]`, and `0.5-2` -> `[0.5, 1, 1.5, 2]`."""
    number = r"\s*(-?\d{1,3}(?:\.[05])?)\s*"
    span = re.fullmatch(f"{number}-{number}", text)
    return span and ratings_between(float(span[1]), float(span[2]))


def parse_label_map(text: str, option: str = "--label-map") -> list[list[Label]]:
    """`1-2,4+5` -> `[[1, 2], [4, 5]]`."""

    def members(part: str) -> Sequence[Label]:
        if (span := parse_span(part)) is not None:
            return span
        if ":" in part or "=" in part or (label := parse_label(part)) is None:
            raise ValueError
        return [label]

    try:
        groups = [[label for part in group.split("+") for label in members(part)] for group in text.split(",")]
    except ValueError, IncomparableScales:
        groups = []
    labels = [label for group in groups for label in group]
    if len(groups) < 2 or not all(groups) or len(set(labels)) < len(labels):
        raise HdsaError(f"{option} {text!r} is not two or more groups that share no label, such as 1-2,4+5.")
    return groups


def with_halves(groups: list[list[Label]], labels: Iterable[Label]) -> list[list[Label]]:
    """A group that holds 1 and 2 also holds 1.5, if that is among `labels`."""
    named = {label for group in groups for label in group}
    halves = [label for label in numbers_in(labels) if label % 1 and label not in named]
    return [group + [half for half in halves if half - 0.5 in group and half + 0.5 in group] for group in groups]


def step_of(classes: Sequence[Label]) -> float:
    return 0.5 if any(isinstance(label, float) for label in classes) else 1.0


@dataclass(frozen=True)
class Comparison:
    """How to score labels: each one's place on the scale that the model's classes are folded onto."""

    places: dict[Label, int]
    classes: list[Label]
    fold: str | None = None
    step: float | None = 1.0  # from one class to the next, in stars; None if the classes have no order

    def truth(self, labels: Iterable[Label | None]) -> np.ndarray:
        return np.array([DROPPED if label is None else self.places.get(label, DROPPED) for label in labels], np.int32)

    def fold_probabilities(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities.reshape(len(probabilities), len(self.classes), -1).sum(-1)


@dataclass(frozen=True)
class Scale:
    labels: list[Label]  # as the source's training file has them
    groups: list[list[Label]] = field(default_factory=list)  # of --label-map
    names: list[Label] = field(default_factory=list)  # of the groups, where each is one rating of a whole scale

    @classmethod
    def of(cls, labels: Iterable[Label], label_map: str | None = None) -> Scale:
        classes = natural_classes(labels)
        groups = with_halves(parse_label_map(label_map), classes) if label_map else []
        singles = [label for group in groups if len(group) == 1 for label in group if not isinstance(label, str)]
        is_whole_scale = groups and len(singles) == len(groups) and set(singles) <= set(classes)
        scale = cls(classes, groups, list(singles) if is_whole_scale and natural_classes(singles) == singles else [])
        if strangers := [group for group in scale.groups if not set(group) & set(scale.labels)]:
            raise IncomparableScales(
                f"--label-map names {strangers[0][0]!r}, but the training labels are {scale.labels}. "
                "It is for the source's labels; a target's go in --target-label-map."
            )
        return scale

    @property
    def classes(self) -> list[Label]:
        """What the model's outputs are called."""
        if self.names:
            return self.names
        if self.groups and not all(len(group) == 1 and isinstance(group[0], str) for group in self.groups):
            return list(range(1, len(self.groups) + 1))
        return [group[0] for group in self.groups] or self.labels

    @property
    def values(self) -> list[float] | None:
        """The number that each class counts as in an expected rating. Words count from 1, if their order is known."""
        if not self.groups and not ascends(self.labels):
            return None
        return [place if isinstance(label, str) else label for place, label in enumerate(self.classes, 1)]

    def own(self) -> Comparison:
        """For labels on the source's scale."""
        groups = self.groups or [[label] for label in self.labels]
        places = {label: place for place, group in enumerate(groups) for label in group}
        return Comparison(places, self.classes, None, step_of(self.classes) if self.values else None)
