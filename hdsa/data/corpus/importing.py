"""`import`: any review file to train.ss, dev.ss and test.ss."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.bars import Bar
from hdsa.config import Reading
from hdsa.data.corpus.counts import LabelCounts
from hdsa.data.corpus.ratings import natural_classes
from hdsa.data.corpus.splits import usable_files
from hdsa.data.corpus.splitting import SPLITS, assign_splits
from hdsa.data.readers import Request, read_files
from hdsa.data.readers.line_formats import NOTES, NOTES_FORMAT, features_file
from hdsa.data.review import Label, Review, chunks
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden
from hdsa.files import atomic, require_vacant, write_json

log = logging.getLogger(__name__)


def import_reviews(
    file: str | Path, out: str | Path, split: Sequence[float] = (0.8, 0.1, 0.1), seed: int = 0, **reading: Any
) -> dict[str, int]:
    """Writes the corpus folder `out`, and returns the number of reviews in each split.

    A folder keeps the dev and test files that it has. The others are cut from its training file."""
    path, request = Path(file), Request(Reading.parse(reading), labelled=True)
    if len(split) != len(SPLITS) or min(split) < 0 or not math.isclose(sum(split), 1, abs_tol=1e-6):
        raise HdsaError("--split takes three shares that add up to 1, such as 0.8,0.1,0.1.")
    if not path.is_file() and not path.is_dir():
        refuse_if_forbidden(path)
        raise bad_file(path, None, "there is no such file. `import` reads it twice, so it cannot be a pipe.")
    require_vacant(Path(out))
    layout, counts = usable_files(path, request), LabelCounts()

    def surveyed(name: str) -> Iterator[Review]:
        for review in read_files(layout.splits[name], request):
            if review.form == "sparse":
                cause = "libsvm and bags of words have no text to import. Give the file to --dataset as it is."
                raise bad_file(path, None, cause)
            counts.add(review)
            yield review
        if review.columns and name == "train":
            log.info("Columns: %s", ", ".join(f"{role} = {name}" for role, name in review.columns.items() if name))

    held_out = [0 if name in layout.splits else share for name, share in zip(SPLITS, split, strict=True)][1:]
    parts = [assign_splits(surveyed("train"), [max(1 - sum(held_out), 0), *held_out], seed)]
    parts += [np.fromiter((SPLITS.index(name) for _ in surveyed(name)), np.int8) for name in list(layout.splits)[1:]]
    places = np.concatenate(parts)
    _report(counts, layout.unused)
    with atomic(Path(out)) as folder:
        folder.mkdir()
        reviews = read_files(list(chain(*layout.splits.values())), request)
        _write(folder, reviews, places, natural_classes(counts.labels), request.reading.features)
    return dict(zip(SPLITS, np.bincount(places, minlength=len(SPLITS)).tolist(), strict=True))


def _report(counts: LabelCounts, unused: list[Path]) -> None:
    log.info("Labels %s", counts)
    for label in counts.strays():
        log.warning(
            "%s: the label %r is off the scale of the others. Training will ask about it.", counts.place(label), label
        )
    if unused:
        log.warning("Not used: %s", ", ".join(map(str, unused)))


def _write(
    folder: Path, reviews: Iterator[Review], places: np.ndarray, classes: list[Label], features: Sequence[str]
) -> None:
    from hdsa.data.text.tokenizer import tokenised

    ratings: dict[Label | None, int] = {label: rating for rating, label in enumerate(classes, 1)}
    if any(label != rating for label, rating in ratings.items()):
        write_json(folder / NOTES, {"format": NOTES_FORMAT, "labels": classes})
    with ExitStack() as stack:

        def create(path: Path) -> Any:
            return stack.enter_context(path.open("w", encoding="utf-8", newline="\n"))

        paths = {place: folder / f"{SPLITS[place]}.ss" for place in np.unique(places).tolist()}
        files = {place: create(path) for place, path in paths.items()}
        tables = {place: create(features_file(path)) for place, path in paths.items() if features}
        for table in tables.values():
            table.write("\t".join(features) + "\n")
        upcoming = iter(places)
        for chunk in chunks(Bar(reviews, "Importing", len(places), unit=" reviews", leave=False, disable=None)):
            for review, text, place in zip(chunk, tokenised(chunk), upcoming, strict=False):
                files[place].write(f"{review.user}\t\t{review.product}\t\t{ratings.get(review.label, '')}\t\t{text}\n")
                if features:
                    tables[place].write("\t".join(map(repr, review.features)) + "\n")
