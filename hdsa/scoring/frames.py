"""Cuts reviews into batches of bounded size, whatever their order and lengths."""

from bisect import bisect_left
from collections.abc import Iterator
from math import ceil
from typing import NamedTuple

import numpy as np

from hdsa.data.batches.batch import Batch
from hdsa.data.batches.packing import Packing, Shape, Steps
from hdsa.data.schema import Examples
from hdsa.data.text.texts import Texts


def longest_sentences(texts: Texts) -> np.ndarray:
    """[reviews] the tokens in each one's longest sentence."""
    longest = np.zeros(len(texts), int)
    np.maximum.at(longest, np.repeat(np.arange(len(texts)), texts.review_lengths), texts.sentence_lengths)
    return longest


def lane_groups(texts: Texts, tokens: int) -> Iterator[np.ndarray]:
    """Runs of rows that fill at most `tokens` cells at either level, with one sequence a lane. Or a single row."""
    start = sentences = widest = deepest = 0
    for row, (count, width) in enumerate(zip(texts.review_lengths, longest_sentences(texts), strict=True)):
        sentences, widest, deepest = sentences + count, max(widest, width), max(deepest, count, 1)
        if row > start and max(sentences * widest, (row + 1 - start) * deepest) > tokens:
            yield np.arange(start, row)
            start, sentences, widest, deepest = row, count, width, max(count, 1)
    if len(texts):
        yield np.arange(start, len(texts))


def _sizes(texts: Texts) -> np.ndarray:
    """[3, reviews] what each review takes: tokens, sentences, and one place as a review."""
    return np.stack([texts.token_counts, texts.review_lengths, np.ones(len(texts), int)])


def _per_batch(texts: Texts, tokens: int) -> np.ndarray:
    """The sentences and the reviews that come with `tokens` tokens, on average."""
    totals = _sizes(texts).sum(1)
    return np.minimum(totals[1:] / max(totals[0], 1), 1) * tokens


class Frame(NamedTuple):
    """One shape of packed batch, which XLA compiles once. Batches are cut to fit it, and it never grows."""

    steps: Steps
    shape: Shape

    @classmethod
    def around(cls, sample: Examples, steps: Steps, tokens: int) -> Frame:
        """For batches of about `tokens` tokens of reviews like these."""
        lanes = ceil(tokens / steps.words)
        # Tokens cost the most and are to fill up first, so sentences and reviews get slack.
        sentences, reviews = (_per_batch(sample.texts, tokens) * [1.1, 1.3] + 8).astype(int).tolist()
        stretches = np.array_split(sample.texts.tokens, max(len(sample.texts.tokens) // tokens, 1))
        distinct = max(len(np.unique(each[:tokens])) for each in stretches[:: len(stretches) // 16 + 1])
        rows = ceil(1.08 * distinct) if sample.texts.values is None else lanes * steps.words
        return cls(steps, Shape(rows, lanes, sentences, ceil(1.05 * sentences / steps.sentences) + 1, reviews))

    @property
    def tokens(self) -> int:
        return self.steps.words * self.shape.word_lanes

    def suits(self, texts: Texts) -> bool:
        """Whether its lanes are long enough for these reviews, and they would leave little of it empty."""
        sentences, reviews = _per_batch(texts, self.tokens)
        return (
            all(need <= steps for need, steps in zip(Steps.to_hold([texts]), self.steps, strict=True))
            and self.shape.sentences / 2 - 8 <= sentences <= 1.3 * self.shape.sentences
            and reviews <= 1.3 * self.shape.reviews
        )

    def batches(self, examples: Examples) -> Iterator[tuple[np.ndarray, Batch | None]]:
        """Runs of rows, each with its batch. A review that overflows the frame by itself comes without one."""
        totals = np.pad(np.cumsum(_sizes(examples.texts), 1), [[0, 0], [1, 0]])
        room = [int(0.98 * self.tokens), self.shape.sentences, self.shape.reviews]  # lanes seldom fill to the last cell
        start = 0
        while start < len(examples):
            end = min(row.searchsorted(row[start] + most, "right") - 1 for row, most in zip(totals, room, strict=True))
            rows, batch = self._fitted(examples, np.arange(start, max(end, start + 1)))
            yield rows, batch
            start += len(rows)

    def _packed(self, examples: Examples, rows: np.ndarray) -> Packing | None:
        packing = Packing(examples.take(rows), self.steps)
        return packing if all(need <= size for need, size in zip(packing.need, self.shape, strict=True)) else None

    def _fitted(self, examples: Examples, rows: np.ndarray) -> tuple[np.ndarray, Batch | None]:
        """As many of the first rows as fit."""
        if not (packing := self._packed(examples, rows)):
            fitting = bisect_left(range(1, len(rows)), True, key=lambda n: not self._packed(examples, rows[:n]))
            rows = rows[: max(fitting, 1)]
            packing = self._packed(examples, rows)
        return rows, packing.batch(self.shape, np.ones(len(rows))) if packing else None
