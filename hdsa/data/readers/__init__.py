"""One set of readers for every command. All of them stream."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from hdsa.data.readers.columns import Columns, Request, Rows
from hdsa.data.readers.delimited import read_delimited
from hdsa.data.readers.line_formats import SPARSE_LINE, SS_LINE, read_libsvm, read_ss, read_text
from hdsa.data.readers.lines import STDIN, read_lines, suffix
from hdsa.data.readers.structured import read_examples, read_json_lines, read_parquet
from hdsa.data.review import Label, Review
from hdsa.errors import HdsaError, bad_file

__all__ = ["Request", "has_labels", "read_reviews"]

log = logging.getLogger(__name__)

FORMATS = {
    **{".ss": "ss", ".csv": "csv", ".tsv": "tsv", ".parquet": "parquet"},
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], "libsvm"),
    **dict.fromkeys([".tfrecord", ".tfrecords"], "tfrecord"),
}
LINE_READERS = {"ss": read_ss, "libsvm": read_libsvm, "text": read_text}
PEEKED_ROWS = 100


def _format_of(first_line: str, request: Request) -> str:
    """For `.txt` files and standard input, whose names do not tell."""
    if SS_LINE.match(first_line):
        return "ss"
    if ":" in first_line and SPARSE_LINE.fullmatch(first_line):
        return "libsvm"
    if first_line.lstrip().startswith('{"'):
        return "jsonl"
    headers = (first_line.strip().split(delimiter) for delimiter in ",;\t")
    is_header = ", " not in first_line and any(len(cells) > 1 and request.find("text", cells) for cells in headers)
    return "csv" if is_header else "text"


def _from_rows(path: Path, rows: Rows, request: Request) -> Iterator[tuple[int, Review]]:
    # A JSON row may leave a field out, so the first rows together stand for the header.
    head = list(islice(rows, PEEKED_ROWS))
    if not head:
        return
    columns = Columns(path, head[0][0], list({name: None for _, row in head for name in row}), request)
    for number, row in chain(head, rows):
        try:
            yield number, columns.review(row)
        except ValueError as error:
            raise bad_file(path, number, str(error)) from None


def _numbered_reviews(path: Path, request: Request) -> Iterator[tuple[int, Review]]:
    if path != STDIN and (not path.exists() or path.is_dir()):
        raise bad_file(path, None, "there is no such file. Check the path.")
    if suffix(path) in (".xlsx", ".xls", ".ods", ".zip"):
        raise bad_file(path, None, "workbooks and archives are not read. Save the reviews as CSV.")
    kind = request.reading.input_format or FORMATS.get(suffix(path))
    if kind in ("parquet", "tfrecord"):
        return _from_rows(path, read_parquet(path) if kind == "parquet" else read_examples(path), request)
    lines = read_lines(path, request.reading.encoding)
    head = list(islice(lines, PEEKED_ROWS))
    lines = chain(head, lines)
    kind = kind or _format_of(next(filter(str.strip, head), ""), request)
    if kind in LINE_READERS:
        return LINE_READERS[kind](path, lines, request)
    rows = read_json_lines(path, lines) if kind == "jsonl" else read_delimited(path, lines, request)
    return _from_rows(path, rows, request)


def read_reviews(path: Path, request: Request) -> Iterator[Review]:
    spellings: dict[str, Label] = {}
    number = 0
    for number, review in _numbered_reviews(path, request):
        if (label := review.label) is not None:
            twin = spellings.setdefault(str(label).lower(), label)
            first = next(iter(spellings.values()))
            if type(label) is not type(first):
                raise bad_file(path, number, f"the labels mix numbers and words: {first!r}, {label!r}. Use one kind.")
            if label != twin:
                raise bad_file(path, number, f"the label {label!r} is also written {twin!r}. Use one spelling.")
        yield review
    if not number:
        raise bad_file(path, None, "there are no reviews in it. Check that it is the right file.")


def has_labels(path: Path, request: Request) -> bool:
    """Whether the file's first review carries a label. If not, the log says why."""
    try:
        return bool(next(read_reviews(path, replace(request, labelled=True))))
    except HdsaError as error:
        log.warning("This file will not be scored. %s", error)
        return False
