"""Safe writing, and checksums."""

import errno
import glob
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from hdsa.errors import HdsaError, bad_file

PARTIAL = ".partial-"
HELD = ".held"  # the lock beside a partial file, which the system frees when its writer dies
PAGE_MARK = b"\n<!-- Written by hdsa, which may replace this page. -->\n"
FORMAT_1_PAGE = re.compile(
    rb"\s*<!doctype html>.*default-src 'none'.*<title>(hdsa report|What decided these ratings)</title>", re.DOTALL
)


class DiskFull(HdsaError, OSError):
    pass


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which becomes `path` only if the block succeeds."""
    path = path.resolve()
    scratch = path.with_name(f"{PARTIAL}{uuid4().hex[:8]}-{path.name}")
    with _explaining_failed_writes(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(path)
        with _holding(scratch), _explaining_failed_writes(path):  # while the partial file still fills the disk
            yield scratch
            for file in filter(Path.is_file, [scratch, *scratch.rglob("*")]):
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            if scratch.is_dir():
                require_vacant(path)
            scratch.replace(path)


@contextmanager
def _holding(scratch: Path, wait: bool = True) -> Iterator[None]:
    """Claims a scratch path, and leaves nothing of it behind."""
    lock = scratch.with_name(scratch.name + HELD)
    with FileLock(lock, blocking=wait):
        try:
            yield
        finally:
            remove(scratch)
            with suppress(OSError):
                lock.unlink()


def _remove_abandoned(path: Path) -> None:
    """Removes what killed writers of `path` left."""
    pattern = f"{PARTIAL}{'[0-9a-f]' * 8}-{glob.escape(path.name)}"
    for found in [*path.parent.glob(pattern), *path.parent.glob(pattern + HELD)]:
        with suppress(Timeout, PermissionError), _holding(found.with_name(found.name.removesuffix(HELD)), wait=False):
            pass


@contextmanager
def _explaining_failed_writes(path: Path) -> Iterator[None]:
    """TensorFlow, Arrow and NumPy each report a full disk in their own way."""
    try:
        yield
    except HdsaError:
        raise
    except Exception as error:
        causes = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
        named = [cause for cause in causes if cause in str(error)]
        if not named and (not path.parent.is_dir() or shutil.disk_usage(path.parent).free):
            raise
        remedy = "Free some space there, then run the command again. Training goes on with --resume."
        raise DiskFull(f"Cannot write {path}: {(named or causes)[0]}. {remedy}") from None


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def require_vacant(folder: Path) -> None:
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise HdsaError(f"{folder} already exists and is never overwritten. Name a new folder.")


def require_page_or_nothing(path: Path) -> None:
    """Refuses a path at which a page would replace something that hdsa did not write."""
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(1000)
            file.seek(max(path.stat().st_size - len(PAGE_MARK), 0))
            if not start or file.read() == PAGE_MARK or FORMAT_1_PAGE.match(start):
                return
    if path.exists():
        raise HdsaError(f"{path} exists and is not a page that hdsa wrote, so it is left alone. Name a new file.")


def write_page(path: str | Path, html: str) -> None:
    require_page_or_nothing(Path(path))
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(html.encode() + PAGE_MARK)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1) + "\n", encoding="utf-8")


def read_json(path: Path, newest_format: int | None = None) -> Any:
    """Reads a file of ours, and refuses one whose `format` is newer than this release knows."""
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise bad_file(path, None, f"the file is damaged ({error}). Restore it from a copy.") from None
    if newest_format and value["format"] > newest_format:
        cause = f"it has format {value['format']}, and this hdsa reads up to format {newest_format}. Upgrade hdsa."
        raise bad_file(path, None, cause)
    return value


def file_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def checksum(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def inert(cell: Any) -> Any:
    """A CSV cell that no spreadsheet takes for a formula."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) and not re.fullmatch(r"-[\d.]+", cell):
        return f"'{cell}"
    return cell
