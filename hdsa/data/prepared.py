"""From a run's corpora to the examples that it trains on and scores."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.batches.records import STATISTICS, Records, read_records, write_records
from hdsa.data.corpus.ratings import DROPPED, Comparison, IncomparableScales
from hdsa.data.corpus.sources import Sources
from hdsa.data.schema import Examples, Schema, feature_statistics, frequent_ids
from hdsa.data.text.lexicon import Lexicon
from hdsa.errors import HdsaError
from hdsa.files import read_json


@dataclass(frozen=True)
class Labelled:
    """A split to score. Its labels stand beside the examples, where no model sees them."""

    examples: Examples
    truth: np.ndarray
    comparison: Comparison

    def take(self, rows: np.ndarray) -> Labelled:
        return (
            self
            if len(rows) == len(self.truth)
            else Labelled(self.examples.take(rows), self.truth[rows], self.comparison)
        )

    @staticmethod
    def join(parts: Sequence[Labelled], comparison: Comparison) -> Labelled:
        truth = np.concatenate([part.truth for part in parts])
        return Labelled(Examples.join([part.examples for part in parts]), truth, comparison)


@dataclass(frozen=True)
class Data:
    schema: Schema
    vectors: np.ndarray | None
    source: Examples  # the labelled training reviews of every source
    target: Examples | None  # its training reviews, without labels
    scored: dict[str, Labelled]
    unscored: str | None  # why the target gets no score
    # With --distill: all training text, and that run's probabilities for it.
    distilled: tuple[Examples, np.ndarray] | None = None
    target_labels: Examples | None = None
    target_shares: np.ndarray | None = None  # by class


def sample(count: int, most: int | None, seed: int = 0) -> np.ndarray:
    """At most `most` of `count` rows, in order."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:most])


@dataclass
class Prepared:
    """A run's records, built if the cache lacks them."""

    sources: Sources
    settings: Settings
    lexicon: Lexicon
    schema: Schema | None = None  # of a run that goes on
    kept_ids: Mapping[str, Sequence[str]] = field(default_factory=dict)  # "users" and "products" of --checkpoint
    kept_statistics: tuple[list[float], list[float]] | None = None  # of its features

    def __post_init__(self) -> None:
        splits = {
            self._name(name, domain): split
            for domain, source in enumerate(self.sources.sources)
            for name, split in source.corpus.splits.items()
        }
        if self.sources.target:
            splits |= {f"target_{name}": split for name, split in self.sources.target.splits.items()}
        splits |= self.sources.labelled_target()
        self.folders: dict[str, Path] = {
            name: write_records(split, self.lexicon.vocabulary, self.settings) for name, split in splits.items()
        }

    def _name(self, split: str, domain: int) -> str:
        return f"{self.sources.sources[domain].corpus.name} {split}" if len(self.sources.sources) > 1 else split

    def statistics(self) -> dict[str, Any]:
        splits = {name: read_json(folder / STATISTICS) for name, folder in self.folders.items()}
        return {"words": len(self.lexicon.vocabulary), "splits": splits}

    def _of_sources(self, split: str) -> list[Records]:
        return [read_records(self.folders[self._name(split, n)]) for n in range(len(self.sources.sources))]

    def training_labels(self, domain: int, records: Records) -> np.ndarray:
        """Each review's class, or DROPPED for those that have no rating or that --label-map and --drop leave out."""
        truth = self.sources.sources[domain].comparison.truth(records.labels)
        rows = np.flatnonzero(truth != DROPPED)
        if not (kept := round(len(rows) * (1 - self.settings.drop))):
            raise HdsaError(f"--drop {self.settings.drop} leaves none of {len(rows)} training reviews. Lower it.")
        rows = rows[sample(len(rows), kept, self.settings.seed)]
        return np.where(np.isin(np.arange(len(truth)), rows), truth, DROPPED).astype(np.int32)

    def _new_schema(self, train: list[Records], rows: list[np.ndarray]) -> Schema:
        def ids(kind: str) -> list[str]:
            seen = (getattr(records, kind)[row] for records, kept in zip(train, rows, strict=True) for row in kept)
            return frequent_ids(seen, self.kept_ids.get(kind, ()))

        features = np.concatenate([records.features[kept] for records, kept in zip(train, rows, strict=True)])
        vectors = self.lexicon.vectors
        return Schema(
            self.lexicon.vocabulary,
            self.sources.scale,
            ids("users"),
            ids("products"),
            *(self.kept_statistics or feature_statistics(features)),
            emb_dim=0 if vectors is None else vectors.shape[1],
            sources=len(train),
        )

    def _scored(self, schema: Schema) -> tuple[dict[str, Labelled], str | None]:
        def labelled(name: str, records: Records, domain: int, comparison: Comparison) -> Labelled:
            whole = Labelled(schema.examples(records, domain), comparison.truth(records.labels), comparison)
            if not len(rows := np.flatnonzero(whole.truth != DROPPED)):
                raise HdsaError(f"--label-map leaves no {name} review. Keep more ratings.")
            return whole.take(rows[sample(len(rows), self.settings.dev_reviews if name == "dev" else None)])

        scored, own = {}, [source.comparison for source in self.sources.sources]
        for name in ("dev", "test"):
            parts = [labelled(name, records, n, own[n]) for n, records in enumerate(self._of_sources(name))]
            scored[name] = Labelled.join(parts, own[0] if len(own) == 1 else replace(own[0], fold=None))
        try:
            splits, theirs = self.sources.target_splits() if self.sources.target else ({}, own[0])
        except IncomparableScales as reason:
            return scored, str(reason)
        for name in splits:
            scored[f"target_{name}"] = labelled(
                name, read_records(self.folders[f"target_{name}"]), schema.target, theirs
            )
        return scored, None

    def load(self) -> Data:
        train = self._of_sources("train")
        labels = [self.training_labels(domain, records) for domain, records in enumerate(train)]
        rows = [np.flatnonzero(label != DROPPED) for label in labels]
        schema = self.schema or self._new_schema(train, rows)
        whole = [schema.examples(records, domain, labels[domain]) for domain, records in enumerate(train)]
        source = [each if len(each) == len(kept) else each.take(kept) for each, kept in zip(whole, rows, strict=True)]
        target = (
            schema.examples(read_records(self.folders["target_train"]), schema.target) if self.sources.target else None
        )
        data = Data(schema, self.lexicon.vectors, Examples.join(source), target, *self._scored(schema))
        return replace(data, target_labels=self._target_labels(schema), target_shares=self.sources.target_shares)

    def _target_labels(self, schema: Schema) -> Examples | None:
        if not self.sources.target_labels:
            return None
        records = read_records(self.folders["target_labels"])
        labels = self.sources.target_labels.comparison.truth(records.labels)
        return schema.examples(records, schema.target, labels).take(np.flatnonzero(labels != DROPPED))
