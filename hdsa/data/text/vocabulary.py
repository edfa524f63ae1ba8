"""Words to ids."""

from collections.abc import Sequence
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hdsa.config import DataSettings
from hdsa.data.review import SEPARATOR, Review
from hdsa.data.text.spans import spans_of
from hdsa.data.text.texts import UNKNOWN, Texts, cut
from hdsa.data.text.tokenizer import tokenised

# Rows 0 and 1. No token holds a space, so no real word can take either.
RESERVED = ["<padding >", "<unknown word>"]
SENTENCE_END = -1


def words_of(text: str, sparse: bool) -> list[str]:
    if sparse:
        return [pair.partition(":")[0] for pair in text.split()]
    return text.replace(SEPARATOR, " ").split()


class Indexed(NamedTuple):
    """Reviews as ids. Each count has a row for each review."""

    texts: Texts  # within the limits
    tokens: np.ndarray  # before the limits
    unknown: np.ndarray
    cut: np.ndarray


class Alignment(NamedTuple):
    """Ties the tokens of `Indexed.texts` to the words of the reviews, which lie end to end here."""

    words: list[str]
    spans: list[tuple[int, int]]  # of each word, in its review's text
    word_of_token: np.ndarray


class Vocabulary:
    def __init__(self, words: list[str], sparse: bool = False) -> None:
        """`words` starts with RESERVED. With `sparse`, they are libsvm feature numbers."""
        self.words, self.sparse = words, sparse
        self.ids = {word: index for index, word in enumerate(words)} | {SEPARATOR: SENTENCE_END}

    def __len__(self) -> int:
        return len(self.words)

    def read(self, reviews: Sequence[Review], settings: DataSettings) -> Indexed:
        whole = self.index(tokenised(reviews))
        texts, places = cut(whole, settings)
        owners = np.repeat(np.arange(len(whole)), whole.token_counts)
        left_out = np.bincount(places, minlength=len(owners)) == 0
        counts = (np.bincount(owners[mask], minlength=len(whole)) for mask in (whole.tokens == UNKNOWN, left_out))
        return Indexed(texts, whole.token_counts, *counts)

    def align(self, reviews: Sequence[Review], settings: DataSettings) -> Alignment:
        tokens = tokenised(reviews)
        words = [words_of(text, sparse=False) for text in tokens]
        spans = [spans_of(review.text, own, review.form == "raw") for review, own in zip(reviews, words, strict=True)]
        places = self.word_places(tokens)[cut(self.index(tokens), settings)[1]]
        return Alignment(list(chain(*words)), list(chain(*spans)), places)

    def index(self, texts: Sequence[str]) -> Texts:
        """Tokenised texts -> ids, uncut. Unknown words keep their places; empty sentences vanish."""
        tokens: list[str] = []
        ends = []
        for text in texts:
            tokens += words_of(text, True) if self.sparse else text.replace(SEPARATOR, f" {SEPARATOR} ").split()
            tokens.append(SEPARATOR)
            ends.append(len(tokens))
        ids = np.fromiter(map(self.ids.get, tokens, repeat(UNKNOWN)), np.int32, len(tokens))
        breaks = np.flatnonzero(ids == SENTENCE_END)
        lengths = np.diff(breaks, prepend=-1) - 1
        review_lengths = np.diff(np.searchsorted(breaks[lengths > 0], ends), prepend=0)
        values = None
        if self.sparse:
            values = np.array([pair.partition(":")[2] for text in texts for pair in text.split()], np.float32)
        return Texts(ids[ids != SENTENCE_END], lengths[lengths > 0], review_lengths, values)

    def word_places(self, texts: Sequence[str]) -> np.ndarray:
        """For each id that `index` gives, which of these texts' words it comes from."""
        return np.arange(sum(len(words_of(text, self.sparse)) for text in texts))

    def save(self, folder: Path) -> None:
        (folder / "vocabulary.txt").write_bytes("".join(f"{word}\n" for word in self.words).encode())

    @classmethod
    def load(cls, folder: Path, sparse: bool) -> Vocabulary:
        return cls((folder / "vocabulary.txt").read_text(encoding="utf-8-sig").split("\n")[:-1], sparse)
