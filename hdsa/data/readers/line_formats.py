"""Formats with one review on each line: `.ss`, fastText, libsvm, Blitzer's bags of words and plain text."""

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from pathlib import Path

from hdsa.data.readers.cells import parse_feature, parse_id, parse_label
from hdsa.data.readers.columns import find_column
from hdsa.data.readers.lines import read_lines
from hdsa.data.readers.request import NoLabels, Request
from hdsa.data.review import Label, Review
from hdsa.errors import bad_file
from hdsa.files import read_json

# What `import` leaves beside the .ss files, for what .ss cannot hold.
NOTES, NOTES_FORMAT = "corpus.json", 1

SS_LINE = re.compile(r"[^\t]*\t\t[^\t]*\t\t[^\t]+\t\t|[^\t]+\t\t[^\t]+\t{4}|[^\t]+\t[^\t]+\t\d+(\.0*)?\t")
SPARSE_LINE = re.compile(r"[+-]?\d+(\.0*)?(\s+\d+:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)*\s*")
FASTTEXT_LABEL, BAG_LABEL = "__label__", "#label#:"
SS_FIELDS = ("user", "product", "rating", "text")


def features_file(path: Path) -> Path:
    return path.with_name(path.name.split(".")[0] + ".features.tsv")


def sidecars(path: Path) -> list[Path]:
    """The files that `import` wrote beside `path`, if it wrote `path`."""
    imported = path.name.removesuffix(".gz") in ("train.ss", "dev.ss", "test.ss")
    return [file for file in (path.with_name(NOTES), features_file(path)) if imported and file.exists()]


def _refuse_columns(path: Path, request: Request) -> None:
    if wanted := [*request.reading.features, *filter(None, [request.id_column])]:
        cause = f"this format has no column {wanted[0]}. Use a table (CSV, JSON Lines), or `hdsa import --features`."
        raise bad_file(path, None, cause)


def _ss_features(path: Path, request: Request) -> Iterator[tuple[float, ...]]:
    table, names = features_file(path), request.reading.features
    if request.id_column or table not in sidecars(path):
        _refuse_columns(path, request)
    if not names:
        yield from repeat(())
    rows = (line.rstrip("\n").split("\t") for line in read_lines(table))
    header = next(rows, [])
    columns = [find_column([name], header) for name in names]
    if None in columns:
        raise bad_file(table, 1, f"the features are {', '.join(header)}. Import the file again with --features.")
    for cells in rows:
        row = dict(zip(header, cells, strict=True))
        yield tuple(parse_feature(column, row[column]) for column in columns if column)


def _each_line(path: Path, lines: Iterator[str], parse: Callable[[str], Review | None]) -> Iterator[Review]:
    for number, line in enumerate(lines, 1):
        try:
            review = parse(line) if line.strip() else None
        except ValueError as error:
            raise bad_file(path, number, str(error)) from None
        if review:
            review.line = number
            yield review


def _ss_label(cell: str, names: list[Label] | None) -> Label | None:
    rating = parse_label(cell)
    if isinstance(rating, str):
        raise ValueError(f"the rating {rating[:40]!r} is not a number. Write it in digits.")
    if isinstance(rating, float):
        raise ValueError(f"the rating {rating} is not a whole number. Round it, or give half stars in a CSV file.")
    if rating is None or not names:
        return rating
    if not 1 <= rating <= len(names):
        raise ValueError(f"{NOTES} names no rating {rating}. Import the original file again.")
    return names[rating - 1]


def read_ss(path: Path, lines: Iterator[str], request: Request) -> Iterator[Review]:
    notes = path.with_name(NOTES)
    names = read_json(notes, NOTES_FORMAT)["labels"] if notes in sidecars(path) else None
    features = _ss_features(path, request)
    out_of_step = f"its reviews no longer match {features_file(path).name}. Import the original file again."

    def parse(line: str) -> Review:
        fields = line.split("\t\t" if "\t\t" in line.rstrip() else "\t", 3)
        if len(fields) < 4:
            raise ValueError(f"{len(fields)} fields, 4 expected: user, product, rating and text, between tabs.")
        label = _ss_label(fields[2], names) if request.labelled else None
        if (numbers := next(features, None)) is None:
            raise ValueError(out_of_step)
        row = dict(zip(SS_FIELDS, map(str.strip, fields), strict=True)) if request.keep_row else None
        return Review(fields[3].strip(), "tokens", label, parse_id(fields[0]), parse_id(fields[1]), numbers, row=row)

    yield from _each_line(path, lines, parse)
    if request.reading.features and next(features, None) is not None:
        raise bad_file(path, None, out_of_step)


def _read_pairs(
    path: Path, lines: Iterator[str], request: Request, split: Callable[[str], tuple[str, str] | None], sparse: bool
) -> Iterator[Review]:
    """For formats whose lines `split` into a label and a text."""
    _refuse_columns(path, request)

    def parse(line: str) -> Review | None:
        if not (pair := split(line)):
            return None
        label, text = pair
        row = {"label": label, "text": text} if request.keep_row else None
        return Review(text, "sparse" if sparse else "raw", parse_label(label) if request.labelled else None, row=row)

    return _each_line(path, lines, parse)


def read_libsvm(path: Path, lines: Iterator[str], request: Request) -> Iterator[Review]:
    def split(line: str) -> tuple[str, str] | None:
        if not (row := line.partition("#")[0].strip()):
            return None
        if not SPARSE_LINE.fullmatch(row):
            raise ValueError("this is not a libsvm line: a whole label, then index:value pairs.")
        label, *pairs = row.split()
        return label, " ".join(pairs)

    return _read_pairs(path, lines, request, split, sparse=True)


def read_bags(path: Path, lines: Iterator[str], request: Request) -> Iterator[Review]:
    def split(line: str) -> tuple[str, str]:
        bag, _, label = line.partition(BAG_LABEL)
        pairs = [pair.rpartition(":") for pair in bag.split()]
        if not all(word and count.isdecimal() for word, _, count in pairs):
            raise ValueError(f"this is not a bag of words: word:count pairs, then {BAG_LABEL}positive or the like.")
        return label.strip(), " ".join(f"{word.replace(':', '_')}:{count}" for word, _, count in pairs)

    return _read_pairs(path, lines, request, split, sparse=True)


def read_fasttext(path: Path, lines: Iterator[str], request: Request) -> Iterator[Review]:
    label = re.compile(rf"(?<!\S){FASTTEXT_LABEL}(\S+)")

    def split(line: str) -> tuple[str, str]:
        if len(labels := label.findall(line)) > 1 and request.labelled:
            raise ValueError(f"the review has {len(labels)} labels. Keep one.")
        return " ".join(labels), label.sub("", line).strip()

    return _read_pairs(path, lines, request, split, sparse=False)


def read_text(path: Path, lines: Iterator[str], request: Request) -> Iterator[Review]:
    _refuse_columns(path, request)
    if request.labelled:
        raise NoLabels(f"{path}: plain text has no ratings. Give a labelled file, or correct --input-format.")
    for number, line in enumerate(lines, 1):
        text = line.rstrip("\n")
        yield Review(text, line=number, row={"text": text} if request.keep_row else None)
