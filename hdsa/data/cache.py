"""A cache of folders, keyed by content and settings."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from filelock import FileLock

from hdsa.files import PARTIAL, atomic, checksum, remove

# Raise it when a change to reading, tokenising or indexing outdates what is cached.
VERSION = 1


def cached(root: str | Path, kind: str, key: Any, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for `key`. It appears whole or not at all, and only one process builds it."""
    folder = Path(root) / f"{kind}-{checksum([VERSION, key])[:20]}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not folder.exists():
                for abandoned in folder.parent.glob(f"{PARTIAL}*-{folder.name}"):
                    remove(abandoned)
                with atomic(folder) as scratch:
                    scratch.mkdir()
                    build(scratch)
    return folder
