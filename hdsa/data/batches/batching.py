"""Training batches. Batch n is a pure function of the seed and n, so a resumed run needs no iterator."""

from dataclasses import replace
from functools import lru_cache

import numpy as np

from hdsa.config import Settings
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.packing import Packing, Shape, Steps
from hdsa.data.schema import SOURCE, TARGET, Examples
from hdsa.data.text.texts import UNKNOWN

POOLED_BATCHES = 64
SAMPLED_BATCHES = 24


def deal(rows: np.ndarray, sizes: np.ndarray, count: int) -> list[np.ndarray]:
    """Deals `rows` into `count` hands that differ by at most one row, and little in total size."""
    order = np.argsort(-sizes[rows], kind="stable")
    hand_of, totals = np.empty(len(rows), int), np.zeros(count)
    for start in range(0, len(rows), count):
        places = order[start : start + count]
        hand_of[places] = hands = np.argsort(totals, kind="stable")[: len(places)]
        totals[hands] += sizes[rows[places]]
    return [rows[hand_of == hand] for hand in range(count)]


class Epochs:
    """Endless passes over one domain. Each is fully shuffled, then evened out so that batches share one shape."""

    def __init__(self, examples: Examples, rows: np.ndarray, batch_size: int, seed: tuple[int, int]) -> None:
        self.examples, self.rows, self.seed = examples, rows, seed
        self.steps = -(-len(rows) // batch_size)
        self._epoch = lru_cache(2)(self._shuffled)

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        rng = np.random.default_rng([*self.seed, epoch])
        drawn, batches = np.array_split(rng.permutation(self.rows), self.steps), []
        for pool in np.array_split(np.arange(self.steps), -(-self.steps // POOLED_BATCHES)):
            rows = np.concatenate([drawn[batch] for batch in pool])
            batches += deal(rows, self.examples.texts.token_counts, len(pool))
        return [batches[batch] for batch in rng.permutation(self.steps)]

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, place = divmod(step, self.steps)
        return self._epoch(epoch)[place]


class Batches:
    def __init__(
        self,
        source: Examples,
        rows: np.ndarray,
        target: Examples | None,
        settings: Settings,
        target_word_dropout: float = 0.0,
    ) -> None:
        self.settings = settings
        self.word_dropout = np.maximum(settings.word_dropout, [0, target_word_dropout])  # by domain
        size = max(settings.batch_size // 2, 1) if target else settings.batch_size
        self.domains = [Epochs(source, rows, size, (settings.seed, SOURCE))]
        if target:
            self.domains.append(Epochs(target, np.arange(len(target)), size, (settings.seed, TARGET)))
        self.steps_per_epoch = self.domains[0].steps
        self.steps = Steps.to_hold([domain.examples.texts for domain in self.domains])
        sample = np.linspace(0, 2 * self.steps_per_epoch, SAMPLED_BATCHES, endpoint=False, dtype=int)
        self.shape = Shape.to_hold([packing.need for step in sample for packing in self._packings(int(step))])

    def examples(self, step: int) -> Examples:
        return Examples.join([domain.examples.take(domain[step]) for domain in self.domains])

    def _packings(self, step: int) -> list[Packing]:
        examples = self.examples(step)
        texts, rng = examples.texts, np.random.default_rng([self.settings.seed, 2, step])
        rates = np.repeat(self.word_dropout[examples.domain], texts.token_counts)
        tokens = np.where(rng.random(len(rates)) < rates, UNKNOWN, texts.tokens)
        examples = replace(examples, texts=replace(texts, tokens=tokens))
        shards: list[list[int]] = [[] for _ in range(self.settings.shards)]
        totals, sizes = [0] * len(shards), (texts.token_counts + 1).tolist()
        for row in np.lexsort([-texts.token_counts, examples.domain]).tolist():
            lightest = totals.index(min(totals))
            shards[lightest].append(row)
            totals[lightest] += sizes[row]
        return [Packing(examples.take(np.array(rows, int)), self.steps) for rows in shards]

    def __getitem__(self, step: int) -> list[Batch]:
        """The batch's shards, all of one shape."""
        packings = self._packings(step)
        shape = self.shape.rung_for([packing.need for packing in packings])
        per_domain = np.bincount(np.concatenate([packing.examples.domain for packing in packings]))
        return [packing.batch(shape, 1 / per_domain[packing.examples.domain]) for packing in packings]
