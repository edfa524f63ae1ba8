"""Scores a run on labelled reviews."""

from pathlib import Path
from typing import Any

import numpy as np

from hdsa.data.corpus.ratings import DROPPED, Comparison, Scale, natural_classes
from hdsa.data.corpus.splits import open_labelled
from hdsa.data.readers import read_reviews
from hdsa.data.readers.lines import STDIN
from hdsa.data.review import Label
from hdsa.data.schema import SOURCE
from hdsa.errors import HdsaError
from hdsa.inference.predictor import Predictor
from hdsa.scoring.metrics import score


def _compare_file(scale: Scale, labels: set[Label]) -> Comparison:
    """A lone file may hold only a few of its scale's ratings, so its scale is taken from the model if it can be."""
    if not labels <= set(scale.labels):
        return scale.compare(labels)
    spanned = natural_classes(labels)
    if len(labels) > 1 and isinstance(spanned[0], int) and 2 * len(spanned) <= len(scale.labels):
        raise HdsaError(
            f"These ratings end at {spanned[-1]}, and the model's at {scale.labels[-1]}. "
            f"Say where their scale ends, with --scale {spanned[-1]} or --scale {scale.labels[-1]}."
        )
    return scale.own()


def evaluate(
    model: Predictor,
    data: str | Path,
    split: str | None = None,
    scale: int | None = None,
    data_dir: str = "data",
    cache_dir: str = "data/cache",
    **reading: Any,
) -> dict[str, Any]:
    request, ours, corpus = model.request(labelled=True, **reading), model.schema.scale, None
    if split is None and (Path(data).is_file() or Path(data) == STDIN):
        reviews = read_reviews(Path(data), request)
    else:
        corpus = open_labelled(str(data), model.settings.replace(data_dir=data_dir, cache_dir=cache_dir), request)
        reviews = corpus.splits[split or "test"].reviews()
    source = model.manifest["provenance"]["data"]["source"]
    domain = SOURCE if corpus and corpus.record()["checksums"] == source["checksums"] else model.domain
    labels: list[Label] = []
    parts = []
    for chunk, outputs in model.scored(reviews):
        labels += [review.label for review in chunk if review.label is not None]
        parts.append(model.model.probabilities(outputs["logits"], domain).numpy())
    if scale:
        if not all(isinstance(label, int) and label <= scale for label in set(labels)):
            raise HdsaError(f"{data} has labels that are not ratings up to {scale}. Correct --scale.")
        comparison = ours.compare({*labels, scale})
    elif corpus and natural_classes(corpus.splits["train"].survey.labels) == ours.labels:
        comparison = ours.own(labels)
    else:
        comparison = ours.compare(corpus.labels()) if corpus else _compare_file(ours, set(labels))
    truth = comparison.truth(labels)
    if not (kept := truth != DROPPED).any():
        raise HdsaError(f"The run's --label-map drops every review of {data}.")
    scores = score(truth[kept], np.concatenate(parts)[kept], comparison)
    return scores | {"dropped": int((~kept).sum()), "synthetic": bool(corpus and corpus.synthetic)}
