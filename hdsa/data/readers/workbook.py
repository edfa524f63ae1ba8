"""Excel workbooks."""

import warnings
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from hdsa.data.readers.archives import open_bytes, require_modest
from hdsa.data.readers.columns import Table, knows
from hdsa.data.readers.grids import MOST_TITLE_LINES, is_data, known_columns, table_of
from hdsa.data.readers.request import Request
from hdsa.errors import bad_file


def _sheet_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, as a CSV file would have them. A formula gives its last value."""
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # some programs declare wrong ones
    for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
        cells = ["" if value is None else unescape(str(value)) for value in values]
        while cells and not cells[-1].strip():
            cells.pop()
        if cells:
            yield number, cells


def _rows(path: Path, request: Request) -> Iterator[tuple[int, list[str]]]:
    """Those of the one sheet that holds reviews."""
    import openpyxl

    def has_reviews(sheet: Any) -> bool:
        return any(knows("text", cells, request) for _, cells in islice(_sheet_rows(sheet), MOST_TITLE_LINES))

    with open_bytes(path) as file:
        try:
            require_modest(path, ZipFile(file))
            with warnings.catch_warnings(action="ignore"):  # about styles
                sheets = openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets
            filled = [sheet for sheet in sheets if next(_sheet_rows(sheet), None)]
            if len(found := list(filter(has_reviews, filled)) or filled) > 1:
                names = ", ".join(sheet.title for sheet in found)
                raise bad_file(path, None, f"several sheets may hold reviews: {names}. Save one as a file of its own.")
            for sheet in found:
                yield from _sheet_rows(sheet)
        except BadZipFile, KeyError, IndexError, OSError, SyntaxError, TypeError, ValueError:
            raise bad_file(path, None, "this is not a whole .xlsx workbook. Save it again, or as CSV.") from None


def read_workbook(path: Path, request: Request) -> Table:
    rows = _rows(path, request)
    if not (head := list(islice(rows, MOST_TITLE_LINES))):
        return Table(iter(()))
    index = max(range(len(head)), key=lambda index: (known_columns(head[index][1], request), -index))
    width = max(len(cells) for _, cells in head[index:])

    def padded(cells: list[str]) -> list[str]:
        return cells + [""] * (width - len(cells))

    line, first = head[index][0], padded([cell.strip() for cell in head[index][1]])
    body = chain(head[index if is_data(first, request) else index + 1 :], rows)
    remedy = "Give each column a name."
    return table_of(path, line, first, ((number, padded(cells)) for number, cells in body), request, remedy)
