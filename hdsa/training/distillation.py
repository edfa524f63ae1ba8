"""--distill: another run's probabilities for all of this run's training text. Each split is scored once and cached."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from hdsa.bars import Bar
from hdsa.data.batches.records import read_records, write_records
from hdsa.data.cache import cached
from hdsa.data.corpus.splits import Split
from hdsa.data.prepared import Data, Prepared
from hdsa.data.schema import Examples
from hdsa.errors import HdsaError
from hdsa.files import file_checksum
from hdsa.inference.predictor import Predictor
from hdsa.runs.donor import means_the_same

log = logging.getLogger(__name__)


def _probabilities(tutor: Predictor, split: Split, count: int, domain: int) -> np.ndarray:
    def build(folder: Path) -> None:
        log.info("Scoring %s reviews of %s with %s", f"{count:,}", split.path.name, tutor.folder.path)
        reviews = Bar(split.reviews(), "Scoring", count, unit=" reviews", leave=False, disable=None)
        logits = np.concatenate([outputs["logits"] for _, outputs in tutor.scored(reviews)])
        np.save(folder / "probabilities.npy", tutor.model.probabilities(logits, domain).numpy())

    key = [file_checksum(tutor.folder.best), split.key, domain, tutor.scorer.dtype.name]
    return np.load(cached(split.cache_dir, "distilled", key, build) / "probabilities.npy")


def with_distilled(data: Data, prepared: Prepared) -> Data:
    settings, schema = prepared.settings, data.schema
    tutor = Predictor(
        str(settings.distill), settings.plugin, precision=settings.product_type(), threads=settings.threads
    )
    if not means_the_same(tutor.schema.scale, schema.scale):
        theirs, ours = (each.scale.groups or each.scale.classes for each in (tutor.schema, schema))
        raise HdsaError(
            f"{settings.distill} predicts the ratings {theirs}, and this run {ours}. Give both one --label-map."
        )
    if tutor.settings.features or settings.features:
        raise HdsaError("--distill takes models of text alone. Leave --features out of both runs.")
    parts, soft = [], []
    for place, split in enumerate(prepared.sources.training_text()):
        records, domain = read_records(write_records(split, schema.vocabulary, settings)), min(place, schema.target)
        parts.append(
            schema.examples(
                records, domain, prepared.training_labels(domain, records) if domain < schema.target else None
            )
        )
        soft.append(_probabilities(tutor, split, len(records.texts), tutor.domain if domain == schema.target else 0))
    return replace(data, distilled=(Examples.join(parts), np.concatenate(soft)))
