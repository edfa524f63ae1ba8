"""From what the user calls a corpus to its train, dev and test reviews."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import DataSettings, Reading
from hdsa.data.cache import cached
from hdsa.data.corpus import demo, published
from hdsa.data.corpus.splitting import SPLITS, assign_splits
from hdsa.data.readers import FORMATS, Request, has_labels, read_reviews
from hdsa.data.readers.line_formats import sidecars
from hdsa.data.readers.lines import suffix
from hdsa.data.review import NO_ID, Label, Review
from hdsa.errors import HdsaError, bad_file, suggestion
from hdsa.files import file_checksum, read_json, write_json

SPLIT_WORDS = {"train": {"train", "training"}, "dev": {"dev", "val", "valid", "validation"}, "test": {"test"}}


@dataclass(frozen=True)
class Survey:
    """What one pass over a split finds."""

    text_checksum: str
    labels: list[Label]
    has: list[str]  # of "user", "product", and "text" or "sparse"
    columns: dict[str, str | None]


@dataclass(frozen=True)
class Split:
    """A file's reviews or, with `shares`, the part of them at `place`."""

    path: Path
    request: Request
    cache_dir: str
    shares: tuple[float, ...] = ()
    place: int = 0
    seed: int = 0

    def reviews(self) -> Iterator[Review]:
        reviews = read_reviews(self.path, self.request)
        if not self.shares:
            return reviews
        folder = cached(self.cache_dir, "places", [self._file_key, self.shares, self.seed], self._write_places)
        places = np.load(folder / "places.npy")
        if self.place not in places:
            raise bad_file(self.path, None, "there are too few different reviews to split. Add more.")
        return compress(reviews, places == self.place)

    def _write_places(self, folder: Path) -> None:
        np.save(folder / "places.npy", assign_splits(read_reviews(self.path, self.request), self.shares, self.seed))

    @cached_property
    def checksum(self) -> str:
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
        return Survey(**read_json(cached(self.cache_dir, "survey", self.key, self._write_survey) / "survey.json"))

    def _write_survey(self, folder: Path) -> None:
        text, labels, has = hashlib.sha256(), set[Label | None](), set()
        for review in self.reviews():
            text.update(f"{review.form} {len(review.text)} {review.text}".encode())
            labels.add(review.label)
            has.add("sparse" if review.form == "sparse" else "text")
            has.update(role for role in ("user", "product") if getattr(review, role) != NO_ID)
        columns = review.columns or {"text": "text", "label": "rating", "user": "user", "product": "product"}
        found = sorted(label for label in labels if label is not None)
        write_json(
            folder / "survey.json",
            {"text_checksum": text.hexdigest(), "labels": found, "has": sorted(has), "columns": columns},
        )


@dataclass(frozen=True)
class Corpus:
    name: str
    splits: dict[str, Split]
    synthetic: bool = False

    @property
    def title(self) -> str:
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    def labels(self) -> list[Label]:
        """The labels of every labelled split. For scoring only."""
        return list({label for split in self.splits.values() for label in split.survey.labels})

    def record(self) -> dict[str, Any]:
        sums = {name: split.checksum for name, split in self.splits.items()}
        expected = {name: published.checksums().get(f"{self.name}/{name}.ss") for name in SPLITS}
        matches = sums == expected if self.name in published.CORPORA else None
        notes = {file.name: file_checksum(file) for split in self.splits.values() for file in sidecars(split.path)}
        return {"name": self.name, "synthetic": self.synthetic, "checksums": sums | notes, "matches_published": matches}


def split_files(folder: Path) -> dict[str, Path]:
    """Finds `train.ss`, `imdb.dev.txt.ss`, `books_test.svmlight.gz` and the like."""
    readable = [
        file
        for file in sorted(folder.glob("[!.]*"))
        if file.is_file() and suffix(file) in {*FORMATS, ".txt", ""} and not file.name.endswith(".features.tsv")
    ]
    files = {}
    for split, words in SPLIT_WORDS.items():
        found = [file for file in readable if words & set(re.split(r"[^a-z]+", file.name.lower()))]
        if len(found) > 1:
            raise bad_file(folder, None, f"{found[0].name} and {found[1].name} both look like {split}. Keep one.")
        if found:
            files[split] = found[0]
    return files


def _is_partly_downloaded(name: str, path: Path) -> bool:
    """Other files under a published name are the user's own corpus, and are never mixed with the published one."""
    if name not in published.CORPORA or not path.is_dir() or len(files := split_files(path)) == len(SPLITS):
        return False
    return all(file_checksum(file) == published.checksums()[f"{name}/{split}.ss"] for split, file in files.items())


def find_path(name: str, data_dir: str) -> Path | None:
    """Where a corpus is, or None for one that can be generated or downloaded."""
    if name in demo.DOMAINS:
        return None
    for path in (Path(name), Path(data_dir) / name):
        if path.exists() and not _is_partly_downloaded(name, path):
            return path
    if name in published.CORPORA:
        return None
    known = [*demo.DOMAINS, *published.CORPORA, *(path.name for path in Path(data_dir).glob("*/"))]
    raise HdsaError(f"There is no file or folder {name}, here or under {data_dir}.{suggestion(name, known)}")


def needs_download(name: str, data_dir: str) -> bool:
    return name in published.CORPORA and not find_path(name, data_dir)


def _obtain(name: str, settings: DataSettings) -> Path:
    if path := find_path(name, settings.data_dir):
        return path
    if name in demo.DOMAINS:
        return cached(settings.cache_dir, name, file_checksum(Path(demo.__file__)), partial(demo.write_demo, name))
    folder = Path(settings.data_dir) / name
    present = split_files(folder)
    published.download([f"{name}/{split}.ss" for split in SPLITS if split not in present], Path(settings.data_dir))
    return folder


def _files(path: Path) -> dict[str, Path]:
    files = split_files(path) if path.is_dir() else {"train": path}
    if "train" not in files:
        raise bad_file(path, None, "there is no training file in it, such as train.ss, train.csv or train.ss.gz.")
    return files


def _corpus(name: str, path: Path, splits: dict[str, Split]) -> Corpus:
    synthetic = name in demo.DOMAINS
    return Corpus(name if synthetic else path.absolute().name, splits, synthetic)


def open_labelled(name: str, settings: DataSettings, request: Request | None = None) -> Corpus:
    """A corpus with all three splits. Those that have no file are held out of the training file."""
    path = _obtain(name, settings)
    request = request or Request(settings.reading(), labelled=True)
    splits = {split: Split(file, request, settings.cache_dir) for split, file in _files(path).items()}
    if missing := [split for split in SPLITS if split not in splits]:
        whole = replace(
            splits["train"], shares=(1 - 0.1 * len(missing), *[0.1] * len(missing)), seed=settings.split_seed
        )
        splits |= {split: replace(whole, place=place) for place, split in enumerate(["train", *missing])}
    return _corpus(name, path, {split: splits[split] for split in SPLITS})


def open_unlabelled(name: str, settings: DataSettings, features: tuple[str, ...] = ()) -> Corpus:
    """A corpus whose training labels are never read. It has dev and test only if a folder holds them with labels."""
    path = _obtain(name, settings)
    request = Request(Reading(encoding=settings.encoding, features=features), hints=settings.reading())
    splits = {
        split: Split(file, replace(request, labelled=split != "train"), settings.cache_dir)
        for split, file in _files(path).items()
        if split == "train" or has_labels(file, request)
    }
    return _corpus(name, path, splits)
