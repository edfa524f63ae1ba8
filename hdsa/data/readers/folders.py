"""Which files of a folder make up each split."""

import re
from dataclasses import dataclass
from pathlib import Path

from hdsa.data.readers.archives import COMPRESSIONS, is_aside
from hdsa.data.readers.columns import Rows
from hdsa.data.readers.formats import FORMATS, PLAIN
from hdsa.data.readers.line_formats import sidecars
from hdsa.data.readers.lines import read_lines
from hdsa.errors import bad_file

SPLIT_WORDS = {
    "train": {"train", "training", "trainset"},
    "dev": {"dev", "devset", "development", "val", "valid", "validation"},
    "test": {"test", "testing", "testset"},
}
_UNLABELLED = {"unsup", "unlabeled", "unlabelled"}
_BLITZER = re.compile(r"(positive|negative|unlabell?ed)\.review(\.gz)?")
_SHARD = re.compile(r"(.*)-(\d+)-of-(\d+)")


@dataclass(frozen=True)
class Layout:
    splits: dict[str, tuple[Path, ...]]  # each is files, or one folder of class folders
    unused: list[Path]
    unsplit: bool = False  # no name tells a split, so the folder is as one file


def is_unlabelled(path: Path) -> bool:
    """Whether a class folder, or one of Blitzer's files, is named as text that has no labels."""
    return path.name.lower().removesuffix(".gz").removesuffix(".review") in _UNLABELLED


def _entries(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_aside(path.name))


def _splits_named(path: Path) -> list[str]:
    words = set(re.split(r"[^a-z]+", path.name.lower()))
    return [split for split, own in SPLIT_WORDS.items() if words & own]


def class_folders(folder: Path) -> list[Path]:
    """Subfolders that are named for a label, and hold a `.txt` file for each review."""
    return [path for path in _entries(folder) if path.is_dir() and not _splits_named(path) and _holds_texts(path)]


def _holds_texts(folder: Path) -> bool:
    names = [path.name for path in _entries(folder)]
    return 2 * sum(name.endswith(".txt") for name in names) > len(names) and "train.txt" not in names


def class_files(folder: Path) -> list[Path]:
    return [file for inner in class_folders(folder) for file in sorted(inner.glob("[!.]*.txt"))]


def read_class_folders(folder: Path, encoding: str) -> Rows:
    for number, file in enumerate(class_files(folder), 1):
        label = None if is_unlabelled(file.parent) else file.parent.name
        text = "".join(read_lines(file, encoding)).strip()
        yield number, {"file": file.relative_to(folder).as_posix(), "label": label, "text": text}


def _is_readable(path: Path) -> bool:
    if path.is_dir():
        return bool(class_folders(path))
    name = path.stem if path.suffix.lower() in COMPRESSIONS else path.name
    return Path(name).suffix.lower() in {*FORMATS, *PLAIN} and not name.endswith(".features.tsv")


def _one_split(folder: Path, split: str, files: list[Path]) -> tuple[Path, ...]:
    """One file, or all the shards of one, such as `train-00000-of-00002.parquet`."""
    shards = [shard for file in files if (shard := _SHARD.match(file.name))]
    if len(shards) == len(files) == len({shard[2] for shard in shards}) and len({(s[1], s[3]) for s in shards}) == 1:
        if len(shards) != int(shards[0][3]):
            cause = f"it has {len(shards)} of the {int(shards[0][3])} shards of {split}. Fetch the others."
            raise bad_file(folder, None, cause)
    elif len(files) > 1:
        raise bad_file(folder, None, f"{files[0].name} and {files[1].name} both look like {split}. Keep one.")
    return tuple(files)


def layout_of(folder: Path) -> Layout:
    """Finds `train.ss`, `imdb.dev.txt.ss`, `books_test.svmlight.gz`, `test/pos/1.txt` and the like."""
    entries, found = _entries(folder), dict[str, list[Path]]()
    for path in entries:
        if (named := _splits_named(path)) and _is_readable(path):
            if len(named) > 1:
                cause = f"its name fits both {named[0]} and {named[1]}, but a file is one split. Rename it for one."
                raise bad_file(path, None, cause)
            found.setdefault(named[0], []).append(path)
    splits = {split: _one_split(folder, split, found[split]) for split in SPLIT_WORDS if split in found}
    used = {file for files in splits.values() for path in files for file in (path, *sidecars(path))}
    unsplit = not splits
    if "train" not in splits:
        if files := [path for path in entries if _BLITZER.fullmatch(path.name)]:
            splits, used = {"train": tuple(files)} | splits, used | set(files)
        elif len(class_folders(folder)) > 1:
            splits = {"train": (folder,)} | splits
    for parent in (files[0] for files in splits.values() if files[0].is_dir()):
        classes = class_folders(parent)
        entries += [] if parent == folder else _entries(parent)
        entries += [path for inner in classes for path in _entries(inner) if path.suffix != ".txt"]
        used.update(classes)
    return Layout(splits, [path for path in entries if path not in used], unsplit and bool(splits))
