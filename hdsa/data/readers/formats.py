"""Which format a file has."""

import re

from hdsa.data.readers.columns import knows
from hdsa.data.readers.line_formats import BAG_LABEL, FASTTEXT_LABEL, SPARSE_LINE, SS_LINE
from hdsa.data.readers.request import Request
from hdsa.data.readers.tagged import OPENING

FORMATS = {
    **{".ss": "ss", ".csv": "csv", ".tsv": "tsv", ".xlsx": "xlsx", ".parquet": "parquet", ".review": "blitzer"},
    **dict.fromkeys([".json", ".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".svm", ".libsvm", ".svmlight"], "libsvm"),
    **dict.fromkeys([".tfrecord", ".tfrecords"], "tfrecord"),
}
# The only endings under which a file may be plain text.
PLAIN = (".txt", "")
UNKNOWN_KIND = (
    "this kind of file is not read. Save it as CSV, .xlsx or JSON Lines, and unpack any archive. "
    "If it has one review on each line, rename it to end in .txt."
)
_JSON = re.compile(r'\s*(\{\s*"|\[\s*\{|[\[{]\s*$)')
_LABEL_AND_TEXT = re.compile(r'"-?\d+","|-?\d+\t[^\t]+$|[^\t]+\t-?\d+$')


def format_of(first_line: str, request: Request) -> str | None:
    """For files whose names do not tell. None is markup of some other kind."""
    line = first_line.strip()
    if SS_LINE.match(first_line):
        return "ss"
    if line.startswith(FASTTEXT_LABEL):
        return "fasttext"
    if _JSON.match(line):
        return "jsonl"
    if line == OPENING or f" {BAG_LABEL}" in line:
        return "blitzer"
    if ":" in line and SPARSE_LINE.fullmatch(line):
        return "libsvm"
    if line.startswith(("<?xml", "%PDF", "{\\rtf")):
        return None
    headers = (line.split(delimiter) for delimiter in ",;\t|")
    is_header = ", " not in line and any(len(cells) > 1 and _is_header(cells, request) for cells in headers)
    return "csv" if is_header or _LABEL_AND_TEXT.match(line) else "text"


def _is_header(cells: list[str], request: Request) -> bool:
    """A table whose text column has an unusual name is known by its label column."""
    names_only = all(len(cell.split()) <= 1 for cell in cells)
    return knows("text", cells, request) or (names_only and knows("label", cells, request))
