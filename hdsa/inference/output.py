"""Predictions as JSON Lines or CSV."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from hdsa.files import inert


def write_json_lines(rows: Iterable[dict[str, Any]], file: TextIO) -> None:
    file.writelines(json.dumps(row) + "\n" for row in rows)


def write_csv(rows: Iterable[dict[str, Any]], file: TextIO, classes: Sequence[Any]) -> None:
    """Each probability, and each value of the vector, gets a column."""
    writer = csv.writer(file, lineterminator="\n")
    for number, row in enumerate(rows):
        probabilities, vector = row.pop("probabilities"), row.pop("vector", ())
        if not number:
            names = [*(f"probability_{label}" for label in classes), *(f"vector_{n}" for n in range(len(vector)))]
            writer.writerow([*row, *names])
        writer.writerow([*map(inert, row.values()), *probabilities, *vector])
