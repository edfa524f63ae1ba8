"""The lines of a text file, with the faults of real downloads named."""

import io
import re
import sys
import zlib
from collections.abc import Iterator
from gzip import BadGzipFile
from pathlib import Path

from hdsa.data.review import MAX_CHARACTERS, TOO_LONG
from hdsa.errors import bad_file

STDIN = Path("-")
DAMAGED_GZIP = (EOFError, BadGzipFile, zlib.error)
_UNDECODED = re.compile("[\udc80-\udcff]")


def suffix(path: Path) -> str:
    """The ending that tells the format: `.csv` for `a.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def refuse_placeholder(path: Path, first_line: str, what: str) -> None:
    if first_line.startswith("version https://git-lfs"):
        raise bad_file(path, 1, f"this is a Git LFS pointer, not {what}. Run `git lfs pull`.")
    if first_line.lstrip().lower().startswith(("<!doctype html", "<html")):
        raise bad_file(path, 1, f"this is a web page, not {what}. Download it again.")


def read_lines(path: Path, encoding: str = "utf-8", what: str = "the data") -> Iterator[str]:
    """Yields lines with their endings as `\\n`. `-` is standard input."""
    import smart_open

    source = sys.stdin.buffer if path == STDIN else smart_open.open(path, "rb")
    remedy = "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
    with io.TextIOWrapper(source, "utf-8-sig" if encoding == "utf-8" else encoding, "surrogateescape") as file:
        try:
            for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS + 1), ""), 1):
                if number == 1:
                    refuse_placeholder(path, line, what)
                if (number == 1 and "\0" in line) or (not line.isascii() and _UNDECODED.search(line)):
                    raise bad_file(path, number, f"this is not {encoding.upper()} text. {remedy}")
                if len(line) > MAX_CHARACTERS:
                    raise bad_file(path, number, TOO_LONG)
                yield line
        except DAMAGED_GZIP:
            raise bad_file(path, None, "the gzip file is cut off or damaged. Download it again.") from None
        except UnicodeError:
            raise bad_file(path, None, f"this is not {encoding.upper()} text. {remedy}") from None
