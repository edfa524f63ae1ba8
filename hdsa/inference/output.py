"""Predictions beside the user's own columns, and as JSON Lines or CSV."""

import csv
import json
import logging
import math
from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, TextIO

from hdsa.errors import HdsaError
from hdsa.files import inert

log = logging.getLogger(__name__)

type Row = dict[str, Any]


def flattened(row: Row, classes: Sequence[Any]) -> Row:
    """Each probability, and each value of the vector, gets a column."""
    single = {name: value for name, value in row.items() if name not in ("probabilities", "vector")}
    single |= {f"probability_{label}": value for label, value in zip(classes, row["probabilities"], strict=True)}
    return single | {f"vector_{place}": value for place, value in enumerate(row.get("vector", ()))}


def _free_names(wanted: Iterable[str], taken: Iterable[str]) -> dict[str, str]:
    names, taken = {}, set(taken)
    for name in wanted:
        names[name] = name
        while names[name] in taken:
            names[name] = f"predicted_{names[name]}"
    if moved := [f"{new} for {name}" for name, new in names.items() if new != name]:
        log.info("The table's own columns keep their names, so the prediction has %s.", ", ".join(moved))
    return names


def beside_columns(chunks: Iterable[tuple[list[Any], list[Row]]]) -> Iterator[Row]:
    """Joins chunks of the user's rows with their predictions. No cell of the user's is replaced."""
    names: dict[str, str] = {}
    for own_rows, predictions in chunks:
        if not names:
            blank = {name: None for own in own_rows for name in own}  # a JSON row may leave a field out
            names = _free_names(predictions[0], blank)
        for own, prediction in zip(own_rows, predictions, strict=True):
            if clash := own.keys() & names.values():
                raise HdsaError(f"Only later rows have the field {min(clash)}. Add it to the first row too.")
            yield {**blank, **own} | {names[name]: value for name, value in prediction.items()}


def _cell(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_json_lines(rows: Iterable[Row], file: TextIO) -> None:
    encode = json.JSONEncoder(default=str).encode
    for row in rows:
        file.write(encode({name: _cell(value) for name, value in row.items()}) + "\n")


def write_csv(rows: Iterable[Row], file: TextIO) -> None:
    # Rows are made with CRLF so that a cell with either character is quoted, and written with LF.
    writer = csv.writer(SimpleNamespace(write=lambda line: file.write(line[:-2] + "\n")))
    header: Row = {}
    for row in rows:
        if not header:
            header = dict.fromkeys(row)
            writer.writerow(map(inert, header))
        if row.keys() != header.keys():
            raise HdsaError(f"Only later rows have the field {min(row.keys() - header.keys())}. Use --format jsonl.")
        cells = (_cell(row[name]) for name in header)
        writer.writerow(
            inert(json.dumps(cell, default=str) if isinstance(cell, list | dict) else cell) for cell in cells
        )
