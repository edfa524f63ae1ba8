"""Errors that the user can mend. The command line prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class HdsaError(Exception):
    """Says what is wrong and what to do about it."""


def bad_file(path: object, line: int | None, cause: str) -> HdsaError:
    return HdsaError(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def suggestion(name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
