"""The reviews of Blitzer et al. (2007). They look like XML, but escape nothing, so no XML parser reads them."""

import re
from collections.abc import Iterator
from pathlib import Path

from hdsa.data.readers.columns import Rows
from hdsa.errors import bad_file

OPENING, CLOSING = "<review>", "</review>"
_FIELD = re.compile(r"<(\w+)>")


def read_tagged(path: Path, lines: Iterator[str]) -> Rows:
    """Each tag stands on a line of its own."""
    numbered = enumerate(lines, 1)

    def until(closing: str) -> Iterator[str]:
        for _, line in numbered:
            if line.strip() == closing:
                return
            if line.strip() == OPENING:
                break
            yield line
        raise bad_file(path, start, f"this review lacks {closing}. Check if the file is cut off.")

    for start, line in numbered:
        if line.strip() == OPENING:
            fields = filter(None, (_FIELD.fullmatch(inner.strip()) for inner in until(CLOSING)))
            row = {field[1]: "".join(until(f"</{field[1]}>")).strip() for field in fields}
            if not row:
                raise bad_file(path, start, "this review has no field. Put each tag on a line of its own.")
            yield start, row
        elif line.strip():
            raise bad_file(path, start, f"this is outside any {OPENING}. Remove it.")
