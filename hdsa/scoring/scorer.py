"""Runs a model forward over any number of reviews, in float32."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import cpu_count

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor, lane_batch
from hdsa.data.batches.packing import Packing, Shape, Steps
from hdsa.data.schema import Examples
from hdsa.models.module import Module, Pass
from hdsa.scoring.runner import Aggregate, Runner

if TYPE_CHECKING:
    from hdsa.methods.base import Method

# Below this many tokens, compiling costs more than it saves.
COMPILE_FROM_TOKENS = 60_000
LANE_BATCH_REVIEWS = 32


def lane_inputs(examples: Examples) -> list[np.ndarray]:
    """The arguments of `lane_batch`."""
    texts = examples.texts
    values = np.ones(len(texts.tokens), np.float32) if texts.values is None else texts.values
    lengths = texts.sentence_lengths.astype(np.int32), texts.review_lengths.astype(np.int32)
    return [texts.tokens, values, *lengths, examples.user, examples.product, examples.features, examples.domain]


def on_lanes(function: Any, features: int) -> Any:
    """Traces `function(batch)` once, for `lane_inputs` of any size."""
    ids, floats = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None])
    signature = [ids, floats, ids, ids, ids, ids, tf.TensorSpec([None, features]), ids]
    traced = tf.function(lambda *inputs: function(lane_batch(*inputs)), autograph=False)
    return traced.get_concrete_function(*signature)


def small_groups(examples: Examples) -> Iterator[Examples]:
    for start in range(0, len(examples), LANE_BATCH_REVIEWS):
        yield examples.take(np.arange(start, min(start + LANE_BATCH_REVIEWS, len(examples))))


class _Ladder:
    """Cuts reviews into runs that fit one shape, which is sized by the first reviews it sees."""

    def __init__(self, sample: Examples, tokens: int) -> None:
        self.steps = Steps.to_hold([sample.texts])
        sizes = self._sizes(sample)
        # Tokens are to fill up first, so sentences and reviews get slack.
        self.budget = np.ceil(sizes.sum(1) / sizes[0].sum() * tokens * [1, 1.1, 1.3])
        groups = list(self.groups(sample))
        shape = Shape.to_hold(
            [Packing(sample.take(rows), self.steps).need for rows in groups[:: len(groups) // 16 + 1]]
        )
        self.shape = shape._replace(sentences=int(self.budget[1]), reviews=int(self.budget[2]))

    @staticmethod
    def _sizes(examples: Examples) -> np.ndarray:
        return np.stack([examples.texts.token_counts, examples.texts.review_lengths, np.ones(len(examples), int)])

    def groups(self, examples: Examples) -> Iterator[np.ndarray]:
        totals = np.pad(np.cumsum(self._sizes(examples), 1), [[0, 0], [1, 0]])
        borders = [0]
        while (start := borders[-1]) < len(examples):
            fitting = (
                np.searchsorted(row, row[start] + int(most), "right") - 1
                for row, most in zip(totals, self.budget, strict=True)
            )
            borders.append(max(int(min(fitting)), start + 1))
        return (np.arange(*span) for span in pairwise(borders))

    def batch(self, examples: Examples) -> Batch:
        packing = Packing(examples, self.steps)
        return packing.batch(self.shape.rung_for([packing.need]), np.ones(len(examples)))


class Scorer:
    def __init__(
        self,
        model: "Method",
        peers: Sequence[int],
        features: int,
        threads: int | None = None,
        project_once: bool = False,
        dtype: Any = None,
    ) -> None:
        """With `project_once`, bulk work keeps the projected vocabulary, so the weights must not change."""
        self.model, self.peers, self.features, self.threads = model, peers, features, threads
        self.dtype = dtype or tf.float32  # of matrix products in bulk work
        self._ladder: _Ladder | None = None
        projections: dict[Module, Tensor] | None = {} if project_once else None
        self._packed = tf.function(
            lambda batch: self._forward(batch, projections, self.dtype), jit_compile=True, autograph=False
        )

    def _forward(
        self, batch: Batch, projections: dict[Module, Tensor] | None = None, dtype: Any = None
    ) -> dict[str, Tensor]:
        outputs = [
            self.model.predict(peer, batch, Pass(dtype=dtype or tf.float32, projections=projections))
            for peer in self.peers
        ]
        return {
            "logits": tf.stack([output.logits for output in outputs], 1),
            "vectors": tf.stack([output.encoding.vector for output in outputs], 1),
        }

    @cached_property
    def _on_lanes(self) -> Any:
        return on_lanes(self._forward, self.features)

    def size_by(self, *splits: Examples) -> None:
        """The first reviews that are enough to compile for fix the packed shape. Longer ones lengthen its lanes."""
        enough = [examples for examples in splits if len(examples.texts.tokens) >= COMPILE_FROM_TOKENS]
        if enough and not self._ladder:
            self._ladder = _Ladder(enough[0], self.model.peers[0].encoder.batch_tokens)
        if self._ladder:
            self._ladder.steps = Steps(*map(max, self._ladder.steps, Steps.to_hold([each.texts for each in splits])))

    def _outputs(self, examples: Examples) -> Iterator[tuple[int, dict[str, Tensor]]]:
        self.size_by(examples)
        if not (ladder := self._ladder) or len(examples) < LANE_BATCH_REVIEWS:
            yield from ((len(group), self._on_lanes(*lane_inputs(group))) for group in small_groups(examples))
            return

        def score(rows: np.ndarray) -> tuple[int, dict[str, Tensor]]:
            return len(rows), self._packed(ladder.batch(examples.take(rows)))

        groups = ladder.groups(examples)
        if not self._packed.experimental_get_tracing_count():
            yield score(next(groups))  # alone, so that it is traced and compiled once
        with ThreadPoolExecutor((self.threads or cpu_count()) + 1) as pool:
            yield from pool.map(score, groups)

    def __call__(self, examples: Examples, description: str | None = None, vectors: bool = False) -> dict[str, Any]:
        """`logits` [reviews, peers, classes] and, on request, `vectors` [reviews, peers, width]."""

        def unpadded(scored: tuple[int, dict[str, Tensor]]) -> dict[str, Any]:
            count, outputs = scored
            return {"documents": count} | {name: values.numpy()[:count] for name, values in outputs.items()}

        wanted = {"logits": Aggregate.ALL, "vectors": Aggregate.ALL if vectors else Aggregate.NONE}
        return Runner(unpadded, wanted).run(self._outputs(examples), description, len(examples))
