"""How the labels of some reviews compare with a model's classes. Where they fit two scales, the user is asked."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from hdsa.data.corpus.counts import HIDDEN, LabelCounts
from hdsa.data.corpus.ratings import (
    DROPPED,
    Comparison,
    IncomparableScales,
    Scale,
    ascends,
    natural_classes,
    numbers_in,
    parse_label_map,
    parse_span,
    rank,
    ratings_between,
    step_of,
    with_halves,
)
from hdsa.data.readers.cells import parse_label
from hdsa.data.review import Label
from hdsa.errors import HdsaError

log = logging.getLogger(__name__)

USUAL_SCALES: list[list[Label]] = [
    [-1, 1],
    *(ratings_between(*ends) for ends in [(0, 1), (1, 2), (-1, 1), (0, 2), (1, 3), (1, 5), (0, 4), (0.5, 5), (1, 10)]),
]
_STARS_GROUPED = {(5, 2): "1-2,4-5", (5, 3): "1-2,3,4-5"}


def for_scoring(
    scale: Scale,
    counts: LabelCounts,
    where: str,
    whole_scale: bool = False,
    scale_text: str | int | None = None,
    label_map: str | None = None,
) -> Comparison:
    """How a model with `scale` is scored on the reviews of `where`, or an error that says how to choose.

        counts, labels = LabelCounts(), []
        for review in reviews:
            counts.add(review)
            labels.append(review.label)
        truth = for_scoring(scale, counts, str(path)).truth(labels)  # DROPPED where a review is not scored

    A lone file may hold only some ratings of its scale. A corpus holds the highest: pass `corpus.counts()`, with
    `whole_scale`. `scale_text` (`5` or `0-4`) and `label_map` are what the user says of these labels.
    """
    return _Comparer(scale, counts, where, "--label-map", "--scale").compare(whole_scale, scale_text, label_map)


def for_target(
    scale: Scale, counts: LabelCounts, where: str, whole_scale: bool = True, label_map: str | None = None
) -> Comparison:
    """As `for_scoring`, for the labels of a run's target. `label_map` is --target-label-map."""
    return _Comparer(scale, counts, where, "--target-label-map").compare(whole_scale, None, label_map)


def span(labels: Sequence[Label]) -> str:
    """`1 to 5`, or the words."""
    return f"{labels[0]} to {labels[-1]}" if len(numbers_in(labels)) > 1 else ", ".join(map(str, labels))


def as_map(labels: Iterable[Label]) -> str:
    """The label map that keeps each label as a class, as it is typed."""
    text = ",".join(map(str, labels))
    return f'"{text}"' if " " in text else text


def _spelling(label: Label) -> Label | None:
    """The same for `Good` and `good`. An older run's class may be `4 stars`, which is read as 4 now."""
    try:
        return parse_label(label.lower()) if isinstance(label, str) else label
    except ValueError:
        return label


def _is_balanced(labels: Sequence[Label]) -> bool:
    """Words are a whole scale if they have a known order, and as many of them are negative as positive."""
    sides = [place[0] for label in labels if isinstance(label, str) and (place := rank(label))]
    return ascends(labels) and sum(sides) == 0


@dataclass(frozen=True)
class _Comparer:
    scale: Scale
    counts: LabelCounts
    where: str
    map_option: str
    scale_option: str | None = None

    def compare(self, whole_scale: bool, scale_text: str | int | None, label_map: str | None) -> Comparison:
        if not self.counts.labels or (self.counts.labels == [HIDDEN] and HIDDEN not in self.scale.labels):
            raise IncomparableScales(f"{self.where} has no labels to score: each is missing, or hidden as {HIDDEN}.")
        if label_map and scale_text:
            raise HdsaError(f"Give {self.scale_option} or {self.map_option}, not both.")
        if label_map:
            comparison = self._mapped(label_map)
        else:
            theirs = self._declared(str(scale_text)) if scale_text else self._only_reading(whole_scale)
            comparison = self._matched(theirs)
            self._refuse_outsiders(theirs)
        if (comparison.truth(self.counts.labels) == DROPPED).all():
            whose = self.map_option if label_map else "The run's --label-map"
            raise IncomparableScales(f"{whose} drops every review of {self.where}. Its labels are {self.counts}.")
        return comparison

    def _mapped(self, label_map: str) -> Comparison:
        groups = with_halves(parse_label_map(label_map, self.map_option), self.counts.labels)
        named = [label for group in groups for label in group if isinstance(label, str)]
        if unseen := [word for word in named if word not in self.counts.counts]:
            log.warning("%s names %r, which no review of %s has.", self.map_option, unseen[0], self.where)
        if len(groups) == len(self.scale.classes):
            return replace(self.scale.own(), places={label: at for at, group in enumerate(groups) for label in group})
        if comparison := self._aligned(groups, list(range(1, len(groups) + 1))):
            return comparison
        raise IncomparableScales(f"{self.map_option} has {len(groups)} groups. {self._ask_for_map()}")

    def _declared(self, text: str) -> list[Label]:
        if text.isdecimal():
            highest, numbers = int(text), numbers_in(self.counts.labels)
            if highest == self.scale.labels[-1]:
                return self.scale.labels
            text = f"{0 if 0 in numbers or highest == 1 else 0.5 if step_of(numbers) < 1 else 1}-{highest}"
        if len(labels := parse_span(text) or []) < 2:
            raise HdsaError(f"{self.scale_option} takes the highest rating or both ends, such as 5 or 0-4.")
        return labels

    def _only_reading(self, whole_scale: bool) -> list[Label]:
        """The one scale that the labels, strays aside, can be on."""
        own, kept = self.scale.labels, {label for group in self.scale.groups for label in group}
        strays = set(self.counts.strays()) - kept
        labels = [label for label in self.counts.labels if label not in strays]
        natural, numbers = natural_classes(labels), numbers_in(labels)
        fits_own = set(map(_spelling, labels)) <= set(map(_spelling, own))
        spans_own = fits_own and (labels[0], labels[-1]) == (own[0], own[-1])
        if natural == own or spans_own or (fits_own and not (numbers and numbers_in(own))):
            return own
        if not numbers or (natural in USUAL_SCALES and (whole_scale or not fits_own) and len(numbers) > 1):
            return natural
        # A scale is a rival if it holds the labels and they reach its middle.
        rivals = [
            rival
            for rival in [*USUAL_SCALES, *([self.scale.classes] if self.scale.groups else [])]
            if set(labels) <= set(rival)
            and numbers[-1] in rival[len(rival) // 2 :]
            and step_of(rival) == step_of(numbers)
            and (rival[0] != -1 or numbers[0] == -1)
        ]
        readings = [own if fits_own else natural]
        readings += [rival for at, rival in enumerate(rivals) if rival not in readings + rivals[:at]]
        if len(readings) > 1 and not (fits_own and numbers == [own[-1]] and len(own) == 2):
            readings.sort(key=lambda reading: (reading[0] != 1, len(reading)))
            choice = f"Say which is theirs, with {' or '.join(map(self._declaration, readings))}."
            raise IncomparableScales(
                f"The labels of {self.where}, {span(labels)}, fit more than one scale, and the model's is {span(own)}. "
                + (choice if fits_own or self.scale_option else self._ask_for_map())
            )
        return readings[0]

    def _declaration(self, labels: list[Label]) -> str:
        if not self.scale_option or not numbers_in(labels) or labels == [-1, 1]:
            return f"{self.map_option} {as_map(labels)}"
        by_highest = labels[0] == 1 and self._declared(str(labels[-1])) == labels
        return f"{self.scale_option} {labels[-1] if by_highest else f'{labels[0]}-{labels[-1]}'}"

    def _refuse_outsiders(self, theirs: list[Label]) -> None:
        known = set(map(_spelling, theirs))
        for label in self.counts.labels:
            if _spelling(label) not in known:
                cause = f"{self.counts.place(label)}: the label {label!r} is off the scale, {span(theirs)}."
                if theirs == self.scale.labels and self.scale.groups:
                    log.warning("%s The run's --label-map drops it.", cause)
                    continue
                other = f" If the scale is another, give {self.scale_option}." if self.scale_option else ""
                raise IncomparableScales(
                    f"{cause} Correct it, or leave such reviews out with {self.map_option} {as_map(theirs)}.{other}"
                )

    def _matched(self, theirs: list[Label]) -> Comparison:
        scale, own = self.scale, self.scale.own()
        if theirs == scale.labels:
            spelled = {_spelling(label): place for label, place in own.places.items()}
            found = {label: spelled[_spelling(label)] for label in self.counts.labels if _spelling(label) in spelled}
            return replace(own, places=found | own.places)
        # On 0 to 5, the zero often means "not rated", and halving the scale would call three stars positive.
        is_plain = _is_balanced(theirs) and theirs != ratings_between(0, 5)
        if is_plain and (comparison := self._aligned([[label] for label in theirs], theirs)):
            return comparison
        divides = ", and neither scale divides the other" if numbers_in(theirs) and scale.values else ""
        raise IncomparableScales(
            f"The labels of {self.where}, {span(theirs)}, cannot be matched with the model's classes{divides}. "
            + self._ask_for_map(theirs)
        )

    def _aligned(self, groups: list[list[Label]], names: list[Label]) -> Comparison | None:
        """Lays groups that go from worst to best on the model's scale. The finer is folded, if it divides evenly."""
        scale, own = self.scale, self.scale.own()
        if scale.groups and len(groups) == len(scale.labels) and _is_balanced(scale.labels):
            twins = zip(groups, own.truth(scale.labels).tolist(), strict=True)
            return replace(own, places={label: at for group, at in twins for label in group if at != DROPPED})
        firsts = [group[0] for group in scale.groups] or scale.labels
        # Words that we do not know are in the order that --label-map gave them.
        ordered = _is_balanced(firsts) or (scale.groups and not all(map(rank, firsts)))
        coarse, fine = sorted([len(groups), len(own.classes)])
        if not ordered or coarse < 2 or fine % coarse:
            return None
        places = {label: at * coarse // len(groups) for at, group in enumerate(groups) for label in group}
        classes = own.classes if len(own.classes) == coarse else names
        fold = f"{'labels' if len(groups) == fine else 'predictions'} folded from {fine} to {coarse} classes"
        return Comparison(places, classes, fold if fine > coarse else None, step_of(classes))

    def _ask_for_map(self, theirs: Sequence[Label] = ()) -> str:
        classes = self.scale.classes
        example = _STARS_GROUPED.get((len(theirs), len(classes)))
        if 1 < len(theirs) < len(classes):
            example = _STARS_GROUPED.get((len(classes), len(theirs))) if classes[-1] == 5 else None
            such = f", such as {example}" if example else ""
            return f"Train with a --label-map that makes {len(theirs)} classes{such}."
        such = f", as in {self.map_option} {example}" if example and theirs[-1] == 5 else ""
        return f"Give {self.map_option} a group of labels for each of the model's classes ({span(classes)}){such}."
