"""Scores a run on labelled reviews, and compares two runs on them."""

import hashlib
import logging
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.data.corpus.comparisons import for_scoring
from hdsa.data.corpus.counts import LabelCounts
from hdsa.data.corpus.ratings import DROPPED, Comparison
from hdsa.data.corpus.splits import Corpus, open_labelled
from hdsa.data.corpus.splitting import SPLITS
from hdsa.data.readers import read_reviews
from hdsa.data.readers.folders import layout_of
from hdsa.data.readers.lines import is_live
from hdsa.data.review import Label, Review
from hdsa.data.tables import as_files, has_splits, is_name
from hdsa.errors import HdsaError
from hdsa.files import file_checksum
from hdsa.inference.coverage import Coverage
from hdsa.inference.inputs import reviews_in_memory
from hdsa.inference.mistakes import worst_mistakes
from hdsa.inference.predictor import Predictor
from hdsa.scoring.intervals import paired_difference
from hdsa.scoring.metrics import score

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Exam:
    """Labelled reviews, and what the user says of them."""

    data: Any  # a path, a corpus's name, or reviews in memory
    split: str | None
    scale: int | str | None
    label_map: str | None
    folders: Mapping[str, str]  # data_dir and cache_dir
    beside: Mapping[str, Any]  # labels, users, products and features, for a list of texts
    reading: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.split, str | None):
            raise HdsaError("The second argument is a split's name. Give the labels as labels=.")
        if self.split not in (None, *SPLITS):
            raise HdsaError(f"There is no split {self.split}. Choose train, dev or test.")

    @property
    def name(self) -> str:
        return str(self.data) if is_name(self.data) else "the reviews"

    def open(self, model: Predictor) -> tuple[Iterable[Review], Corpus | None]:
        request = model.request(labelled=True, **self.reading)
        if not is_name(self.data) and not has_splits(self.data):
            if self.split:
                raise HdsaError("One table has no splits. Leave split out, or give a dict of train, dev and test.")
            return reviews_in_memory(self.data, request, **self.beside), None
        if any(cells is not None for cells in self.beside.values()):
            raise HdsaError(f"{', '.join(self.beside)} go with a list of texts, not with a file or corpus.")
        path = Path(name := as_files({"dataset": self.data, **self.folders})["dataset"])
        layout, split = layout_of(path) if path.is_dir() else None, self.split or "test"
        if self.split is None and (layout.unsplit if layout else path.is_file() or is_live(path)):
            return read_reviews(path, request), None
        if layout and split in layout.splits and "train" not in layout.splits:
            return read_reviews(path, request, split), None
        corpus = open_labelled(str(name), model.settings.replace(**self.folders), request)
        return corpus.splits[split].reviews(), corpus


def _warn_if_trained_on(model: Predictor, exam: Exam, file: str | None) -> None:
    data = model.manifest["provenance"]["data"]
    trained = [sum for name, sum in data["source"]["checksums"].items() if name.endswith("train")]
    if file and (file == data.get("target_labels") or (file in trained and not exam.split)):
        remedy = "Score other reviews" + ", or give --split test" * (file in trained)
        log.warning("The run has trained on %s, so these scores flatter it. %s.", exam.name, remedy)


@dataclass
class Sitting:
    """What one model made of an exam."""

    rows: np.ndarray  # the places of the reviews that are scored
    truth: np.ndarray
    probabilities: np.ndarray
    comparison: Comparison
    checksum: str  # of the texts, in order
    notes: dict[str, Any]
    reviews: list[Review]  # if they were kept

    def scores(self) -> dict[str, Any]:
        return score(self.truth, self.probabilities, self.comparison) | self.notes


def _domain(model: Predictor, corpus: Corpus | None, file: str | None) -> int:
    """A run's own sources are scored as they were in training."""
    of_sources = set(model.manifest["provenance"]["data"]["source"]["checksums"].values())
    return 0 if of_sources.issuperset(corpus.record()["checksums"].values() if corpus else [file]) else model.domain


def _sit(model: Predictor, exam: Exam, keep_reviews: bool = False) -> Sitting:
    reviews, corpus = exam.open(model)
    file = (
        file_checksum(Path(exam.data))
        if is_name(exam.data) and Path(exam.data).is_file() and not is_live(Path(exam.data))
        else None
    )
    _warn_if_trained_on(model, exam, file)
    domain, counts, coverage, texts = _domain(model, corpus, file), LabelCounts(), Coverage(), hashlib.sha256()
    labels: list[Label | None] = []
    kept, parts = [], []

    def rated(review: Review) -> bool:
        counts.add(review)
        labels.append(review.label)
        texts.update(f"{len(review.text)} {review.text}".encode())
        if keep_reviews:
            kept.append(review)
        return review.label is not None

    for _, outputs in model.scored(filter(rated, reviews)):
        coverage.add(outputs)
        parts.append(model.probabilities(outputs["logits"], domain))
    if not parts:
        raise HdsaError(f"None of {exam.name} has a rating. Give labelled reviews, or another --split.")
    whole = corpus.counts() if corpus else counts
    comparison = for_scoring(model.schema.scale, whole, exam.name, bool(corpus), exam.scale, exam.label_map)
    truth = comparison.truth(labels)
    if not (scored := truth != DROPPED).any():
        raise HdsaError(f"The label map drops every review of this split of {exam.name}. Keep more ratings.")
    coverage.report()
    probabilities = np.concatenate(parts)[scored[[label is not None for label in labels]]]
    notes = {
        "dropped": int((~scored).sum()) - counts.unrated,
        "unrated": counts.unrated,
        "synthetic": bool(corpus and corpus.synthetic),
        "coverage": asdict(coverage),
    }
    return Sitting(np.flatnonzero(scored), truth[scored], probabilities, comparison, texts.hexdigest(), notes, kept)


def _difference(a: Sitting, b: Sitting) -> dict[str, Any]:
    if a.checksum != b.checksum:
        cause = "They hold out different splits, or read different columns"
        raise HdsaError(f"The runs were given different reviews. {cause}: give a file, with --text-column.")
    same_classes = len(a.comparison.classes) == len(b.comparison.classes)
    if not (same_classes and np.array_equal(a.rows, b.rows) and np.array_equal(a.truth, b.truth)):
        remedy = "Give a --label-map that suits both, or score each alone." if same_classes else "Score each alone."
        raise HdsaError(
            f"The runs are scored on different classes or labels: {a.comparison.classes} on {len(a.rows):,} reviews, "
            f"and {b.comparison.classes} on {len(b.rows):,}. {remedy}"
        )
    first, second = (each.comparison.fold_probabilities(each.probabilities) for each in (a, b))
    return paired_difference(a.truth, first, second, a.comparison)


def evaluate(model: Predictor, exam: Exam, errors: int = 0, against: Predictor | None = None) -> dict[str, Any]:
    if not isinstance(errors, int | np.integer) or errors < 0:
        raise HdsaError(f"errors is the number of mistakes to show, such as 20, not {errors!r}.")
    if against and is_name(exam.data) and is_live(Path(exam.data)):
        raise HdsaError("Two runs cannot both read a pipe. Save the reviews in a file, and name that.")
    own = _sit(model, exam, keep_reviews=bool(errors))
    scores = own.scores()
    if errors:
        scores["errors"] = worst_mistakes(own.reviews, own.rows, own.truth, own.probabilities, own.comparison, errors)
    if against:
        other = _sit(against, exam)
        scores |= {"difference": _difference(own, other), "against": other.scores()}
    return scores
