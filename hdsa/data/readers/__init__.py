"""One set of readers for every command. All of them stream."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hdsa.data.readers import line_formats
from hdsa.data.readers.columns import Columns, Table
from hdsa.data.readers.delimited import read_delimited
from hdsa.data.readers.folders import class_folders, is_unlabelled, layout_of, read_class_folders
from hdsa.data.readers.formats import FORMATS, PLAIN, UNKNOWN_KIND, format_of
from hdsa.data.readers.lines import STDIN, is_live, read_lines, suffix
from hdsa.data.readers.request import NoLabels, Request
from hdsa.data.readers.structured import read_examples, read_json, read_parquet
from hdsa.data.readers.tagged import OPENING, read_tagged
from hdsa.data.readers.workbook import read_workbook
from hdsa.data.review import Label, Review
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden

__all__ = ["NoLabels", "Request", "read_files", "read_reviews", "reviews_of_rows"]

log = logging.getLogger(__name__)

PEEKED_ROWS = 100
LINE_READERS = {
    "ss": line_formats.read_ss,
    "libsvm": line_formats.read_libsvm,
    "fasttext": line_formats.read_fasttext,
    "blitzer": line_formats.read_bags,
    "text": line_formats.read_text,
}


def read_reviews(path: Path, request: Request, split: str | None = None) -> Iterator[Review]:
    """The reviews of a file, of standard input (`-`), or of a corpus folder: all of them, or the files of `split`."""
    files = [path]
    if path.is_dir():
        layout = layout_of(path)
        files = list(layout.splits[split] if split else chain(*layout.splits.values()))
        if not files:
            raise bad_file(path, None, "no file in this folder is named for a split. Give one of its files.")
        log.info("Reading %s", ", ".join(map(str, files)))
        if layout.unused:
            log.warning("Not used in %s: %s", path, ", ".join(file.name for file in layout.unused))
    yield from read_files(files, request)


def read_files(files: Sequence[Path], request: Request) -> Iterator[Review]:
    """The reviews of several files as one stream. A folder among them is one of class folders."""

    def of(path: Path) -> Request:
        return replace(request, labelled=False) if len(files) > 1 and is_unlabelled(path) else request

    return _checked(((path, _read(path, of(path))) for path in files), request)


def reviews_of_rows(name: str, rows: Iterable[Mapping[str, Any]], request: Request) -> Iterator[Review]:
    """The reviews of a table in memory, whose columns are chosen as a file's are. Messages call it `name`."""
    named = ({str(column): cell for column, cell in row.items()} for row in rows)
    return _checked([(Path(name), _from_table(Path(name), Table(enumerate(named, 1)), request))], request)


def _checked(files: Iterable[tuple[Path, Iterator[Review]]], request: Request) -> Iterator[Review]:
    labels: set[Label | None] = {None}
    for path, reviews in files:
        review = None
        for review in reviews:
            review.file = path
            if review.label not in labels:
                _refuse_clash(review, labels - {None})
                labels.add(review.label)
            yield review
        if review is None:
            raise bad_file(path, None, "there are no reviews in it. Check that it is the right file.")
    if request.labelled and len(labels) == 1:
        raise NoLabels(f"{path}: none of its reviews has a rating. Check {request.option('label')}.")


def _refuse_clash(review: Review, earlier: set[Any]) -> None:
    label = review.label
    if len(earlier) > 1000:
        raise bad_file(review.file, None, "it has over 1,000 different labels. Check --label-column.")
    for other in earlier:
        if isinstance(label, str) != isinstance(other, str):
            cause = f"the labels mix numbers and words: {other!r}, {label!r}. Use one kind."
            raise bad_file(review.file, review.line, cause)
        if str(label).lower() == str(other).lower():
            cause = f"the label {label!r} is also written {other!r}. Use one spelling."
            raise bad_file(review.file, review.line, cause)


def _from_table(path: Path, table: Table, request: Request) -> Iterator[Review]:
    head = list(islice(table.rows, 1 if is_live(path) else PEEKED_ROWS))
    if not head:
        return
    # A JSON row may leave a field out, so the first rows together stand for the header.
    header = table.header or list({name: None for _, row in head for name in row})
    columns = Columns(path, table.line or head[0][0], header, [row for _, row in head], request)
    for number, row in chain(head, table.rows):
        try:
            yield columns.review(number, row)
        except ValueError as error:
            raise bad_file(path, number, str(error)) from None


def _read(path: Path, request: Request) -> Iterator[Review]:
    if path != STDIN and not path.exists():
        refuse_if_forbidden(path)
        raise bad_file(path, None, "there is no such file. Check the path.")
    if path.is_dir() and class_folders(path):
        return _from_table(path, Table(read_class_folders(path, request.reading.encoding)), request)
    match kind := request.reading.input_format or FORMATS.get(suffix(path)):
        case "parquet":
            return _from_table(path, Table(read_parquet(path)), request)
        case "tfrecord":
            return _from_table(path, Table(read_examples(path)), request)
        case "xlsx":
            return _from_table(path, read_workbook(path, request), request)
    return _read_text_file(path, kind, request)


def _read_text_file(path: Path, kind: str | None, request: Request) -> Iterator[Review]:
    lines = read_lines(path, request.reading.encoding, long_lines=kind == "jsonl")
    if kind in (None, "blitzer"):
        plain = suffix(path) in PLAIN
        try:
            first, lines = _peek(lines)
        except HdsaError:
            if kind or plain or request.reading.encoding != "utf-8":
                raise
            first = ""
        kind = kind or format_of(first, request)
        if kind is None or (kind == "text" and not plain):
            raise bad_file(path, None, UNKNOWN_KIND)
        if first.strip() == OPENING:
            return _from_table(path, Table(read_tagged(path, lines)), request)
    if kind in LINE_READERS:
        return LINE_READERS[kind](path, lines, request)
    table = Table(read_json(path, lines, request)) if kind == "jsonl" else read_delimited(path, lines, request)
    return _from_table(path, table, request)


def _peek(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """The first line that is not blank, and all the lines again."""
    head = [""]
    for line in islice(lines, PEEKED_ROWS):
        head.append(line)
        if line.strip():
            break
    return head[-1], chain(head[1:], lines)
