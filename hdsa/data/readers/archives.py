"""The bytes of a file, which may be compressed or alone in a zip."""

import lzma
import re
import sys
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager
from gzip import BadGzipFile
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile, ZipInfo

from hdsa.errors import HdsaError, bad_file

STDIN = Path("-")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz", ".zip": "zip"}
DAMAGED_GZIP = (EOFError, BadGzipFile, zlib.error)
# Real text packs to about a quarter of its size.
MOST_EXPANSION, ALWAYS_ALLOWED_BYTES = 100, 100_000_000


def expansion_limit(path: Path) -> int:
    return max(ALWAYS_ALLOWED_BYTES, MOST_EXPANSION * path.stat().st_size)


def expands_too_far(path: Path) -> HdsaError:
    cause = f"it expands to over {MOST_EXPANSION} times its size. If you trust it, unpack it, or save it as CSV."
    return bad_file(path, None, cause)


def require_modest(path: Path, archive: ZipFile) -> None:
    """`zipfile` never yields more than a member's declared size, so that size can be trusted."""
    if sum(member.file_size for member in archive.infolist()) > expansion_limit(path):
        raise expands_too_far(path)


def is_aside(name: str) -> bool:
    """Whether a file is there for people or for the system, and holds no data."""
    return bool(re.match(r"\.|~\$|__macosx|(readme|licen[sc]e)(\.\w+)?$", name.lower()))


def _only_member(path: Path, archive: ZipFile) -> ZipInfo:
    files = [member for member in archive.infolist() if not member.is_dir()]
    members = [member for member in files if not any(map(is_aside, Path(member.filename).parts))]
    if len(members) != 1:
        raise bad_file(path, None, f"it holds {len(members)} files, not one. Unpack it, and give a file or the folder.")
    if members[0].flag_bits & 1:
        raise bad_file(path, None, "it has a password. Unpack it first.")
    return members[0]


@contextmanager
def _damage_named(path: Path) -> Iterator[None]:
    try:
        yield
    except (*DAMAGED_GZIP, BadZipFile, lzma.LZMAError, ZstdError, OSError) as error:
        if getattr(error, "errno", None):  # the system's own fault; bzip2's has no number
            raise
        kind = COMPRESSIONS.get(path.suffix.lower(), "packed")
        raise bad_file(path, None, f"the {kind} file is cut off or damaged. Download it again.") from None
    except NotImplementedError:
        raise bad_file(path, None, "it is packed in a way that is not read. Unpack it first.") from None


def inner_name(path: Path) -> str:
    """The name of what `open_bytes` reads: `a.csv` for `a.csv.gz`, or for a zip that holds it."""
    if path.suffix.lower() == ".zip":
        with _damage_named(path), ZipFile(path) as archive:
            return Path(_only_member(path, archive).filename).name
    return path.stem if path.suffix.lower() in COMPRESSIONS else path.name


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """`-` is standard input."""
    import smart_open

    with _damage_named(path):
        if path == STDIN:
            yield sys.stdin.buffer
        elif path.suffix.lower() == ".zip":
            with ZipFile(path) as archive:
                require_modest(path, archive)
                with archive.open(_only_member(path, archive)) as member:
                    yield member
        else:
            with smart_open.open(path, "rb") as file:
                yield file
