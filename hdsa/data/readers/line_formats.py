"""Formats with one review on each line: `.ss`, libsvm and plain text."""

import re
from collections.abc import Iterator
from itertools import repeat
from pathlib import Path

from hdsa.data.readers.columns import Request, find_column, parse_feature, parse_id, parse_label
from hdsa.data.readers.lines import read_lines
from hdsa.data.review import Review
from hdsa.errors import bad_file
from hdsa.files import read_json

# What `import` leaves beside the .ss files, for what .ss cannot hold.
NOTES, NOTES_FORMAT = "corpus.json", 1

SS_LINE = re.compile(r"[^\t]*\t\t[^\t]*\t\t[^\t]+\t\t|[^\t]+\t[^\t]+\t\d+(\.0*)?\t")
SPARSE_LINE = re.compile(r"[+-]?\d+(\.0*)?(\s+\d+:[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)*\s*")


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


def read_ss(path: Path, lines: Iterator[str], request: Request) -> Iterator[tuple[int, Review]]:
    notes = path.with_name(NOTES)
    names = read_json(notes, NOTES_FORMAT)["labels"] if notes in sidecars(path) else None
    features = _ss_features(path, request)
    out_of_step = f"its reviews no longer match {features_file(path).name}. Import the original file again."
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        fields = line.split("\t\t" if "\t\t" in line.rstrip() else "\t", 3)
        try:
            if len(fields) < 4:
                raise ValueError(f"{len(fields)} fields, 4 expected: user, product, rating and text, between tabs.")
            label = parse_label(fields[2], words=False) if request.labelled else None
            if names and isinstance(label, int):
                if not 1 <= label <= len(names):
                    raise ValueError(f"{NOTES} names no rating {label}. Import the original file again.")
                label = names[label - 1]
            numbers = next(features, None)
            if numbers is None:
                raise ValueError(out_of_step)
        except ValueError as error:
            raise bad_file(path, number, str(error)) from None
        yield number, Review(fields[3].strip(), "tokens", label, parse_id(fields[0]), parse_id(fields[1]), numbers)
    if request.reading.features and next(features, None) is not None:
        raise bad_file(path, None, out_of_step)


def read_libsvm(path: Path, lines: Iterator[str], request: Request) -> Iterator[tuple[int, Review]]:
    _refuse_columns(path, request)
    for number, line in enumerate(lines, 1):
        if row := line.partition("#")[0].strip():
            if not SPARSE_LINE.fullmatch(row):
                raise bad_file(path, number, "this is not a libsvm line: a whole label, then index:value pairs.")
            label, *pairs = row.split()
            yield number, Review(" ".join(pairs), "sparse", parse_label(label) if request.labelled else None)


def read_text(path: Path, lines: Iterator[str], request: Request) -> Iterator[tuple[int, Review]]:
    _refuse_columns(path, request)
    if request.labelled:
        raise bad_file(path, None, "plain text has no ratings. Give a labelled file, or correct --input-format.")
    return ((number, Review(line.rstrip("\n"))) for number, line in enumerate(lines, 1))
