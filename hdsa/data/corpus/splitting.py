"""Seeded splits in which a repeated text never lands on both sides."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from hdsa.data.review import Review

SPLITS = ("train", "dev", "test")
MOST_SHARE_OF_ONE_TEXT = 0.02  # of a held-out split


def fingerprint(text: str, seed: int = 0) -> int:
    """The same for texts that differ only in case or spacing."""
    letters = "".join(text.lower().split())
    return int.from_bytes(hashlib.blake2b(f"{seed} {letters}".encode(), digest_size=8).digest())


def assign_splits(reviews: Iterable[Review], shares: Sequence[float], seed: int) -> np.ndarray:
    """For each review, its place in `shares`. Unrated reviews, and a text so common that it would swamp a small
    split, go to the first place that has a share."""
    marks = ((fingerprint(review.text, seed), review.label is not None) for review in reviews)
    marked = np.fromiter(marks, np.dtype([("text", np.uint64), ("rated", bool)]))
    _, text_of_review, copies = np.unique(marked["text"][marked["rated"]], return_inverse=True, return_counts=True)
    used = [place for place, share in enumerate(shares) if share > 1e-9]
    smallest = min(shares[place] for place in used) * len(text_of_review)
    dealt = copies <= max(2 * np.median(copies), MOST_SHARE_OF_ONE_TEXT * smallest)
    borders = _borders([shares[place] for place in used], int(dealt.sum()))
    place_of_text = np.where(dealt, np.searchsorted(borders, np.cumsum(dealt) - 1, side="right"), 0)
    places = np.full(len(marked), used[0], np.int8)
    places[marked["rated"]] = np.take(used, place_of_text)[text_of_review]
    return places


def _borders(shares: Sequence[float], texts: int) -> list[int]:
    """Where each part ends and the next starts. Even in a tiny file, each part gets a text if there are enough."""
    ends = [*np.round(np.cumsum(shares)[:-1] * texts).astype(int).tolist(), texts]
    for part in reversed(range(len(shares) - 1)):
        ends[part] = max(min(ends[part], ends[part + 1] - 1), part + 1)
    return ends[:-1]
