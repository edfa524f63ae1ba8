"""CSV and TSV, as spreadsheets and scripts write them."""

import csv
from collections.abc import Iterator
from itertools import chain, islice, tee
from pathlib import Path

from hdsa.data.readers.columns import USUAL_NAMES, Columns, Request, Rows
from hdsa.data.review import MAX_CHARACTERS, TOO_LONG
from hdsa.errors import bad_file

DELIMITERS = ",;\t|"
MOST_TITLE_LINES = 20


def _cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])]


def _find_header(head: list[str], request: Request) -> tuple[int, str]:
    """The first line, and the delimiter, that name the most columns we know. A title may stand above it."""

    def known_columns(place: tuple[int, str]) -> tuple[int, int, int]:
        cells = _cells(head[place[0]], place[1])
        known = sum(request.find(role, cells) is not None for role in USUAL_NAMES)
        return known, -place[0], len(cells)

    unquoted = [index for index, line in enumerate(head) if line.strip() and "".join(head[:index]).count('"') % 2 == 0]
    places = [(index, delimiter) for index in unquoted for delimiter in DELIMITERS]
    return max(places, key=known_columns)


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


def _is_total(cells: list[str], text: str) -> bool:
    def says_total(cell: str) -> bool:
        return cell.strip().rstrip(":") in ("Total", "TOTAL", "Totals", "Grand Total", "Sum")

    return says_total(text) or (not text.strip() and any(map(says_total, cells)))


def read_delimited(path: Path, lines: Iterator[str], request: Request) -> Rows:
    csv.field_size_limit(MAX_CHARACTERS + 1)
    head = list(islice(lines, MOST_TITLE_LINES))
    if not "".join(head).strip():
        return
    index, delimiter = _find_header(head, request)
    header = _cells(head[index], delimiter)
    columns = Columns(path, index + 1, header, request)
    for name in filter(None, [*columns.roles.values(), *columns.features]):
        if header.count(name) > 1:
            raise bad_file(path, index + 1, f"two columns are called {name}. Rename one.")
    width = max(place for place, name in enumerate(header, 1) if name)
    body = chain(head[index + 1 :], lines)
    named_tsv = request.reading.input_format == "tsv" or ".tsv" in path.name.lower()
    tabbed = delimiter == "\t" or (len(header) == 1 and named_tsv)
    line = index + 2
    try:
        for consumed, cells in _tab_rows(body, len(header)) if tabbed else _quoted_rows(body, delimiter):
            if len(header) == 1:
                cells = cells or [""]
            if len(header) == 1 or "".join(cells).strip():
                if len(cells) < width or "".join(cells[len(header) :]).strip():
                    cause = f"{len(cells)} fields, {len(header)} expected. Quote any text that holds {delimiter!r}."
                    raise bad_file(path, line, cause)
                row = dict(zip(header, cells, strict=False))
                if request.labelled and _is_total(cells, row[str(columns.roles["text"])]):
                    raise bad_file(path, line, "this is a spreadsheet's total, not a review. Remove the row.")
                yield line, row
            line = index + 2 + consumed
    except csv.Error as error:
        quotes = (
            "a quoted text is not closed properly. Double each quote inside a text, or check if the file is cut off."
        )
        raise bad_file(path, line, TOO_LONG if "field limit" in str(error) else quotes) from None
