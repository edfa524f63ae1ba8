"""Runs a model forward over any number of reviews, in memory that follows the encoder's `batch_tokens`."""

from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor, lane_batch
from hdsa.data.batches.packing import Steps
from hdsa.data.schema import Examples
from hdsa.devices import cores, keep_float32_exact
from hdsa.models.module import Module, Pass
from hdsa.scoring.frames import Frame, lane_groups, longest_sentences
from hdsa.scoring.runner import Aggregate, Runner

if TYPE_CHECKING:
    from hdsa.methods.base import Method

# Below this many tokens, compiling costs more than it saves.
COMPILE_FROM_TOKENS = 60_000
# Fewer reviews than this would leave most of a compiled batch empty.
PACK_FROM_REVIEWS = 32

type Scored = tuple[np.ndarray, dict[str, Tensor]]  # rows of the examples, and the outputs for them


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


class Scorer:
    def __init__(
        self,
        model: Method,
        peers: Sequence[int],
        features: int,
        threads: int | None = None,
        project_once: bool = False,
        dtype: Any = None,
    ) -> None:
        """With `project_once`, bulk work keeps the projected vocabulary, so the weights must not change."""
        keep_float32_exact()
        self.model, self.peers, self.features, self.threads = model, peers, features, threads
        self.dtype = dtype or tf.float32  # of matrix products in bulk work
        self._tokens = model.peers[0].encoder.batch_tokens
        self._ladder: list[Frame] = []  # the frames to try first, since a new one has to be compiled
        self._settled = False
        self._compiled: set[Frame] = set()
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
        """Settles the ladder. From now on no score depends, even in its last bit, on what was scored before."""
        self._ladder, self._settled = [], True
        for examples in splits:
            if len(examples.texts.tokens) >= COMPILE_FROM_TOKENS and not self._known_frame(examples):
                steps = Steps.to_hold([each.texts for each in splits])
                self._ladder.append(Frame.around(examples, steps, self._tokens))

    def _known_frame(self, examples: Examples) -> Frame | None:
        return next((frame for frame in self._ladder if frame.suits(examples.texts)), None)

    def _frame(self, examples: Examples) -> Frame | None:
        if len(examples) < PACK_FROM_REVIEWS:
            return None
        frame = self._known_frame(examples)
        if not frame and len(examples.texts.tokens) >= COMPILE_FROM_TOKENS:
            words, sentences = Steps.to_hold([examples.texts])
            # The rest of a file is likely to hold a longer review, which should not cost a compilation.
            frame = Frame.around(examples, Steps(words, sentences * 3 // 2), self._tokens)
            if not self._settled:
                self._ladder.append(frame)
        return frame

    def _score(self, examples: Examples, rows: np.ndarray, batch: Batch | None = None) -> Scored:
        return rows, self._packed(batch) if batch else self._on_lanes(*lane_inputs(examples.take(rows)))

    def _uncompiled(self, examples: Examples) -> Iterator[Scored]:
        order = np.argsort(longest_sentences(examples.texts), kind="stable")  # like lengths need little padding
        for rows in lane_groups(examples.texts.take(order), self._tokens):
            yield self._score(examples, order[rows])

    def _in_frame(self, examples: Examples, frame: Frame) -> Iterator[Scored]:
        workers = cores(self.threads) + 1
        pending: deque[Future[Scored]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            for rows, batch in frame.batches(examples):
                if batch and frame in self._compiled:
                    pending.append(pool.submit(self._score, examples, rows, batch))
                else:  # in this thread, so that nothing is traced or compiled twice
                    yield self._score(examples, rows, batch)
                    if batch:
                        self._compiled.add(frame)
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            yield from map(Future.result, pending)

    def __call__(self, examples: Examples, description: str | None = None, vectors: bool = False) -> dict[str, Any]:
        """`logits` [reviews, peers, classes] and, on request, `vectors` [reviews, peers, width]."""
        return self._outputs(examples, self._frame(examples), description, vectors)

    def _outputs(
        self, examples: Examples, frame: Frame | None, description: str | None, vectors: bool
    ) -> dict[str, Any]:
        def unpadded(scored: Scored) -> dict[str, Any]:
            rows, outputs = scored
            real = {name: values.numpy()[: len(rows)] for name, values in outputs.items()}
            return {"documents": len(rows), "rows": rows, **real}

        batches = self._in_frame(examples, frame) if frame else self._uncompiled(examples)
        wanted = dict.fromkeys(["rows", "logits", *["vectors"] * vectors], Aggregate.ALL)
        outputs = Runner(unpadded, wanted).run(batches, description, len(examples))
        order = np.argsort(outputs.pop("rows", []))
        return {name: values[order] for name, values in outputs.items()}
