"""The classes that a model predicts, and how another corpus's labels compare with them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from hdsa.data.readers.columns import parse_label
from hdsa.data.review import Label
from hdsa.errors import HdsaError

MOST_CLASSES = 101
DROPPED = -1_000_000
_SENTIMENT_ORDER = ["very negative", "negative", "neg", "bad", "false", "no", "mixed", "neutral", "neu"]
_SENTIMENT_ORDER += ["yes", "true", "good", "pos", "positive", "very positive"]


class IncomparableScales(HdsaError):
    pass


def _has_order(labels: Iterable[Label]) -> bool:
    return all(isinstance(label, int) or label.lower() in _SENTIMENT_ORDER for label in labels)


def natural_classes(labels: Iterable[Label]) -> list[Label]:
    """Numbers run from 1, or a lower one, to the highest, gaps included. Words go from negative to positive."""
    found = set(labels)
    words = sorted(label for label in found if isinstance(label, str))
    numbers = [label for label in found if isinstance(label, int)]
    classes: Sequence[Label]
    if words and numbers:
        raise HdsaError(f"The labels mix numbers and words: {numbers[0]}, {words[0]!r}. Use one kind in every file.")
    if words:
        known = _has_order(words)
        classes = sorted(words, key=lambda word: _SENTIMENT_ORDER.index(word.lower())) if known else words
    else:
        classes = [-1, 1] if found == {-1, 1} else range(min(1, *numbers), max(numbers) + 1)
    if len(classes[: MOST_CLASSES + 1]) > MOST_CLASSES:
        raise HdsaError(
            f"The labels, {classes[0]!r} to {classes[-1]!r}, make more than {MOST_CLASSES} classes. "
            "Check --label-column."
        )
    return list(classes)


def parse_label_map(text: str) -> list[list[Label]]:
    """`1-2,4+5` -> `[[1, 2], [4, 5]]`."""

    def members(part: str) -> Sequence[Label]:
        span = re.fullmatch(r"\s*(\d{1,3})-(\d{1,3})\s*", part)
        if ":" in part or "=" in part:
            raise ValueError
        return range(int(span[1]), int(span[2]) + 1) if span else [parse_label(part)]

    try:
        groups = [[label for part in group.split("+") for label in members(part)] for group in text.split(",")]
    except ValueError:
        groups = []
    labels = [label for group in groups for label in group]
    if len(groups) < 2 or not all(groups) or len(set(labels)) < len(labels):
        raise HdsaError(f"--label-map {text!r} is not two or more groups that share no label, such as 1-2,4+5.")
    return groups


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

    @classmethod
    def of(cls, labels: Iterable[Label], label_map: str | None = None) -> "Scale":
        scale = cls(natural_classes(labels), parse_label_map(label_map) if label_map else [])
        if strangers := [group for group in scale.groups if not set(group) & set(scale.labels)]:
            raise HdsaError(f"--label-map names {strangers[0][0]!r}, but the training labels are {scale.labels}.")
        if len(scale.classes) < 2:
            raise HdsaError(f"Every training review has the label {scale.labels[0]!r}. Give two or more.")
        return scale

    @property
    def classes(self) -> list[Label]:
        """What the model's outputs are called."""
        if self.groups and not all(len(group) == 1 and isinstance(group[0], str) for group in self.groups):
            return list(range(1, len(self.groups) + 1))
        return [group[0] for group in self.groups] or self.labels

    @property
    def values(self) -> list[int]:
        """The number that each class counts as in an expected rating. Words count from 1."""
        return [label if isinstance(label, int) else place for place, label in enumerate(self.classes, 1)]

    def own(self, labels: Iterable[Label] = ()) -> Comparison:
        """For labels on the source's scale. A rating beyond the training ratings counts as a miss."""
        groups = self.groups or [[label] for label in self.labels]
        places = {label: place for place, group in enumerate(groups) for label in group}
        for label in set(labels) - set(self.labels) - set(places):
            if isinstance(label, str) or isinstance(self.labels[0], str):
                raise IncomparableScales(f"The label {label!r} is not among the training labels, {self.labels}.")
            if not self.groups:
                beyond = label - int(self.labels[-1])
                places[label] = len(self.labels) - 1 + beyond if beyond > 0 else min(label - self.labels[0], -1)
        return Comparison(places, self.classes)

    def compare(self, labels: Iterable[Label]) -> Comparison:
        """For another corpus, whose whole scale `labels` spans. The finer scale is folded if it divides evenly."""
        theirs, ours = natural_classes(labels), self.classes
        if theirs == self.labels or (isinstance(theirs[0], str) and set(theirs) <= set(self.labels)):
            return self.own()
        if self.groups and set(theirs) <= set(self.labels) and 2 * len(theirs) > len(self.labels) and theirs != ours:
            return self.own()  # the source's scale, whose top ratings happen to be missing
        if not _has_order([*theirs, *ours]):
            raise IncomparableScales(f"The labels {theirs} cannot be matched with the model's, {ours}. Rename them.")
        coarse, fine = sorted([len(theirs), len(ours)])
        if coarse < 2 or fine % coarse:
            raise IncomparableScales(
                f"The labels run from {theirs[0]} to {theirs[-1]} and the model's from {ours[0]} to {ours[-1]}, "
                "and neither scale divides the other. Train with a --label-map that makes them agree."
            )
        places = {label: place * coarse // len(theirs) for place, label in enumerate(theirs)}
        fold = f"{'labels' if len(theirs) == fine else 'predictions'} folded from {fine} to {coarse} classes"
        return Comparison(places, ours if len(ours) == coarse else theirs, fold if fine > coarse else None)
