"""From what a Python caller passes to reviews. Anything that is not text is refused."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hdsa.data.readers import NoLabels, Request, reviews_of_rows
from hdsa.data.readers.cells import parse_feature, parse_id, parse_label, parse_text
from hdsa.data.readers.columns import find_column
from hdsa.data.review import Review
from hdsa.data.tables import Row, as_list, is_table, repeatable, require_text, rows_of
from hdsa.errors import HdsaError


def _feature_values(row: Any, names: Sequence[str]) -> tuple[float, ...]:
    if isinstance(row, Mapping):
        cells = [row[key] for name in names if (key := find_column([name], list(row)))]
    else:
        cells = as_list(row, "each review's features")
    if len(cells) != len(names):
        raise ValueError(f"give each review the features {', '.join(names)}.")
    return tuple(map(parse_feature, names, cells, strict=True))


def _of_texts(texts: list[Any], beside: Mapping[str, Any], names: Sequence[str]) -> list[Review]:
    if bool(names) != ("features" in beside):
        raise HdsaError(f"This model takes {'the features ' + ', '.join(names) if names else 'no features'}.")
    roles = {
        "users": ("user", parse_id),
        "products": ("product", parse_id),
        "labels": ("label", parse_label),
        "features": ("features", lambda row: _feature_values(row, names)),
    }
    try:
        reviews = [Review(parse_text(require_text(text, number)), line=number) for number, text in enumerate(texts, 1)]
        for argument, given in beside.items():
            cells = list(rows_of(given)) if argument == "features" and is_table(given) else as_list(given, argument)
            if len(cells) != len(reviews):
                raise ValueError(
                    f"{argument} has {len(cells):,} entries for {len(reviews):,} texts. Give one for each."
                )
            field, parse = roles[argument]
            for review, cell in zip(reviews, cells, strict=True):
                setattr(review, field, parse(cell))
    except ValueError as error:
        raise HdsaError(f"Cannot read the reviews: {error}") from None
    return reviews


def _of_rows(rows: list[Row], request: Request) -> list[Review]:
    reviews = list(reviews_of_rows("The table", rows, request)) if rows else []
    # A file's reader takes a number in the text column for its digits. A table knows its types.
    for number, (review, row) in enumerate(zip(reviews, rows, strict=True), 1):
        chosen = str((review.columns or {})["text"])
        for cell in map(row.get, [chosen] if chosen in row else chosen.split(" + ")):
            if cell is not None and not (isinstance(cell, float) and math.isnan(cell)):
                require_text(cell, number)
    return reviews


def reviews_in_memory(data: Any, request: Request, **beside: Any) -> list[Review]:
    """`data` is a table, or texts with their `users`, `products`, `features` and `labels` beside them."""
    beside = {name: cells for name, cells in beside.items() if cells is not None}
    data = repeatable(data)
    if not is_table(data):
        if request.id_column or request.keep_row:
            raise HdsaError("A list of texts has no columns to carry through. Give a table.")
        texts = as_list(data, "the texts")
        if request.labelled and "labels" not in beside:
            if not all(isinstance(pair, tuple) and len(pair) == 2 for pair in texts):
                raise NoLabels(
                    "These texts have no labels. Give a table, (text, label) tuples, or labels= beside them."
                )
            texts, beside["labels"] = [text for text, _ in texts], [label for _, label in texts]
        return _of_texts(texts, beside, request.reading.features)
    if beside:
        raise HdsaError(f"A table brings its own {' and '.join(beside)}. Put them in its columns, or give texts alone.")
    return _of_rows(list(rows_of(data)), request)
