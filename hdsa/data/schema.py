"""What a model knows of its data: words, users, products, feature statistics and classes."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.data.batches.records import Records
from hdsa.data.corpus.ratings import Scale
from hdsa.data.review import NO_ID
from hdsa.data.text.pieces import Pieces
from hdsa.data.text.texts import Texts
from hdsa.data.text.vocabulary import Vocabulary
from hdsa.files import read_json, write_json

NO_LABEL = -1


@dataclass(frozen=True)
class Examples:
    """Reviews as a model takes them. Each array has a row for each review."""

    texts: Texts
    user: np.ndarray
    product: np.ndarray
    features: np.ndarray  # z-scores
    label: np.ndarray  # class, or NO_LABEL
    domain: np.ndarray
    index: np.ndarray  # the review's place in its split

    def __len__(self) -> int:
        return len(self.texts)

    def columns(self) -> dict[str, np.ndarray]:
        return {column.name: getattr(self, column.name) for column in fields(self)[1:]}

    def take(self, rows: np.ndarray) -> Examples:
        return Examples(self.texts.take(rows), **{name: column[rows] for name, column in self.columns().items()})

    @staticmethod
    def join(parts: Sequence[Examples]) -> Examples:
        if len(parts) == 1:
            return parts[0]
        columns = {name: np.concatenate([getattr(part, name) for part in parts]) for name in parts[0].columns()}
        return Examples(Texts.join([part.texts for part in parts]), **columns)


def frequent_ids(ids: Iterable[str], kept: Iterable[str] = ()) -> list[str]:
    """Row 0 stands for every id without a row. Ids seen once train it, so it suits ids that are new later."""
    return [NO_ID, *sorted({*(name for name, count in Counter(ids).items() if count > 1), *kept} - {NO_ID})]


def feature_statistics(features: np.ndarray) -> tuple[list[float], list[float]]:
    known = np.ma.masked_invalid(features.astype(np.float64))
    mean, deviation = np.ma.filled(known.mean(0), 0), np.ma.filled(known.std(0), 0)
    return mean.tolist(), np.where(deviation > 0, deviation, 1).tolist()


@dataclass(frozen=True)
class Schema:
    vocabulary: Vocabulary
    scale: Scale
    users: list[str]
    products: list[str]
    feature_mean: list[float]
    feature_deviation: list[float]
    emb_dim: int
    sources: int = 1

    @property
    def target(self) -> int:
        """The target's domain. The sources count from 0."""
        return self.sources

    def keys(self, kind: str) -> list[str]:
        """The key of each row of a table of "words", "users" or "products"."""
        return {"words": self.vocabulary.words, "users": self.users, "products": self.products}[kind]

    @cached_property
    def _rows(self) -> dict[str, dict[str, int]]:
        return {kind: {key: row for row, key in enumerate(self.keys(kind))} for kind in ("users", "products")}

    def examples(self, records: Records, domain: int, label: np.ndarray | None = None) -> Examples:
        """Labels enter only through `label`."""
        count = len(records.texts)
        scores = (records.features - np.array(self.feature_mean, np.float32)) / np.array(
            self.feature_deviation, np.float32
        )
        return Examples(
            records.texts,
            user=np.array([self._rows["users"].get(user, 0) for user in records.users], np.int32),
            product=np.array([self._rows["products"].get(product, 0) for product in records.products], np.int32),
            features=np.nan_to_num(scores).astype(np.float32),
            label=np.full(count, NO_LABEL, np.int32) if label is None else label,
            domain=np.full(count, domain, np.int32),
            index=np.arange(count, dtype=np.int32),
        )

    def save(self, folder: Path) -> None:
        self.vocabulary.save(folder)
        plain: dict[str, Any] = {column.name: getattr(self, column.name) for column in fields(self)[2:]}
        write_json(folder / "schema.json", {"sparse": self.vocabulary.sparse, "scale": asdict(self.scale), **plain})

    @classmethod
    def load(cls, folder: Path) -> Schema:
        stored = read_json(folder / "schema.json")
        sparse, backbone = stored["sparse"], folder / "backbone"
        vocabulary = Pieces(backbone) if backbone.exists() else Vocabulary.load(folder, sparse)
        plain = {column.name: stored[column.name] for column in fields(cls)[2:] if column.name in stored}
        return cls(vocabulary, Scale(**stored["scale"]), **plain)
