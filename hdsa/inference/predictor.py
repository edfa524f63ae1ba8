"""A trained run, loaded from its folder alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from hdsa.backend import tf
from hdsa.config import Reading
from hdsa.data.batches.records import Records
from hdsa.data.readers import Request, read_reviews
from hdsa.data.readers.columns import find_column, parse_feature, parse_id, parse_text
from hdsa.data.review import Review, chunks
from hdsa.data.schema import SOURCE, TARGET, Examples, Schema
from hdsa.data.text.vocabulary import Indexed
from hdsa.errors import HdsaError
from hdsa.models.module import assign
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.scoring.attribution import Attributor
from hdsa.scoring.scorer import Scorer

Features: TypeAlias = Sequence[Sequence[float] | Mapping[str, float]]


@dataclass(frozen=True)
class Chunk:
    """Some reviews, made ready for the model."""

    reviews: list[Review]
    examples: Examples
    indexed: Indexed


class Predictor:
    def __init__(self, run: str | Path, plugin: str | Path | Sequence[str | Path] = ()) -> None:
        self.folder = RunFolder(run)
        self.manifest = self.folder.read_manifest()
        registry = Registry.with_plugins(plugin)
        # Settings of plugins that were not named, such as a hook's, do not matter here.
        stored = {
            name: value for name, value in self.manifest["settings"].items() if name in registry.settings.declared()
        }
        self.settings = registry.settings.parse(stored)
        registry.needs(self.settings)  # names a missing plugin
        weights = self.folder.read_best()
        self.schema = Schema.load(self.folder.path)
        self.model = registry.build(self.settings, self.schema)
        assign(self.model.variables(), weights)
        self.domain = TARGET if self.settings.target else SOURCE
        # A plugin may do anything to word vectors before they are projected.
        self.scorer = Scorer(self.model, [self.model.chosen], len(self.settings.features), project_once=not plugin)

    @property
    def classes(self) -> list[Any]:
        """What `probabilities` are of, in order."""
        return self.schema.scale.classes

    @cached_property
    def attributor(self) -> Attributor:
        return Attributor(self.model, len(self.settings.features))

    def request(self, labelled: bool = False, id_column: str | None = None, **reading: Any) -> Request:
        """How to read a file for this model: with its features, and with its corpus's column names as hints."""
        return Request(
            Reading.parse({"features": self.settings.features} | reading), self.settings.reading(), labelled, id_column
        )

    def reviews(
        self,
        texts: Iterable[str],
        users: Sequence[Any] | None = None,
        products: Sequence[Any] | None = None,
        features: Features | None = None,
    ) -> list[Review]:
        if isinstance(texts, str):
            raise HdsaError("Give a list of texts, such as [text].")
        names = self.settings.features
        if bool(names) != (features is not None):
            raise HdsaError(f"This model takes {'the features ' + ', '.join(names) if names else 'no features'}.")

        def values(row: Any) -> tuple[float, ...]:
            cells = (
                [row[key] for name in names if (key := find_column([name], list(row)))]
                if isinstance(row, Mapping)
                else row
            )
            if len(cells) != len(names):
                raise ValueError(f"give each review the features {', '.join(names)}.")
            return tuple(map(parse_feature, names, cells))

        try:
            reviews = [Review(parse_text(text)) for text in texts]
            for role, cells, parse in (
                ("user", users, parse_id),
                ("product", products, parse_id),
                ("features", features, values),
            ):
                if cells is not None and (isinstance(cells, str) or len(cells) != len(reviews)):
                    raise ValueError(f"give one {role} entry for each of the {len(reviews)} texts.")
                for review, cell in zip(reviews, () if cells is None else cells, strict=False):
                    setattr(review, role, parse(cell))
        except ValueError as error:
            raise HdsaError(f"Cannot predict: {error}") from None
        return reviews

    def index(self, reviews: list[Review]) -> Chunk:
        vocabulary = self.schema.vocabulary
        if (reviews[0].form == "sparse") != vocabulary.sparse:
            kind = "libsvm features" if vocabulary.sparse else "text"
            raise HdsaError(f"This model was trained on {kind}. Give it a file of {kind}.")
        indexed = vocabulary.read(reviews, self.settings)
        return Chunk(reviews, self.schema.examples(Records.of(reviews, indexed.texts), self.domain), indexed)

    def rows(self, logits: np.ndarray) -> list[dict[str, Any]]:
        probabilities = self.model.probabilities(tf.constant(logits), self.domain).numpy()
        expected, classes = probabilities @ np.array(self.schema.scale.values, np.float32), self.classes
        columns = probabilities.argmax(1).tolist(), expected.tolist(), probabilities.tolist()
        return [
            {"rating": classes[best], "expected_rating": mean, "probabilities": each}
            for best, mean, each in zip(*columns, strict=True)
        ]

    def scored(self, reviews: Iterable[Review], vectors: bool = False) -> Iterator[tuple[list[Review], dict[str, Any]]]:
        """Chunks of reviews with the scorer's outputs. The next chunk is read while this one is scored."""
        indexed = map(self.index, chunks(reviews))
        chunk = next(indexed, None)
        with ThreadPoolExecutor(1) as reader:
            while chunk:
                coming = reader.submit(next, indexed, None)
                outputs = self.scorer(chunk.examples, vectors=vectors)
                yield chunk.reviews, {name: values[:, 0] for name, values in outputs.items()}
                chunk = coming.result()

    def _predictions(self, reviews: Iterable[Review], vectors: bool) -> Iterator[dict[str, Any]]:
        for chunk, outputs in self.scored(reviews, vectors):
            for place, (review, row) in enumerate(zip(chunk, self.rows(outputs["logits"]), strict=True)):
                if vectors:
                    row["vector"] = outputs["vectors"][place].tolist()
                yield row if review.id is None else {"id": review.id} | row

    def predict(
        self,
        texts: Iterable[str],
        users: Sequence[Any] | None = None,
        products: Sequence[Any] | None = None,
        features: Features | None = None,
        vectors: bool = False,
    ) -> list[dict[str, Any]]:
        """For each raw text: `rating`, `expected_rating`, `probabilities` and, on request, its `vector`."""
        return list(self._predictions(self.reviews(texts, users, products, features), vectors))

    def predict_file(
        self, file: str | Path, id_column: str | None = None, vectors: bool = False, **reading: Any
    ) -> Iterator[dict[str, Any]]:
        """Streams one prediction for each review of a file, in order."""
        return self._predictions(read_reviews(Path(file), self.request(id_column=id_column, **reading)), vectors)
