"""Packs sentences and reviews end to end into lanes, and rounds the sizes up to a short ladder of shapes."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hdsa.data.batches.batch import Batch, Layout
from hdsa.data.schema import NO_LABEL, Examples
from hdsa.data.text.texts import Texts, offsets, ranges

RUNG = 1.25


class Steps(NamedTuple):
    """The length of a lane at each level."""

    words: int
    sentences: int

    @classmethod
    def to_hold(cls, texts: Sequence[Texts]) -> Steps:
        words = max(int(part.sentence_lengths.max(initial=1)) for part in texts)
        return cls(words, max(int(part.review_lengths.max(initial=1)) for part in texts))


class Shape(NamedTuple):
    """XLA compiles once for each."""

    rows: int
    word_lanes: int
    sentences: int
    sentence_lanes: int
    reviews: int

    @classmethod
    def to_hold(cls, needs: Sequence[Shape]) -> Shape:
        """A first rung for batches like these. Word lanes cost the most, so they get the least slack."""
        most = np.max(needs, 0)
        sizes = most * [1.08, 1.02, 1.22, 1.15, 1.15]
        # A transformer pays by the row, and its batches hardly differ in rows.
        sizes[0] = min(sizes[0], 2 * most[0] - np.median(needs, 0)[0])
        return cls(*np.ceil(sizes).astype(int).tolist())

    def rung_for(self, needs: Sequence[Shape]) -> Shape:
        """The lowest rung that holds them all. Every size grows together, so the ladder stays short."""
        shape = self
        while any(need > size for each in needs for need, size in zip(each, shape, strict=True)):
            shape = Shape(*(int(size * RUNG) + 1 for size in shape))
        return shape


def fill_lanes(lengths: np.ndarray, steps: int) -> np.ndarray:
    """Where each sequence starts, as lane * steps + step. Each lane takes the longest that still fits, repeatedly."""
    order = np.argsort(lengths, kind="stable")
    waiting, sizes = order.tolist(), lengths[order].tolist()
    places, lane_end, free = [0] * len(sizes), steps, steps
    while sizes:
        if fits := bisect_right(sizes, free):
            places[waiting.pop(fits - 1)] = lane_end - free
            free -= sizes.pop(fits - 1)
        else:
            lane_end, free = lane_end + steps, steps
    return np.array(places, np.int64)


class _Level:
    def __init__(self, lengths: np.ndarray, steps: int) -> None:
        self.lengths, self.steps, self.places = lengths, steps, fill_lanes(lengths, steps)
        self.lanes = max(-(-int((self.places + lengths).max(initial=0)) // steps), 1)

    def layout(self, positions: np.ndarray, owners: np.ndarray, lanes: int) -> Layout:
        lane, step = np.divmod(ranges(self.places, self.lengths), self.steps)
        cells = step * lanes + lane

        def grid(values: np.ndarray, padding: int | bool, dtype: type) -> np.ndarray:
            flat: np.ndarray = np.full(self.steps * lanes, padding, dtype)
            flat[cells] = values
            return flat.reshape(self.steps, lanes)

        segments = np.repeat(np.arange(len(self.lengths)), self.lengths)
        starts = np.arange(len(segments)) == offsets(self.lengths)[segments]
        return Layout(
            grid(positions, 0, np.int32), grid(starts, True, bool), grid(segments, len(owners), np.int32), owners
        )


def _padded(values: np.ndarray, size: int, padding: int = 0) -> np.ndarray:
    padded = np.full((size, *values.shape[1:]), padding, values.dtype)
    padded[: len(values)] = values
    return padded


class Packing:
    """Some examples placed in lanes, ready to become a batch of any shape that holds `need`."""

    def __init__(self, examples: Examples, steps: Steps) -> None:
        self.examples, texts = examples, examples.texts
        self.words, self.sentences = (
            _Level(texts.sentence_lengths, steps.words),
            _Level(texts.review_lengths, steps.sentences),
        )
        if texts.values is None:
            # Each distinct word is projected once, which also sums its gradients.
            self.ids, self.positions = np.unique(texts.tokens, return_inverse=True)
            self.values = np.ones(len(self.ids), np.float32)
        else:
            self.ids, self.positions, self.values = texts.tokens, np.arange(len(texts.tokens)), texts.values
        sizes = len(self.ids), self.words.lanes, len(texts.sentence_lengths), self.sentences.lanes, len(examples)
        self.need = Shape(*(max(size, 1) for size in sizes))

    def batch(self, shape: Shape, weight: np.ndarray) -> Batch:
        review_lengths = self.examples.texts.review_lengths
        owners = np.repeat(np.arange(len(review_lengths), dtype=np.int32), review_lengths)
        columns = self.examples.columns()
        return Batch(
            word_ids=_padded(self.ids, shape.rows),
            word_values=_padded(self.values, shape.rows),
            words=self.words.layout(self.positions, _padded(owners, shape.sentences), shape.word_lanes),
            sentences=self.sentences.layout(
                np.arange(len(owners)), np.arange(shape.reviews, dtype=np.int32), shape.sentence_lanes
            ),
            label=_padded(columns.pop("label"), shape.reviews, NO_LABEL),
            weight=_padded(weight.astype(np.float32), shape.reviews),
            **{name: _padded(column, shape.reviews) for name, column in columns.items()},
        )
