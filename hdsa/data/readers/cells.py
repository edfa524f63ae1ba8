"""What a cell means. Each parser raises a ValueError that says what to do."""

import math
import re
from functools import lru_cache
from typing import Any

from hdsa.data.review import MAX_CHARACTERS, NO_ID, TOO_LONG, Label

_MISSING = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none"}
_RATING = re.compile(
    r"([+-]?(?:\d{1,18}(?:[.,]\d*)?|[.,]\d+)(?:e[+-]?\d{1,2})?)(?:\s*(?:/|out of)\s*5)?(?:\s*stars?)?", re.IGNORECASE
)
_GLYPHS = re.compile("([★⭐]*)(½?)☆*")
_LONE_SURROGATE = re.compile("[\ud800-\udfff]")


def _is_nested(cell: Any) -> bool:
    return isinstance(cell, list | tuple | dict)


def parse_label(cell: Any) -> Label | None:
    """A whole or half number, a word, or None for a review with no rating."""
    if _is_nested(cell):
        raise ValueError("the label is a list or an object. Write a number or a word, or correct --label-column.")
    return None if cell is None else _label_of(str(cell))


@lru_cache(1024)
def _label_of(written: str) -> Label | None:
    text = written.strip()
    if text.lower() in _MISSING - {"none"}:
        return None
    if glyphs := _GLYPHS.fullmatch(text.replace("\ufe0f", "")):
        value = len(glyphs[1]) + len(glyphs[2]) / 2
    elif rating := _RATING.fullmatch(text):
        value = float(rating[1].replace(",", "."))
    else:
        return text
    if value % 0.5:
        raise ValueError(f"the rating {text} is not a whole or half number. Round it, or correct --label-column.")
    return int(value) if value.is_integer() else value


def is_number(cell: str) -> bool:
    return bool(_RATING.fullmatch(cell.strip()))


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
    except TypeError, ValueError:
        pass
    raise ValueError(f"the feature {name} is {str(cell)[:40]!r}. Write a plain number, such as 1234.5.")


def parse_text(cell: Any) -> str:
    if isinstance(cell, str):
        text = cell
    elif _is_nested(cell) or isinstance(cell, bytes):
        raise ValueError(f"the text is a {type(cell).__name__}, not a string. Name another column with --text-column.")
    else:
        text = "" if cell is None or str(cell) in ("nan", "<NA>") else str(cell)
    if len(text) > MAX_CHARACTERS:
        raise ValueError(TOO_LONG)
    return text if text.isascii() else _LONE_SURROGATE.sub("\ufffd", text)
