"""One scale for a run, from the labels of its sources."""

from collections.abc import Sequence

from hdsa.data.corpus.comparisons import as_map, for_target, span
from hdsa.data.corpus.ratings import (
    DROPPED,
    Comparison,
    IncomparableScales,
    Scale,
    natural_classes,
    numbers_in,
    parse_label_map,
    sorted_labels,
)
from hdsa.data.corpus.splits import Corpus
from hdsa.data.review import Label
from hdsa.errors import HdsaError


def reconcile(corpora: Sequence[Corpus], label_map: str | None) -> tuple[Scale, list[Comparison]]:
    """The coarsest of the sources' scales that all of them fold onto, and how each does."""
    labels = [_scale_labels(corpus, label_map) for corpus in corpora]
    refusals = []
    for candidate in sorted(labels, key=len):
        try:
            scale = Scale.of(candidate, label_map)
            comparisons = [_onto(scale, corpus, own) for corpus, own in zip(corpora, labels, strict=True)]
        except IncomparableScales as refusal:
            refusals.append(refusal)
            continue
        _require_two_classes(corpora, comparisons)
        return scale, comparisons
    if all(own == labels[0] for own in labels):
        raise refusals[0]
    each = "; ".join(f"{corpus.name} has {span(own)}" for corpus, own in zip(corpora, labels, strict=True))
    raise HdsaError(
        f"The sources are on scales that cannot be matched: {each}. Group the finer scale into the classes of the "
        "coarser, as --label-map 1-2,4-5 does for five stars and two classes, or rewrite the labels of one source."
    )


def _scale_labels(corpus: Corpus, label_map: str | None) -> list[Label]:
    """The scale of a source's training file. A label that is off it is an error, unless --label-map settles it."""
    training, counts = corpus.training_counts(), corpus.counts()
    named = {label for group in parse_label_map(label_map) for label in group} if label_map else set()
    strays = set(training.strays()) - named
    labels = natural_classes(label for label in training.labels if label not in strays)
    outsiders = [label for label in counts.labels if label not in labels]
    if outsiders and not label_map and len(training.labels) > 1:
        label = outsiders[0]
        every = [*labels, *sorted_labels(strays)]
        ordered = sorted_labels(every) if numbers_in(every) else every
        keep = f" To keep it as a class, give --label-map {as_map(ordered)}." if label in strays else ""
        raise HdsaError(
            f"{counts.place(label)}: the label {label!r} is off the training labels' scale, {span(labels)}. "
            f"Correct it, or leave such reviews out with --label-map {as_map(labels)}.{keep}"
        )
    return labels


def _onto(scale: Scale, corpus: Corpus, labels: list[Label]) -> Comparison:
    if labels == scale.labels:
        return scale.own()
    comparison = for_target(scale, corpus.counts().only(labels), corpus.name)
    if comparison.classes != scale.classes:
        raise IncomparableScales(f"{corpus.name} has fewer classes than the model.")
    return comparison


def _require_two_classes(corpora: Sequence[Corpus], comparisons: Sequence[Comparison]) -> None:
    label_of_class: dict[int, Label] = {}
    for corpus, comparison in zip(corpora, comparisons, strict=True):
        labels = corpus.splits["train"].survey.labels
        kept = {place: label for place, label in zip(comparison.truth(labels), labels, strict=True) if place != DROPPED}
        if not kept:
            raise HdsaError(f"--label-map drops every training review of {corpus.name}. Keep more labels.")
        label_of_class |= kept
    if len(label_of_class) < 2:
        label = next(iter(label_of_class.values()))
        raise HdsaError(
            f"Every training review is of one class, that of the label {label!r}. "
            "Give reviews of two or more, and check --label-column and --label-map."
        )
