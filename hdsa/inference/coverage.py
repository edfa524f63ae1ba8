"""How much of the reviews a model read: what was cut off, and what it did not know."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

log = logging.getLogger(__name__)

COUNTS = ("tokens", "unknown_tokens", "cut_tokens")  # what is counted of each review
# Ordinary text has a few unknown words in a hundred. This many suggest another language or the wrong column.
ALARMING_UNKNOWN_SHARE = 0.25


@dataclass
class Coverage:
    reviews: int = 0
    tokens: int = 0
    unknown_tokens: int = 0
    cut_tokens: int = 0
    cut_reviews: int = 0
    unread_reviews: int = 0  # empty, or of unknown words only

    def add(self, counts: Mapping[str, np.ndarray]) -> None:
        tokens, unknown, cut = (counts[name] for name in COUNTS)
        self.reviews += len(tokens)
        self.tokens += int(tokens.sum())
        self.unknown_tokens += int(unknown.sum())
        self.cut_tokens += int(cut.sum())
        self.cut_reviews += int((cut > 0).sum())
        self.unread_reviews += int((unknown == tokens).sum())

    def report(self) -> None:
        """Logs what was lost. A warning, which Python shows by default, means that some answers are affected."""
        notes = {
            f"{self.unknown_tokens:,} of {self.tokens:,} tokens are unknown to the model.": self.unknown_tokens,
            f"{self.cut_reviews:,} of {self.reviews:,} reviews were too long for it: "
            f"{self.cut_tokens:,} tokens were cut.": self.cut_reviews,
            f"{self.unread_reviews:,} of {self.reviews:,} reviews have no word that the model knows.": (
                self.unread_reviews
            ),
        }
        affected = self.cut_reviews or self.unread_reviews or self.unknown_tokens > ALARMING_UNKNOWN_SHARE * self.tokens
        if any(notes.values()):
            log.log(logging.WARNING if affected else logging.INFO, " ".join(filter(notes.get, notes)))
