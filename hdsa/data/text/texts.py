"""Reviews as flat integer arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hdsa.config import DataSettings
from hdsa.data.text.limits import Limits, traced

UNKNOWN = 1  # 0 is padding


def offsets(lengths: np.ndarray) -> np.ndarray:
    """Where each run starts, if runs of these lengths lie end to end."""
    return np.cumsum(lengths) - lengths


def ranges(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """`range(start, start + length)` for each pair, joined."""
    return np.repeat(starts - offsets(lengths), lengths) + np.arange(lengths.sum())


@dataclass(frozen=True)
class Texts:
    tokens: np.ndarray  # [tokens] word ids
    sentence_lengths: np.ndarray  # [sentences] tokens in each, never 0
    review_lengths: np.ndarray  # [reviews] sentences in each
    values: np.ndarray | None = None  # [tokens] libsvm values

    def __len__(self) -> int:
        return len(self.review_lengths)

    @cached_property
    def _first_sentence(self) -> np.ndarray:
        return offsets(self.review_lengths)

    @cached_property
    def _token_borders(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.sentence_lengths))[np.append(0, np.cumsum(self.review_lengths))]

    @cached_property
    def token_counts(self) -> np.ndarray:
        return np.diff(self._token_borders)

    def take(self, rows: np.ndarray) -> Texts:
        sentences = ranges(self._first_sentence[rows], self.review_lengths[rows])
        tokens = ranges(self._token_borders[rows], self.token_counts[rows])
        values = None if self.values is None else self.values[tokens]
        return Texts(self.tokens[tokens], self.sentence_lengths[sentences], self.review_lengths[rows], values)

    @staticmethod
    def join(parts: Sequence[Texts]) -> Texts:
        return Texts(
            np.concatenate([part.tokens for part in parts]),
            np.concatenate([part.sentence_lengths for part in parts]),
            np.concatenate([part.review_lengths for part in parts]),
            None if parts[0].values is None else np.concatenate([part.values for part in parts]),
        )


def cut(texts: Texts, settings: DataSettings) -> tuple[Texts, np.ndarray]:
    """Applies the limits. Also returns, for each token kept, its place in `texts.tokens`."""
    limit = traced(Limits.of(settings, sparse=texts.values is not None))
    kept = limit(
        texts.tokens != UNKNOWN, texts.sentence_lengths.astype(np.int64), texts.review_lengths.astype(np.int64)
    )
    places, lengths, counts = (each.numpy() for each in kept)
    return Texts(texts.tokens[places], lengths, counts, None if texts.values is None else texts.values[places]), places
