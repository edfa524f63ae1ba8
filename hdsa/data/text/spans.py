"""Where each token stands in the text as it was written."""

import html
import re
from collections.abc import Callable

import numpy as np

from hdsa.data.review import SEPARATOR
from hdsa.data.text.markup import ENTITY, RULES
from hdsa.data.text.tokenizer import INVISIBLE, unescape

_SPELLINGS = {'"': "[\"\u201c\u201d]|''|``", "'": "['\u2018\u2019\xb4]", "...": r"\.\.\.|\u2026"}
_LOOK_AHEAD = 200


_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    *RULES,
    (ENTITY, lambda found: html.unescape(f"&{found[1]};")),
    (INVISIBLE, ""),
]


def visible(text: str) -> tuple[str, np.ndarray]:
    """The text as the tokenizer sees it, and [characters, 2] where each of its characters starts and ends in `text`."""
    origins = np.arange(len(text))[:, None] + np.array([0, 1])
    for pattern, replacement in _REWRITES:
        parts, part_origins, place = [], [], 0
        for found in re.finditer(pattern, text, re.ASCII):
            (start, end), new = found.span(), replacement if isinstance(replacement, str) else replacement(found)
            parts += [text[place:start], new]
            part_origins += [origins[place:start], np.tile([origins[start, 0], origins[end - 1, 1]], (len(new), 1))]
            place = end
        text, origins = "".join([*parts, text[place:]]), np.concatenate([*part_origins, origins[place:]])
    return text, origins


def spans_of(text: str, words: list[str], raw: bool) -> list[tuple[int, int]]:
    """Where each token stands in `text`. A token that cannot be found gets an empty span."""
    if not raw:
        return [found.span() for found in re.finditer(r"\S+", text.replace(SEPARATOR, " " * len(SEPARATOR)))]
    text, origins = visible(text)
    spans: list[tuple[int, int]] = []
    place = written = 0
    for word in map(unescape, words):
        while text[place : place + 1].isspace():
            place += 1
        span = (place, place + len(word))
        if text[slice(*span)].lower() != word:
            pattern = _SPELLINGS.get(word) or re.escape(word).replace("'", _SPELLINGS["'"])
            found = re.compile(pattern, re.IGNORECASE).search(text, place, span[1] + _LOOK_AHEAD)
            span = found.span() if found else (place, place)
        first, place = span
        start, written = (int(origins[first, 0]), int(origins[place - 1, 1])) if first < place else (written, written)
        spans.append((start, written))
    return spans
