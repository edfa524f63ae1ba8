"""Scores a few reviews at a time nearly as fast as many, for a server."""

from collections.abc import Iterator

import numpy as np

from hdsa.data.batches.packing import Packing, Shape, Steps
from hdsa.data.schema import Examples
from hdsa.inference.predictor import Predictor
from hdsa.scoring.scorer import Scored, Scorer

WORD_LANES = (8, 16, 32, 48)
LONGEST_LANE = 64


def _within(sizes: tuple[int, ...], limits: tuple[int, ...]) -> bool:
    return all(size <= limit for size, limit in zip(sizes, limits, strict=True))


class SmallBatchScorer(Scorer):
    """Packs into a few fixed shapes, all compiled at the start: no request waits for XLA, and memory stays level."""

    def __init__(self, predictor: Predictor) -> None:
        settings, bulk = predictor.settings, predictor.scorer
        super().__init__(bulk.model, bulk.peers, bulk.features, bulk.threads, not predictor.plugins, bulk.dtype)
        self.steps = Steps(min(settings.max_sen_len, LONGEST_LANE), min(settings.max_doc_len, LONGEST_LANE))
        self.shapes = [Shape(n * self.steps.words, n, 5 * n, n // 8 + 1, n) for n in WORD_LANES]
        packing = Packing(predictor.index([predictor.example]).examples, self.steps)
        for shape in self.shapes:
            self._packed(packing.batch(shape, np.ones(1)))

    def _frame(self, examples: Examples) -> None:
        """No shape is compiled later."""

    def _uncompiled(self, examples: Examples) -> Iterator[Scored]:
        return self._fitted(examples, np.arange(len(examples)))

    def _fitted(self, examples: Examples, rows: np.ndarray) -> Iterator[Scored]:
        """In the smallest shape that holds these rows, or else in halves."""
        part = examples.take(rows)
        packing = Packing(part, self.steps) if _within(Steps.to_hold([part.texts]), self.steps) else None
        if packing and (fitting := [shape for shape in self.shapes if _within(packing.need, shape)]):
            yield self._score(examples, rows, packing.batch(fitting[0], np.ones(len(rows))))
        elif len(rows) == 1:
            yield self._score(examples, rows)
        else:
            for half in np.array_split(rows, 2):
                yield from self._fitted(examples, half)
