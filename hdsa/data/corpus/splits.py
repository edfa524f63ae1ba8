"""From what the user calls a corpus to its train, dev and test reviews."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hdsa.config import DataSettings, Reading
from hdsa.data.corpus import demo, published
from hdsa.data.corpus.counts import HIDDEN, LabelCounts
from hdsa.data.corpus.locating import find_path, needs_download, obtain
from hdsa.data.corpus.splitting import SPLITS
from hdsa.data.corpus.survey import Split
from hdsa.data.readers import NoLabels, Request, read_files
from hdsa.data.readers.folders import Layout, layout_of
from hdsa.data.readers.line_formats import sidecars
from hdsa.errors import bad_file
from hdsa.files import file_checksum

__all__ = ["Corpus", "Split", "find_path", "needs_download", "open_labelled", "open_unlabelled", "usable_files"]

log = logging.getLogger(__name__)

HELD_OUT_SHARE = 0.1


@dataclass(frozen=True)
class Corpus:
    name: str
    path: Path
    splits: dict[str, Split]
    synthetic: bool = False
    unused: list[Path] = field(default_factory=list)  # files in its folder

    @property
    def title(self) -> str:
        return f"{self.name} (synthetic)" if self.synthetic else self.name

    def counts(self) -> LabelCounts:
        """The labels of every labelled split. For scoring only."""
        return LabelCounts.join(split.survey.counts for split in self.splits.values() if split.request.labelled)

    def training_counts(self) -> LabelCounts:
        """The labels of the training file, with those that are held out of it."""
        train = self.splits["train"]
        return LabelCounts.join(split.survey.counts for split in self.splits.values() if split.path == train.path)

    def record(self) -> dict[str, Any]:
        sums = {name: split.checksum for name, split in self.splits.items()}
        expected = {name: published.checksums().get(f"{self.name}/{name}.ss") for name in SPLITS}
        matches = sums == expected if self.name in published.CORPORA else None
        notes = {file.name: file_checksum(file) for split in self.splits.values() for file in sidecars(split.path)}
        return {"name": self.name, "synthetic": self.synthetic, "checksums": sums | notes, "matches_published": matches}


def usable_files(path: Path, request: Request, wanted: Sequence[str] = SPLITS) -> Layout:
    """The files of each split. A dev or test file that has no labels is among the unused."""
    layout = layout_of(path) if path.is_dir() else Layout({"train": (path,)}, [])
    if "train" not in layout.splits:
        cause = (
            "there is no training file in it, such as train.csv or train.ss.gz. Rename one, or give the file itself."
        )
        raise bad_file(path, None, cause)
    splits, unused = {}, list(layout.unused)
    for name, files in layout.splits.items():
        if name not in wanted:
            unused += files
        elif name != "train" and (reason := _why_unlabelled(files, request)):
            log.warning("The %s file is not scored. %s", name, reason)
            unused += files
        else:
            splits[name] = files
    return Layout(splits, unused)


def _why_unlabelled(files: tuple[Path, ...], request: Request) -> str | None:
    try:
        if all(review.label in (None, HIDDEN) for review in read_files(files, replace(request, labelled=True))):
            return f"{files[0]}: every label is {HIDDEN}, which stands for a hidden one."
    except NoLabels as reason:
        return str(reason)
    return None


def _open(name: str, settings: DataSettings, request: Request, wanted: Sequence[str] = SPLITS) -> Corpus:
    path = obtain(name, settings)
    layout, scored = usable_files(path, request, wanted), replace(request, labelled=True)
    splits = {
        split: Split(files[0], request if split == "train" else scored, settings.cache_dir, more=files[1:])
        for split, files in layout.splits.items()
    }
    synthetic = name in demo.DOMAINS
    return Corpus(name if synthetic else path.absolute().name, path, splits, synthetic, layout.unused)


def open_labelled(name: str, settings: DataSettings, request: Request | None = None) -> Corpus:
    """A corpus with all three splits. Those that have no labelled file are held out of the training file."""
    corpus = _open(name, settings, request or Request(settings.reading(), labelled=True))
    splits = dict(corpus.splits)
    if missing := [split for split in SPLITS if split not in splits]:
        shares = (1 - HELD_OUT_SHARE * len(missing), *[HELD_OUT_SHARE] * len(missing))
        whole = replace(splits["train"], shares=shares, seed=settings.split_seed)
        splits |= {split: replace(whole, place=place) for place, split in enumerate(["train", *missing])}
    return replace(corpus, splits={split: splits[split] for split in SPLITS})


def target_request(settings: DataSettings, features: tuple[str, ...] = (), labelled: bool = False) -> Request:
    """How a target's files are read: by the target's own column options, or else as the source's are."""
    columns = {"text_column": settings.target_text_column, "label_column": settings.target_label_column}
    reading = Reading.parse({"encoding": settings.encoding, "features": features, **columns})
    return Request(reading, settings.reading(), labelled, of_target=True)


def open_unlabelled(name: str, settings: DataSettings) -> Corpus:
    """A corpus whose training labels are never read. It has dev and test only if a folder holds them with labels."""
    return _open(name, settings, target_request(settings, settings.features))


def open_text(name: str, settings: DataSettings) -> Corpus:
    """The training text of a corpus, under the target's text column or the source's if it has one of them."""
    hints = settings.reading().replace(text_column=settings.target_text_column or settings.text_column)
    return _open(name, settings, Request(Reading(encoding=settings.encoding), hints, of_target=True), ["train"])
