"""Seeded splits in which a repeated text never lands on both sides."""

import hashlib
from collections.abc import Iterable, Sequence

import numpy as np

from hdsa.data.review import Review

SPLITS = ("train", "dev", "test")


def assign_splits(reviews: Iterable[Review], shares: Sequence[float], seed: int) -> np.ndarray:
    """For each review, its place in `shares`. Texts that differ only in case or spacing count as repeated."""

    def fingerprint(review: Review) -> int:
        text = "".join(review.text.lower().split())
        return int.from_bytes(hashlib.blake2b(f"{seed} {text}".encode(), digest_size=8).digest())

    _, text_of_review = np.unique(np.fromiter(map(fingerprint, reviews), np.uint64), return_inverse=True)
    borders = np.round(np.cumsum(shares)[:-1] * (text_of_review.max() + 1))
    return np.searchsorted(borders, text_of_review, side="right").astype(np.int8)
