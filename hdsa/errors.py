"""Errors that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path


class HdsaError(Exception):
    """Says what is wrong and what to do about it."""


def bad_file(path: object, line: int | None, cause: str) -> HdsaError:
    return HdsaError(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def refuse_if_forbidden(path: str | Path) -> None:
    """Comes before saying that a file is missing, since `exists` is also false behind a folder that is closed to us."""
    with suppress(OSError, ValueError):
        try:
            Path(path).stat()
        except PermissionError:
            raise bad_file(path, None, "permission denied. Check the rights on the folders above it.") from None


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
