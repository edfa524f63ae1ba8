"""A trained run, loaded from its folder alone."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hdsa.backend import limit_threads, tf
from hdsa.config import Declared, Reading, setting
from hdsa.data.batches.records import Records
from hdsa.data.readers import Request
from hdsa.data.review import Review, chunks
from hdsa.data.schema import Examples
from hdsa.data.text.vocabulary import Indexed
from hdsa.errors import HdsaError
from hdsa.inference.coverage import COUNTS, Coverage
from hdsa.inference.inputs import reviews_in_memory
from hdsa.inference.output import Row, beside_columns, flattened
from hdsa.inference.streams import read_bursts
from hdsa.models.module import assign
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.scoring.attribution import Attributor
from hdsa.scoring.scorer import Scorer

type Scored = tuple[list[Review], dict[str, np.ndarray]]


class Computing(Declared):
    """Computing"""

    precision: Literal["float32", "bfloat16"] = setting("float32", "Of matrix products in bulk work.")
    threads: int | None = setting(None, "CPU threads. Default: all.", ge=1)


@dataclass(frozen=True)
class Chunk:
    """Some reviews, made ready for the model."""

    reviews: list[Review]
    examples: Examples
    indexed: Indexed


class Predictor:
    def __init__(self, run: str | Path, plugin: str | Path | Sequence[str | Path] = (), **computing: Any) -> None:
        how = Computing.parse(computing)
        self.folder, self.plugins = RunFolder(run), plugin
        self.manifest = self.folder.read_manifest()
        registry = Registry.with_plugins(plugin)
        # Settings of plugins that were not named, such as a hook's, do not matter here.
        stored = {
            name: value for name, value in self.manifest["settings"].items() if name in registry.settings.declared()
        }
        self.settings = registry.settings.parse(stored)
        registry.needs(self.settings)  # names a missing plugin
        self.schema, weights = self.folder.read_model()
        if how.threads:
            limit_threads(how.threads)
        self.model = registry.build(self.settings, self.schema)
        assign(self.model.variables(), weights)
        self.domain = self.schema.target if self.settings.target else 0
        self.scorer = Scorer(
            self.model,
            [self.model.chosen],
            len(self.settings.features),
            how.threads,
            project_once=not plugin,  # a plugin may do anything to word vectors before they are projected
            dtype=tf.as_dtype(how.precision),
        )

    @property
    def classes(self) -> list[Any]:
        """What `probabilities` are of, in order."""
        return self.schema.scale.classes

    @cached_property
    def attributor(self) -> Attributor:
        return Attributor(self.model, len(self.settings.features))

    @property
    def example(self) -> Review:
        """A review to warm up with."""
        return Review("Good.", features=(np.nan,) * len(self.settings.features))

    def request(
        self, labelled: bool = False, id_column: str | None = None, keep_row: bool = False, **reading: Any
    ) -> Request:
        """How to read a file for this model: with its features, and with its corpus's column names as hints."""
        own = Reading.parse({"features": self.settings.features} | reading)
        return Request(own, self.settings.reading(), labelled, id_column, keep_row=keep_row)

    @cached_property
    def _plain_request(self) -> Request:
        return self.request()

    def reviews(self, texts: Any, users: Any = None, products: Any = None, features: Any = None) -> list[Review]:
        return reviews_in_memory(texts, self._plain_request, users=users, products=products, features=features)

    def index(self, reviews: list[Review]) -> Chunk:
        vocabulary = self.schema.vocabulary
        if (reviews[0].form == "sparse") != vocabulary.sparse:
            kind = "libsvm features" if vocabulary.sparse else "text"
            raise HdsaError(f"This model was trained on {kind}. Give it a file of {kind}.")
        indexed = vocabulary.read(reviews, self.settings)
        return Chunk(reviews, self.schema.examples(Records.of(reviews, indexed.texts), self.domain), indexed)

    def probabilities(self, logits: np.ndarray, domain: int) -> np.ndarray:
        probabilities = self.model.probabilities(tf.constant(logits), domain).numpy()
        if not np.isfinite(probabilities).all():
            cause = "Check the size of the features." if self.settings.features else "Train it with a lower --lr."
            raise HdsaError(f"The model's output for a review is not a number. {cause}")
        return probabilities

    def rows(self, logits: np.ndarray) -> list[Row]:
        probabilities, classes = self.probabilities(logits, self.domain), self.classes
        columns = {"rating": [classes[best] for best in probabilities.argmax(1).tolist()]}
        if values := self.schema.scale.values:
            columns["expected_rating"] = (probabilities @ np.array(values, np.float32)).tolist()
        columns["probabilities"] = probabilities.tolist()
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _score(self, chunk: Chunk, vectors: bool) -> Scored:
        outputs = {name: values[:, 0] for name, values in self.scorer(chunk.examples, vectors=vectors).items()}
        counts = chunk.indexed.tokens, chunk.indexed.unknown, chunk.indexed.cut
        return chunk.reviews, outputs | dict(zip(COUNTS, counts, strict=True))

    def scored(self, reviews: Iterable[Review], vectors: bool = False) -> Iterator[Scored]:
        """Chunks of reviews with the scorer's outputs and COUNTS. The next chunk is read while this one is scored."""
        indexed = map(self.index, chunks(reviews))
        chunk = next(indexed, None)
        with ThreadPoolExecutor(1) as reader:
            while chunk:
                coming = reader.submit(next, indexed, None)
                yield self._score(chunk, vectors)
                chunk = coming.result()

    def _answered(self, scored: Scored, counts: bool) -> list[Row]:
        reviews, outputs = scored
        rows = self.rows(outputs["logits"])
        added = {name: outputs[name] for name in COUNTS if counts}
        for name, values in (added | ({"vector": outputs["vectors"]} if "vectors" in outputs else {})).items():
            for row, value in zip(rows, values.tolist(), strict=True):
                row[name] = value
        return [
            row if review.id is None else {"id": review.id} | row for review, row in zip(reviews, rows, strict=True)
        ]

    def answers(self, reviews: list[Review], vectors: bool = False, counts: bool = False) -> list[Row]:
        """A row for each review, with no thread started and nothing logged."""
        scored = (self._score(self.index(chunk), vectors) for chunk in chunks(reviews))
        return [row for each in scored for row in self._answered(each, counts)]

    def _predictions(self, scored: Iterable[Scored], counts: bool, keep_columns: bool, flat: bool) -> Iterator[Row]:
        coverage = Coverage()

        def answered(chunk: Scored) -> tuple[list[Any], list[Row]]:
            coverage.add(chunk[1])
            rows, classes = self._answered(chunk, counts), self.classes
            return [review.row for review in chunk[0]], [flattened(row, classes) for row in rows] if flat else rows

        pairs = map(answered, scored)
        yield from beside_columns(pairs) if keep_columns else (row for _, rows in pairs for row in rows)
        coverage.report()

    def predict(
        self,
        texts: Any,
        users: Any = None,
        products: Any = None,
        features: Any = None,
        vectors: bool = False,
        *,
        counts: bool = False,
        id_column: str | None = None,
        keep_columns: bool = False,
        flat: bool = False,
        **reading: Any,
    ) -> list[Row]:
        """For each text of a list, or each row of a table: `rating`, `expected_rating` and `probabilities`.

        `vectors` adds the review's `vector`, and `counts` its `tokens`, `unknown_tokens` and `cut_tokens`.
        `keep_columns` keeps a table's own columns. `flat` gives each probability a key of its own, as in CSV.
        A warning is logged if reviews were cut, or much of them is unknown.
        """
        request = self.request(id_column=id_column, keep_row=keep_columns, **reading)
        reviews = reviews_in_memory(texts, request, users=users, products=products, features=features)
        return list(self._predictions(self.scored(reviews, vectors), counts, keep_columns, flat))

    def predict_file(
        self,
        file: str | Path,
        id_column: str | None = None,
        vectors: bool = False,
        *,
        counts: bool = False,
        keep_columns: bool = False,
        flat: bool = False,
        **reading: Any,
    ) -> Iterator[Row]:
        """As `predict`, for each review of a file. The rows stream, in order."""
        request = self.request(id_column=id_column, keep_row=keep_columns, **reading)
        scored = (chunk for burst in read_bursts(Path(file), request) for chunk in self.scored(burst, vectors))
        return self._predictions(scored, counts, keep_columns, flat)
