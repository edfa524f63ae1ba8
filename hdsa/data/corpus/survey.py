"""One split of a corpus, and what a pass over it finds."""

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.data.cache import cached
from hdsa.data.corpus.counts import LabelCounts
from hdsa.data.corpus.splitting import assign_splits, fingerprint
from hdsa.data.readers import Request, read_files
from hdsa.data.readers.folders import class_files
from hdsa.data.readers.line_formats import sidecars
from hdsa.data.readers.lines import suffix
from hdsa.data.review import NO_ID, SEPARATOR, Label, Review
from hdsa.errors import bad_file
from hdsa.files import checksum, file_checksum, read_json, write_json


@dataclass(frozen=True)
class Survey:
    """What one pass over a split finds."""

    text_checksum: str
    counts: LabelCounts
    has: list[str]  # of "user", "product", and "text" or "sparse"
    columns: dict[str, str | None] | None  # of a table
    fingerprints: np.ndarray  # of each review's text
    rated: np.ndarray

    @property
    def labels(self) -> list[Label]:
        return self.counts.labels


@dataclass(frozen=True)
class Split:
    """A file's reviews or, with `shares`, the part of them at `place`."""

    path: Path
    request: Request
    cache_dir: str
    shares: tuple[float, ...] = ()
    place: int = 0
    seed: int = 0
    more: tuple[Path, ...] = ()  # the files after `path`, where a split has several

    @property
    def files(self) -> tuple[Path, ...]:
        return self.path, *self.more

    def reviews(self) -> Iterator[Review]:
        reviews = read_files(self.files, self.request)
        if not self.shares:
            return reviews
        folder = cached(self.cache_dir, "places", [self._file_key, self.shares, self.seed], self._write_places)
        places = np.load(folder / "places.npy")
        if self.place not in places:
            raise bad_file(self.path, None, "there are too few different reviews to split. Add more.")
        return compress(reviews, places == self.place)

    def _write_places(self, folder: Path) -> None:
        np.save(folder / "places.npy", assign_splits(read_files(self.files, self.request), self.shares, self.seed))

    @cached_property
    def checksum(self) -> str:
        if self.path.is_dir():
            return checksum([[file.parent.name, file_checksum(file)] for file in class_files(self.path)])
        if self.more:
            return checksum([[file.name, file_checksum(file)] for file in self.files])
        return file_checksum(self.path)

    @cached_property
    def _file_key(self) -> list[Any]:
        notes = [file_checksum(file) for file in sidecars(self.path)]
        reading = [self.request.reading.model_dump(), self.request.hints.model_dump(), self.request.labelled]
        return [self.checksum, notes, suffix(self.path), reading]

    @property
    def key(self) -> Any:
        return [*self._file_key, self.shares and [self.shares, self.place, self.seed]]

    @cached_property
    def survey(self) -> Survey:
        folder = cached(self.cache_dir, "survey", self.key, self._write_survey)
        stored = read_json(folder / "survey.json")
        rated, labels = np.load(folder / "rated.npy"), stored.pop("labels")
        counts = LabelCounts(
            Counter({label: count for label, count, _, _ in labels}),
            {label: (self.files[file], line) for label, _, file, line in labels},
            int((~rated).sum()),
        )
        return Survey(**stored, counts=counts, fingerprints=np.load(folder / "fingerprints.npy"), rated=rated)

    def _write_survey(self, folder: Path) -> None:
        text, counts, has, fingerprints, rated = hashlib.sha256(), LabelCounts(), set(), array("Q"), array("b")
        for review in self.reviews():
            text.update(f"{review.form} {len(review.text)} {review.text}".encode())
            counts.add(review)
            fingerprints.append(fingerprint(review.text.replace(SEPARATOR, "")))
            rated.append(review.label is not None)
            has.add("sparse" if review.form == "sparse" else "text")
            has.update(role for role in ("user", "product") if getattr(review, role) != NO_ID)
        # Files are stored by number, since the same content may come under another name.
        labels = [
            [label, counts.counts[label], self.files.index(file), line] for label, (file, line) in counts.first.items()
        ]
        found = {"text_checksum": text.hexdigest(), "labels": labels, "has": sorted(has), "columns": review.columns}
        write_json(folder / "survey.json", found)
        np.save(folder / "fingerprints.npy", np.array(fingerprints, np.uint64))
        np.save(folder / "rated.npy", np.array(rated, bool))
