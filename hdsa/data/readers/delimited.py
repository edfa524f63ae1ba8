"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, tee
from pathlib import Path

from hdsa.data.readers.columns import Table, knows
from hdsa.data.readers.grids import MOST_TITLE_LINES, is_data, known_columns, table_of
from hdsa.data.readers.lines import is_live, suffix
from hdsa.data.readers.request import Request
from hdsa.data.review import MAX_CHARACTERS, TOO_LONG
from hdsa.errors import bad_file

DELIMITERS = ",;\t|"
_BAD_QUOTES = "a quoted text is not closed properly. Double each quote inside a text, or check if the file is cut off."


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _head(path: Path, lines: Iterator[str], request: Request) -> list[str]:
    """The lines among which the header is. On a pipe, they end with the first that could start the table."""
    head = []
    for line in islice(lines, MOST_TITLE_LINES):
        head.append(line)
        rows = (_cells(line, delimiter) for delimiter in DELIMITERS)
        if is_live(path) and any(knows("text", row, request) or (row[1:] and is_data(row, request)) for row in rows):
            break
    return head


def _find_header(head: list[str], request: Request) -> tuple[int, str]:
    """The first line, and the delimiter, that name the most columns we know."""
    starts = [index for index, line in enumerate(head) if line.strip() and "".join(head[:index]).count('"') % 2 == 0]

    def merit(place: tuple[int, str]) -> tuple[int, int, bool, bool, int]:
        index, delimiter = place
        cells = _cells(head[index], delimiter)
        widths = {len(_cells(head[start], delimiter)) for start in starts if start >= index}
        known = known_columns(cells, request)
        if index and known == 1 and any(map(str.isdecimal, cells)):
            known = 0  # a review that holds a column's name, as in "5,Nice,comment"
        return known, -index, len(cells) > 1, len(widths) == 1, len(cells)

    return max(((index, delimiter) for index in starts for delimiter in DELIMITERS), key=merit)


def _quoted_rows(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    for cells in reader:
        yield reader.line_num, cells


def _tab_rows(lines: Iterator[str], width: int) -> Iterator[tuple[int, list[str]]]:
    """Spreadsheets quote TSV cells and scripts do not, so quotes count only where they make a well-formed row."""
    count = 0
    while line := next(lines, ""):
        cells, spanned = line.rstrip("\n").split("\t"), 1
        if any(cell.startswith('"') for cell in cells):
            lines, ahead = tee(lines)
            try:
                length, quoted = next(_quoted_rows(chain([line], ahead), "\t"))
            except csv.Error:
                length, quoted = 1, []
            del ahead
            swallows_rows = length > 1 and len(cells) == width and any("\t" in cell for cell in quoted)
            if len(quoted) == width and not swallows_rows:
                cells, spanned = quoted, length
                list(islice(lines, spanned - 1))
        count += spanned
        yield count, cells


def read_delimited(path: Path, lines: Iterator[str], request: Request) -> Table:
    csv.field_size_limit(MAX_CHARACTERS + 1)
    head = _head(path, lines, request)
    if not "".join(head).strip():
        return Table(iter(()))
    index, delimiter = _find_header(head, request)
    first = _cells(head[index], delimiter)
    skipped = index if is_data(first, request) else index + 1
    named_tsv = request.reading.input_format == "tsv" or suffix(path) == ".tsv"
    tabbed = delimiter == "\t" or (len(first) == 1 and named_tsv)

    def body() -> Iterator[tuple[int, list[str]]]:
        rest, line = chain(head[skipped:], lines), skipped + 1
        try:
            for consumed, cells in _tab_rows(rest, len(first)) if tabbed else _quoted_rows(rest, delimiter):
                yield line, cells
                line = skipped + 1 + consumed
        except csv.Error as error:
            raise bad_file(path, line, TOO_LONG if "field limit" in str(error) else _BAD_QUOTES) from None

    return table_of(path, index + 1, first, body(), request, f"Quote any text that holds {delimiter!r}.")
