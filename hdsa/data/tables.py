"""Reviews that are already in memory: lists, DataFrames, Arrow tables and datasets. No table library is imported."""

import datetime
import hashlib
import json
import numbers
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Set
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.cache import cached
from hdsa.data.readers.folders import SPLIT_WORDS
from hdsa.data.readers.structured import arrow_cells
from hdsa.errors import HdsaError

Row = Mapping[str, Any]

SPLIT_NAMES = {word: split for split, words in SPLIT_WORDS.items() for word in words}
BATCH_ROWS = 4096


def is_name(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def has_splits(value: Any) -> bool:
    return isinstance(value, Mapping) and bool(value.keys() & SPLIT_NAMES.keys()) and "text" not in value


def _has_columns(value: Any) -> bool:
    return isinstance(value, Mapping) or hasattr(value, "column_names") or hasattr(value, "columns")


def is_table(value: Any) -> bool:
    """Whether its entries have named cells."""
    return _has_columns(value) or (
        isinstance(value, list | tuple) and any(isinstance(row, Mapping) for row in value[:1])
    )


def repeatable(table: Any) -> Any:
    """What can be read twice."""
    return list(table) if isinstance(table, Iterator) else table


def as_list(values: Any, what: str) -> list[Any]:
    """A list, array, Series or Arrow column as a list of plain Python values."""
    unordered = isinstance(values, str | bytes | bytearray | Set) or _has_columns(values)
    if unordered or not isinstance(values, Iterable) or getattr(values, "shape", None) == ():
        raise HdsaError(f"Give {what} as a list with an entry for each review, not as {type(values).__name__}.")
    if hasattr(values, "isna"):  # pandas has several marks for a missing value
        return [None if missing else value for value, missing in zip(values, values.isna(), strict=True)]
    if hasattr(values, "to_pylist"):
        try:
            return values.to_pylist()
        except ValueError, OverflowError:  # a time that Python cannot hold
            return arrow_cells(values)
    return values.tolist() if hasattr(values, "tolist") else list(values)


def require_text(text: Any, number: int) -> str:
    if not isinstance(text, str):
        kind = "missing" if text is None else f"of type {type(text).__name__}"
        remedy = "Decode it first." if isinstance(text, bytes) else 'Give each text as a str, and "" for an empty one.'
        raise HdsaError(f"The text of review {number} is {kind}, not a string. {remedy}")
    return text


def _rows_of_columns(columns: list[tuple[Any, Any]]) -> Iterator[Row]:
    names = [str(name) for name, _ in columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise HdsaError(f"Two columns of the table are called {twice[0]}. Rename one.")
    cells = [as_list(column, f"the column {name}") for name, column in columns]
    if len(set(map(len, cells))) > 1:
        lengths = ", ".join(f"{name} has {len(column):,}" for name, column in zip(names, cells, strict=True))
        raise HdsaError(f"Give each column an entry for each review: {lengths}.")
    return (dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True))


def _row_of(entry: Any, number: int) -> Row:
    if isinstance(entry, Mapping):
        return {str(name): cell for name, cell in entry.items()}
    if isinstance(entry, tuple) and len(entry) == 2:
        return {"text": require_text(entry[0], number), "label": entry[1]}
    return {"text": require_text(entry, number)}


def rows_of(table: Any) -> Iterator[Row]:
    """The rows of a table, or of a list of dicts, of texts or of (text, label) pairs."""
    if isinstance(table, Mapping):
        yield from _rows_of_columns(list(table.items()))
    elif hasattr(table, "column_names") and hasattr(table, "iter"):  # a Hugging Face dataset
        for batch in table.with_format(None).iter(BATCH_ROWS):
            yield from rows_of(batch)
    elif hasattr(table, "column_names"):  # Arrow
        for start in range(0, len(table), BATCH_ROWS):
            yield from _rows_of_columns(list(zip(table.column_names, table[start:][:BATCH_ROWS].columns, strict=True)))
    elif hasattr(table, "columns"):  # pandas or Polars
        for start in range(0, len(table), BATCH_ROWS):
            part = getattr(table, "iloc", table)[start : start + BATCH_ROWS]
            yield from _rows_of_columns([(name, part[name]) for name in part.columns])
    else:
        entries = as_list(table, "the texts")
        if len({isinstance(entry, Mapping) for entry in entries}) > 1:
            raise HdsaError("The list mixes dicts with other entries. Give each review in the same way.")
        yield from map(_row_of, entries, range(1, len(entries) + 1), strict=True)


def plain_cell(cell: Any) -> Any:
    """For JSON. What is neither a number nor a name stays an object, so that no reader takes its repr for text."""
    if isinstance(cell, np.generic | np.ndarray):
        return cell.tolist()
    if isinstance(cell, datetime.date | datetime.time | datetime.timedelta | uuid.UUID | numbers.Number):
        return str(cell)
    return {"type": type(cell).__name__}


def _lines(table: Any) -> Iterator[bytes]:
    encode = json.JSONEncoder(default=plain_cell, skipkeys=True).encode
    return (f"{encode(row)}\n".encode() for row in rows_of(table))


def _stored(source: Any, cache_dir: str) -> str:
    """The file that holds a table, or the folder that holds a dict of splits."""
    tables = dict(source) if has_splits(source) else {"train": source}
    if len({SPLIT_NAMES[name] for name in tables if name in SPLIT_NAMES}) < len(tables):
        raise HdsaError(
            f"The splits are called {', '.join(map(str, tables))}. Give train, and one dev and test at most."
        )
    tables = {SPLIT_NAMES[name]: repeatable(table) for name, table in tables.items()}
    digest = hashlib.sha256()
    for name, table in sorted(tables.items()):
        digest.update(name.encode())
        for line in _lines(table):
            digest.update(line)
    key = digest.hexdigest()
    stems = {name: name if has_splits(source) else f"table-{key[:8]}" for name in tables}

    def write(folder: Path) -> None:
        for name, table in tables.items():
            with (folder / f"{stems[name]}.jsonl").open("wb") as file:
                file.writelines(_lines(table))

    folder = cached(cache_dir, "table", [key, stems], write)
    return str(folder if has_splits(source) else folder / f"{stems['train']}.jsonl")


def _is_one_table(entries: list[Any] | tuple[Any, ...]) -> bool:
    """Whether a list holds reviews, and not names or whole tables."""

    def is_review(entry: Any) -> bool:
        if isinstance(entry, Mapping):
            return any(isinstance(cell, str) for cell in entry.values())
        return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[0], str)

    return any(map(is_review, entries))


def _refuse_texts_as_names(setting: str, names: Iterable[Any], data_dir: str) -> None:
    for name in names:
        places: tuple[Any, ...] = (name, Path(data_dir, name)) if isinstance(name, str) and " " in name else ()
        if places and not any(map(os.path.exists, places)):
            raise HdsaError(
                f"There is no file or folder {name[:60]!r}. In {setting}, a list of strings names files. "
                'Give texts as a table, such as {"text": texts, "label": labels}.'
            )


def as_files(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Replaces each corpus that is in memory by the path of a file in the cache. Names and paths stay as they are.

    `target` takes one corpus, so there a list of strings is its texts. Elsewhere such a list names files.
    """
    cache_dir, data_dir = (
        str(settings.get(name) or Settings.declared()[name].default) for name in ("cache_dir", "data_dir")
    )

    def named(source: Any) -> Any:
        return source if source is None or is_name(source) else _stored(source, cache_dir)

    def files(setting: str, value: Any) -> Any:
        if not isinstance(value, list | tuple) or _is_one_table(value):
            return named(value)
        if setting == "target":
            if len(value) < 2 or all(is_name(entry) and os.path.exists(entry) for entry in value):  # noqa: PTH110
                raise HdsaError("Give target as one name or path, with no list around it, or as a list of many texts.")
            return named(value)
        _refuse_texts_as_names(setting, value, data_dir)
        return list(map(named, value))

    corpora = settings.keys() & {"dataset", "target", "extra_text", "target_labels"}
    return {**settings, **{setting: files(setting, settings[setting]) for setting in corpora}}
