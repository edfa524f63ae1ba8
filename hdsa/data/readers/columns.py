"""Which column holds what, and what its cells mean."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from hdsa.config import Reading
from hdsa.data.review import MAX_CHARACTERS, NO_ID, TOO_LONG, Label, Review
from hdsa.errors import bad_file

Rows: TypeAlias = Iterator[tuple[int, Mapping[str, Any]]]  # (line number, cells by column)

# In order of preference.
USUAL_NAMES = {
    "text": ("text", "reviewtext", "reviewbody", "review", "reviews", "body", "content", "comment", "sentence"),
    "label": ("rating", "stars", "overall", "starrating", "label", "score", "sentiment", "polarity"),
    "user": ("user", "userid", "reviewerid", "customerid", "reviewer", "author"),
    "product": ("product", "productid", "businessid", "asin", "clothingid", "itemid", "item", "movieid"),
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


@dataclass(frozen=True)
class Request:
    """What to read from a file."""

    reading: Reading = field(default_factory=Reading)
    hints: Reading = field(default_factory=Reading)  # column names from another file, used if this one has them too
    labelled: bool = False
    id_column: str | None = None

    def names(self, role: str) -> list[str]:
        named, hinted = (getattr(source, f"{role}_column") for source in (self.reading, self.hints))
        return [named] if named else [*filter(None, [hinted]), *USUAL_NAMES[role]]

    def find(self, role: str, header: Iterable[str]) -> str | None:
        return find_column(self.names(role), list(header))


def find_column(names: list[str], header: list[str]) -> str | None:
    for name in names:
        if name in header:
            return name
        if alike := [column for column in header if plain(column) == plain(name) != ""]:
            return alike[0]
    return None


def parse_label(cell: Any, words: bool = True) -> Label:
    text = "" if cell is None else str(cell).strip()
    if _NUMBER.fullmatch(text):
        value = float(text.replace(",", "."))
        if not value.is_integer():
            raise ValueError(f"the rating {text} is not a whole number. Round it, or remove the review.")
        return int(value)
    if text.lower() in _MISSING - {"none"}:
        raise ValueError("the rating is missing. Fill it in, or remove the review.")
    if not words:
        raise ValueError(f"the rating {text[:40]!r} is not a number. Write it in digits.")
    return text


def parse_id(cell: Any) -> str:
    if isinstance(cell, float):
        cell = None if math.isnan(cell) else f"{cell:.17g}"
    return ("" if cell is None else " ".join(str(cell).split())) or NO_ID


def parse_feature(name: str, cell: Any) -> float:
    """A missing value is NaN, and counts as the training mean."""
    if cell is None or str(cell).strip().lower() in _MISSING:
        return math.nan
    try:
        if abs(value := float(cell)) < 1e30:
            return value
    except (TypeError, ValueError):
        pass
    raise ValueError(f"the feature {name} is {str(cell)[:40]!r}. Write a plain number, such as 1234.5.")


def parse_text(cell: Any) -> str:
    if isinstance(cell, list | dict):
        raise ValueError("the text is a list or an object, not a string. Name another column with --text-column.")
    text = "" if cell is None or cell != cell else str(cell)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(TOO_LONG)
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)


class Columns:
    """Turns the rows under one header into reviews."""

    def __init__(self, path: Path, line: int, header: list[str], request: Request) -> None:
        self.request = request

        def require(column: str | None, what: str, remedy: str) -> str:
            if column is None:
                found = ", ".join(name[:40] for name in header[:40])
                raise bad_file(path, line, f"there is no {what}. The columns are: {found}. {remedy}")
            return column

        self.roles = {role: request.find(role, header) for role in USUAL_NAMES}
        for role, column in self.roles.items():
            named = getattr(request.reading, f"{role}_column")
            if request.labelled if role == "label" else (named or role == "text"):
                require(column, f"{role} column {named or ''}".strip(), f"Name it with --{role}-column.")
        self.features = [
            require(find_column([name], header), f"feature column {name}", "Add it to the file.")
            for name in request.reading.features
        ]
        self.id = request.id_column and require(
            find_column([request.id_column], header), f"id column {request.id_column}", "Correct --id-column."
        )

    def review(self, row: Mapping[str, Any]) -> Review:
        cell = {role: row.get(column) if column else None for role, column in self.roles.items()}
        return Review(
            text=parse_text(cell["text"]),
            label=parse_label(cell["label"]) if self.request.labelled else None,
            user=parse_id(cell["user"]),
            product=parse_id(cell["product"]),
            features=tuple(parse_feature(name, row.get(name)) for name in self.features),
            id=parse_text(row.get(self.id)) if self.id else None,
            columns=self.roles,
        )
