"""The lines of a text file, with the faults of real downloads named."""

import io
import math
import re
from collections.abc import Iterator
from pathlib import Path

from hdsa.data.readers.archives import (
    COMPRESSIONS,
    DAMAGED_GZIP,
    STDIN,
    expands_too_far,
    expansion_limit,
    inner_name,
    open_bytes,
)
from hdsa.data.review import MAX_CHARACTERS, TOO_LONG
from hdsa.errors import bad_file

__all__ = ["DAMAGED_GZIP", "STDIN", "is_live", "read_lines", "refuse_placeholder", "suffix"]

_UNDECODED = re.compile("[\udc80-\udcff]")


def suffix(path: Path) -> str:
    """The ending that tells the format: `.csv` for `a.CSV.gz`."""
    return Path(inner_name(path)).suffix.lower()


def is_live(path: Path) -> bool:
    """Whether lines may be slow to come, so that nothing is read ahead."""
    return path == STDIN or path.is_fifo() or path.is_char_device()


def refuse_placeholder(path: Path, first_line: str, what: str) -> None:
    if first_line.startswith("version https://git-lfs"):
        raise bad_file(path, 1, f"this is a Git LFS pointer, not {what}. Run `git lfs pull`.")
    if first_line.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise bad_file(path, 1, f"this is a web page, not {what}. Download it again.")


def read_lines(path: Path, encoding: str = "utf-8", what: str = "the data", long_lines: bool = False) -> Iterator[str]:
    """Yields lines with their endings as `\\n`. `-` is standard input. `long_lines` may hold many reviews each."""
    remedy = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
    room = expansion_limit(path) if path.suffix.lower() in COMPRESSIONS else math.inf
    longest = int(min(room, 2**62)) if long_lines else MAX_CHARACTERS
    with open_bytes(path) as source:
        file = io.TextIOWrapper(source, "utf-8-sig" if encoding == "utf-8" else encoding, "surrogateescape")
        try:
            for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                if number == 1:
                    refuse_placeholder(path, line[:100], what)
                if (number == 1 and "\0" in line) or (not line.isascii() and _UNDECODED.search(line)):
                    raise bad_file(path, number, f"this is not {encoding.upper()} text. {remedy}")
                if (room := room - len(line)) < 0:
                    raise expands_too_far(path)
                if len(line) > longest:
                    raise bad_file(path, number, TOO_LONG)
                yield line
        except UnicodeError:
            raise bad_file(path, None, f"this is not {encoding.upper()} text. {remedy}") from None
