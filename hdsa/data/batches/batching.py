"""Training batches. Batch n is a pure function of the seed and n, so a resumed run needs no iterator."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from hdsa.config import Settings
from hdsa.data.batches.batch import Batch
from hdsa.data.batches.packing import Packing, Shape, Steps
from hdsa.data.schema import Examples, Schema
from hdsa.data.text.texts import UNKNOWN, offsets

POOLED_BATCHES = 64
SAMPLED_BATCHES = 24


@dataclass(frozen=True)
class Draw:
    """Some reviews, of which each batch takes `size`."""

    examples: Examples
    size: int
    soft: np.ndarray | None = None  # [reviews, classes] what `batch.soft` holds for them
    word_dropout: float | None = None  # in place of --word-dropout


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
    """Endless passes over one draw. Each is fully shuffled, then evened out so that batches share one shape."""

    def __init__(self, draw: Draw, seed: int, place: int, stage: int) -> None:
        self.sizes, self.steps = draw.examples.texts.token_counts, -(-len(draw.examples) // draw.size)
        self._epoch = lru_cache(2)(lambda epoch: self._shuffled(np.random.default_rng([seed, place, epoch, stage])))

    def _shuffled(self, rng: np.random.Generator) -> list[np.ndarray]:
        drawn, batches = np.array_split(rng.permutation(len(self.sizes)), self.steps), []
        for pool in np.array_split(np.arange(self.steps), -(-self.steps // POOLED_BATCHES)):
            batches += deal(np.concatenate([drawn[batch] for batch in pool]), self.sizes, len(pool))
        return [batches[batch] for batch in rng.permutation(self.steps)]

    def __getitem__(self, step: int) -> np.ndarray:
        epoch, place = divmod(step, self.steps)
        return self._epoch(epoch)[place]


class Batches:
    """One stage's batches, counted from its start. An epoch is one pass over the first draw."""

    def __init__(self, draws: Sequence[Draw], schema: Schema, settings: Settings, shards: int, stage: int = 0) -> None:
        self.draws, self.settings, self.shards, self.stage = draws, settings, shards, stage
        self.domains = schema.target + 1
        self.rows = [Epochs(draw, settings.seed, place, stage) for place, draw in enumerate(draws)]
        self.steps_per_epoch = self.rows[0].steps
        sizes = np.array([len(draw.examples) for draw in draws])
        self._first_rows = offsets(sizes)
        self.all_soft = np.zeros((sizes.sum(), len(schema.scale.classes)), np.float32)
        self.soft = np.split(self.all_soft, self._first_rows[1:])  # by draw; a stage may write into them as it goes
        for draw, soft in zip(draws, self.soft, strict=True):
            soft[:] = 0 if draw.soft is None else draw.soft
        self.steps = Steps.to_hold([draw.examples.texts for draw in draws])
        sample = np.linspace(0, 2 * self.steps_per_epoch, SAMPLED_BATCHES, endpoint=False, dtype=int)
        self.shape = Shape.to_hold([packing.need for step in sample for packing, _ in self._packings(int(step))])

    def examples(self, step: int) -> Examples:
        return Examples.join([draw.examples.take(rows[step]) for draw, rows in zip(self.draws, self.rows, strict=True)])

    def _packings(self, step: int) -> list[tuple[Packing, np.ndarray]]:
        """Each shard, with its reviews' rows among all the draws."""
        examples, drawn = self.examples(step), [rows[step] for rows in self.rows]
        draw_of = np.repeat(np.arange(len(drawn)), list(map(len, drawn)))
        texts, rng = examples.texts, np.random.default_rng([self.settings.seed, len(drawn), step, self.stage])
        dropout = [
            self.settings.word_dropout if draw.word_dropout is None else draw.word_dropout for draw in self.draws
        ]
        rates = np.repeat(np.take(dropout, draw_of), texts.token_counts)
        tokens = np.where(rng.random(len(rates)) < rates, UNKNOWN, texts.tokens)
        examples = replace(examples, texts=replace(texts, tokens=tokens))
        shards: list[list[int]] = [[] for _ in range(self.shards)]
        totals, sizes = [0] * len(shards), (texts.token_counts + 1).tolist()
        for place in np.argsort(-texts.token_counts, kind="stable").tolist():
            lightest = totals.index(min(totals))
            shards[lightest].append(place)
            totals[lightest] += sizes[place]
        rows = (self._first_rows[draw_of] + np.concatenate(drawn)).astype(np.int32)
        return [(Packing(examples.take(np.array(places, int)), self.steps), rows[places]) for places in shards]

    def without_soft_labels(self, step: int) -> list[Batch]:
        """The costly part, which can be made ahead of the step."""
        packings = self._packings(step)
        shape = self.shape.rung_for([packing.need for packing, _ in packings])
        counts = np.zeros((self.domains, 2), np.float32)
        for packing, _ in packings:
            np.add.at(counts, (packing.examples.domain, (packing.examples.label >= 0).astype(int)), 1)
        return [
            packing.batch(shape, np.ones(len(rows)))._replace(
                counts=counts, row=np.pad(rows, (0, shape.reviews - len(rows)))
            )
            for packing, rows in packings
        ]

    def with_soft_labels(self, shards: list[Batch]) -> list[Batch]:
        return [shard._replace(soft=self.all_soft[shard.row] * shard.weight[:, None]) for shard in shards]

    def __getitem__(self, step: int) -> list[Batch]:
        """The batch's shards, all of one shape."""
        return self.with_soft_labels(self.without_soft_labels(step))
