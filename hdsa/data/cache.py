"""A cache of folders, keyed by content, by settings and by the code that fills them."""

import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock

from hdsa.files import atomic, checksum, file_checksum, remove

log = logging.getLogger(__name__)


def _contents(folder: Path, pattern: str = "*") -> str:
    files = filter(Path.is_file, folder.rglob(pattern))
    return checksum({file.relative_to(folder).as_posix(): file_checksum(file) for file in files})


@cache
def _code() -> str:
    """Everything that reads, splits, tokenises and indexes."""
    return _contents(Path(__file__).parent, "*.py")


def _intact(folder: Path, seal: Path) -> bool:
    try:
        return seal.read_bytes() == _contents(folder).encode() and folder.is_dir()
    except OSError:
        return False


def cached(root: str | Path, kind: str, key: Any, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for `key`. One process builds it, and builds it again if any byte has changed."""
    folder = Path(root) / f"{kind}-{checksum([_code(), key])[:20]}"
    seal = folder.with_name(f".{folder.name}.sha256")
    if _intact(folder, seal):
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if not _intact(folder, seal):
            if folder.exists():
                log.warning("%s is damaged, so it is built again.", folder)
                remove(folder)
            with atomic(folder) as scratch:
                scratch.mkdir()
                build(scratch)
                with atomic(seal) as new_seal:
                    new_seal.write_bytes(_contents(scratch).encode())
    return folder
