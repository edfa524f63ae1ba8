"""From a run's corpora to the examples that it trains on and scores."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.batches.records import STATISTICS, Records, read_records, write_records
from hdsa.data.corpus.ratings import DROPPED, Comparison, IncomparableScales
from hdsa.data.corpus.sources import Sources
from hdsa.data.schema import SOURCE, TARGET, Examples, Schema, feature_statistics, frequent_ids
from hdsa.data.text.lexicon import Lexicon, build_lexicon
from hdsa.errors import HdsaError
from hdsa.files import read_json

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Labelled:
    """A split to score. Its labels stand beside the examples, where no model sees them."""

    examples: Examples
    truth: np.ndarray
    comparison: Comparison

    @classmethod
    def of(cls, records: Records, schema: Schema, domain: int, comparison: Comparison) -> "Labelled":
        examples, truth = schema.examples(records, domain), comparison.truth(records.labels)
        kept = np.flatnonzero(truth != DROPPED)
        return cls(examples if len(kept) == len(truth) else examples.take(kept), truth[kept], comparison)


@dataclass(frozen=True)
class Data:
    schema: Schema
    vectors: np.ndarray | None
    source: Examples
    source_rows: np.ndarray  # those that --label-map and --drop leave
    target: Examples | None
    scored: dict[str, Labelled]
    unscored: str | None  # why the target gets no score


class Prepared:
    """A run's vocabulary, vectors and records, built if the cache lacks them."""

    def __init__(self, sources: Sources, settings: Settings, with_vectors: bool) -> None:
        self.sources, self.settings = sources, settings
        self.lexicon: Lexicon = build_lexicon(sources, settings, with_vectors)
        splits = dict(sources.sources[0].corpus.splits)
        if sources.target:
            splits |= {f"target_{name}": split for name, split in sources.target.splits.items()}
        self.folders: dict[str, Path] = {
            name: write_records(split, self.lexicon.vocabulary, settings) for name, split in splits.items()
        }

    def statistics(self) -> dict[str, Any]:
        splits = {name: read_json(folder / STATISTICS) for name, folder in self.folders.items()}
        return {"words": len(self.lexicon.vocabulary), "splits": splits}

    def load(self) -> Data:
        scale, vectors = self.sources.scale, self.lexicon.vectors
        records = {name: read_records(folder) for name, folder in self.folders.items()}
        train, target = records.pop("train"), records.pop("target_train", None)
        label = scale.own().truth(train.labels)
        rows = self._rows_to_train_on(label)
        label = np.where(np.isin(np.arange(len(label)), rows), label, DROPPED).astype(np.int32)
        schema = Schema(
            self.lexicon.vocabulary,
            scale,
            frequent_ids(train.users[row] for row in rows),
            frequent_ids(train.products[row] for row in rows),
            *feature_statistics(train.features[rows]),
            emb_dim=0 if vectors is None else vectors.shape[1],
            target_reviews=len(target.texts) if target else 0,
        )
        own = self.sources.sources[0].comparison
        scored = {name: Labelled.of(records.pop(name), schema, SOURCE, own) for name in ("dev", "test")}
        if empty := [name for name, split in scored.items() if not len(split.truth)]:
            raise HdsaError(f"--label-map leaves no {empty[0]} review. Keep more ratings.")
        unscored = None
        if self.sources.target:
            try:
                theirs = self.sources.target_splits()[1]
                scored |= {name: Labelled.of(split, schema, TARGET, theirs) for name, split in records.items()}
            except IncomparableScales as reason:
                unscored = str(reason)
        unlabelled = schema.examples(target, TARGET) if target else None
        return Data(schema, vectors, schema.examples(train, SOURCE, label), rows, unlabelled, scored, unscored)

    def _rows_to_train_on(self, label: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(label != DROPPED)
        kept = round(len(rows) * (1 - self.settings.drop))
        if not kept:
            raise HdsaError(f"--drop {self.settings.drop} leaves none of {len(rows)} training reviews. Lower it.")
        return np.sort(np.random.default_rng(self.settings.seed).permutation(rows)[:kept])
