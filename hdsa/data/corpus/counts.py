"""How often each label occurs, where it first does, and which labels do not belong."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hdsa.data.corpus.ratings import numbers_in, rank, sorted_labels
from hdsa.data.review import Label, Review

HIDDEN = -1  # what public test files hold in place of every label
# The ends of the scales that a single rating at one end does not call into doubt.
_STAR_SCALES = {(1, 5), (0, 4), (0.5, 5), (1, 10)}
_LONGEST_SHORT_SCALE = 12


@dataclass
class LabelCounts:
    counts: Counter[Label] = field(default_factory=Counter)
    first: dict[Label, tuple[Path | None, int | None]] = field(default_factory=dict)  # file and line
    unrated: int = 0

    @classmethod
    def of(cls, reviews: Iterable[Review]) -> LabelCounts:
        counts = cls()
        for review in reviews:
            counts.add(review)
        return counts

    @classmethod
    def join(cls, parts: Iterable[LabelCounts]) -> LabelCounts:
        whole = cls()
        for part in parts:
            whole = cls(whole.counts + part.counts, part.first | whole.first, whole.unrated + part.unrated)
        return whole

    def add(self, review: Review) -> None:
        if review.label is None:
            self.unrated += 1
            return
        if review.label not in self.first:
            self.first[review.label] = review.file, review.line
        self.counts[review.label] += 1

    @property
    def labels(self) -> list[Label]:
        return sorted_labels(self.counts)

    def place(self, label: Label) -> str:
        """Where a label first occurs, as the start of a message."""
        file, line = self.first[label]
        return f"{file}, line {line}" if file else "A review"

    def only(self, labels: Collection[Label]) -> LabelCounts:
        return replace(self, counts=Counter({label: n for label, n in self.counts.items() if label in labels}))

    def strays(self) -> list[Label]:
        """The few labels that would, by themselves, change the scale of the rest."""
        rest = dict(self.counts)
        while found := _stray_group(rest):
            rest = {label: count for label, count in rest.items() if label not in found}
        return [label for label in self.labels if label not in rest]

    def __str__(self) -> str:
        each = "; ".join(f"{label}: {self.counts[label]:,}" for label in self.labels)
        return each + (f"; {self.unrated:,} with no rating" if self.unrated else "")


def _stray_group(counts: Mapping[Label, int]) -> list[Label]:
    total = sum(counts.values())

    def share_at_most(labels: Iterable[Label], share: float) -> bool:
        return sum(counts[label] for label in labels) <= max(1, share * total)

    def are_rare(labels: Iterable[Label], share: float = 0.002) -> bool:
        """In a small file, or on a long scale, any label may occur once."""
        return len(counts) <= min(total // 6, _LONGEST_SHORT_SCALE) and share_at_most(labels, share)

    if len(counts) < 3:
        return []
    if not (numbers := numbers_in(counts)):
        return [word for word in counts if rank(word) is None and are_rare([word])][:1]
    if (halves := [number for number in numbers if number % 1]) and total >= 10 and share_at_most(halves, 0.002):
        return list(halves)
    if numbers[0] < 0 < numbers[1]:
        return [numbers[0]]  # such as -1 for "no rating"
    usual = (min(1, numbers[0]), numbers[-1]) in _STAR_SCALES
    tops = [(numbers[cut:], numbers[:cut]) for cut in range(2, len(numbers))]
    bottoms = [(numbers[:cut], numbers[cut:]) for cut in range(1, len(numbers) - 1) if numbers[cut - 1] <= 0]
    for end, rest in tops + bottoms:
        gap = max(end[0] - rest[-1], rest[0] - end[-1])
        far_off = gap > max(1, rest[-1] - rest[0]) and (len(rest) > 2 or not usual)
        beyond_stars = (rest[0], rest[-1]) in _STAR_SCALES and are_rare(end, 0.02)
        if beyond_stars or (far_off and share_at_most(end, 0.1)) or (are_rare(end) and (gap > 1 or not usual)):
            return list(end)
    return []
