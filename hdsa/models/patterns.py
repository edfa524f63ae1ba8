"""Picks variables by name. A pattern is a glob for any run of whole parts: `encoder`, `words/rnn`, `*_embedding`."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from hdsa.errors import HdsaError


def matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(f"/{name}/", f"*/{pattern.strip('/')}/*") for pattern in patterns)


def require_matches(option: str, patterns: Iterable[str], names: Collection[str]) -> None:
    for pattern in patterns:
        if not any(matches(name, [pattern]) for name in names):
            raise HdsaError(f"{option} {pattern} matches no variable. `hdsa inspect RUN` lists their names.")
