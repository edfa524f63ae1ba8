"""Where each token stands in the text as it was written."""

import re

from hdsa.data.review import SEPARATOR
from hdsa.data.text.tokenizer import unescape

_SPELLINGS = {'"': "[\"\u201c\u201d]|''|``", "'": "['\u2018\u2019\xb4]", "...": r"\.\.\.|\u2026"}
_LOOK_AHEAD = 200


def spans_of(text: str, words: list[str], raw: bool) -> list[tuple[int, int]]:
    """Where each token stands in `text`. A token that cannot be found gets an empty span."""
    if not raw:
        return [found.span() for found in re.finditer(r"\S+", text.replace(SEPARATOR, " " * len(SEPARATOR)))]
    text = re.sub(r"(?i)<br ?/?>", lambda tag: " " * len(tag[0]), text)
    spans, place = [], 0
    for word in map(unescape, words):
        while text[place : place + 1].isspace():
            place += 1
        span = (place, place + len(word))
        if text[slice(*span)].lower() != word:
            pattern = _SPELLINGS.get(word) or re.escape(word).replace("'", _SPELLINGS["'"])
            found = re.compile(pattern, re.IGNORECASE).search(text, place, span[1] + _LOOK_AHEAD)
            span = found.span() if found else (place, place)
        spans.append(span)
        place = span[1]
    return spans
