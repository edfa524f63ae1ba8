"""Tables whose rows are lists of cells: where the header is, and which rows are reviews."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hdsa.data.readers.cells import is_number
from hdsa.data.readers.columns import USUAL_NAMES, Rows, Table, knows, numbered
from hdsa.data.readers.request import Request
from hdsa.errors import bad_file

MOST_TITLE_LINES = 20
_TOTALS = {f"{word}{end}" for word in ("Total", "TOTAL", "Totals", "Grand Total", "Sum") for end in ("", ":")}


def known_columns(cells: Sequence[str], request: Request) -> int:
    """How much a row looks like the header. A title may stand above that."""
    return sum(knows(role, cells, request) for role in USUAL_NAMES)


def is_data(cells: Sequence[str], request: Request) -> bool:
    """Whether a table's first row is a review, so that there is no header: it names no column, and holds a value."""
    if known_columns(cells, request) or list(cells) == [str(number) for number in range(len(cells))]:
        return False
    return (len(cells) > 1 and any(map(is_number, cells))) or any(map(_is_prose, cells))


def _is_prose(cell: str) -> bool:
    """A survey's header holds long questions."""
    return len(cell.split()) > 5 and "?" not in cell and not cell.endswith(":")


def _distinct(names: Iterable[str]) -> Iterator[str]:
    seen = Counter[str]()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name} ({seen[name]})"


def table_of(
    path: Path, line: int, first: list[str], body: Iterator[tuple[int, list[str]]], request: Request, remedy: str
) -> Table:
    """`first` is the header or, where there is none, the first row of `body`. `remedy` is for a ragged row."""
    names = numbered(len(first)) if is_data(first, request) else first
    header, width = list(_distinct(names)), max((place for place, name in enumerate(names, 1) if name), default=0)
    texts = [place for place, name in enumerate(names) if knows("text", [name], request)]

    def is_total(cells: list[str]) -> bool:
        return not _TOTALS.isdisjoint(cells) and all(cells[place].strip() in {"", *_TOTALS} for place in texts)

    def rows() -> Rows:
        for number, cells in body:
            if len(header) == 1:
                cells = cells or [""]
            elif not any(map(str.strip, cells)):
                continue
            if len(cells) < width or (len(cells) > len(header) and "".join(cells[len(header) :]).strip()):
                raise bad_file(path, number, f"{len(cells)} fields, {len(header)} expected. {remedy}")
            if request.labelled and texts and is_total(cells):
                raise bad_file(path, number, "this is a spreadsheet's total, not a review. Remove the row.")
            if cells == first and names is first and len(header) > 1:
                continue  # files that were joined end to end repeat their header
            yield number, dict(zip(header, cells, strict=False))

    return Table(rows(), header, line)
