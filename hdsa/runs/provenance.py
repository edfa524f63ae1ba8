"""What went into a run, and how that differs between runs."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from hdsa.data.corpus.sources import Sources
from hdsa.files import checksum, file_checksum
from hdsa.registry import Registry


def provenance(registry: Registry, sources: Sources) -> dict[str, Any]:
    return {"code": code_checksum(), "plugins": registry.checksums, "data": sources.record()}


@cache
def code_checksum() -> str:
    package = Path(__file__).parents[1]
    return checksum({file.relative_to(package).as_posix(): file_checksum(file) for file in package.rglob("*.py")})


def versions() -> dict[str, str]:
    found = {}
    for package in ("hdsa", "tensorflow", "numpy", "gensim"):
        with suppress(PackageNotFoundError):
            found[package] = version(package)
    return found


def differences(old: Any, new: Any, path: str = "") -> list[str]:
    """Names each leaf in which two nested mappings differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        names = [*old, *(name for name in new if name not in old)]
        return [f"{path}.{each}".lstrip(".") for each in differences_in(names, old, new)]
    before, after = (re.sub(r"([0-9a-f]{10})[0-9a-f]{54}", r"\1", json.dumps(value)) for value in (old, new))
    return [] if old == new else [f"{path} ({before}, then {after})"]


def differences_in(names: Iterable[str], old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [each for name in names for each in differences(old.get(name), new.get(name), name)]
