"""`import`: any review file to train.ss, dev.ss and test.ss."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from hdsa.config import Reading
from hdsa.data.corpus.ratings import natural_classes
from hdsa.data.corpus.splitting import SPLITS, assign_splits
from hdsa.data.readers import Request, read_reviews
from hdsa.data.readers.line_formats import NOTES, NOTES_FORMAT, features_file
from hdsa.data.review import Label, Review, chunks
from hdsa.errors import HdsaError, bad_file
from hdsa.files import atomic, require_vacant, write_json


def import_reviews(
    file: str | Path, out: str | Path, split: Sequence[float] = (0.8, 0.1, 0.1), seed: int = 0, **reading: Any
) -> dict[str, int]:
    """Writes the corpus folder `out`, and returns the number of reviews in each split."""
    path, request = Path(file), Request(Reading.parse(reading), labelled=True)
    if len(split) != len(SPLITS) or min(split) < 0 or not math.isclose(sum(split), 1, abs_tol=1e-6):
        raise HdsaError("--split takes three shares that add up to 1, such as 0.8,0.1,0.1.")
    if not path.is_file():
        raise bad_file(path, None, "there is no such file. `import` reads it twice, so it cannot be a pipe.")
    require_vacant(Path(out))
    labels: set[Label] = set()

    def surveyed() -> Iterator[Review]:
        for review in read_reviews(path, request):
            if review.form == "sparse":
                raise bad_file(path, None, "libsvm has no text to import. Give it to --dataset as it is.")
            labels.update([] if review.label is None else [review.label])
            yield review

    places = assign_splits(surveyed(), split, seed)
    with atomic(Path(out)) as folder:
        folder.mkdir()
        _write(folder, read_reviews(path, request), places, natural_classes(labels), request.reading.features)
    return dict(zip(SPLITS, np.bincount(places, minlength=len(SPLITS)).tolist(), strict=True))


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
        for chunk in chunks(tqdm(reviews, "Importing", len(places), unit=" reviews", leave=False, disable=None)):
            for review, text, place in zip(chunk, tokenised(chunk), upcoming, strict=False):
                files[place].write(f"{review.user}\t\t{review.product}\t\t{ratings[review.label]}\t\t{text}\n")
                if features:
                    tables[place].write("\t".join(map(repr, review.features)) + "\n")
