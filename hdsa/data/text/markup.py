"""What scraping leaves in reviews: written escapes, HTML tags and HTML entities."""

import html
from html.entities import name2codepoint
from typing import Any

from hdsa.backend import tf
from hdsa.data.text.strings import Rules, containing, only_where, rewritten

_BLOCKS = "blockquote|body|div|h[1-6]|hr|html|li|ol|p|pre|table|tbody|td|th|thead|tr|ul"
_INLINE = "a|abbr|b|big|center|cite|code|del|em|font|i|img|input|ins|s|small|span|strike|strong|sub|sup|tt|u|wbr"


def _tag(names: str) -> str:
    """Only HTML's own names count, and attributes need values. So `<sigh>` and `a<b and c>d` are text."""
    value = r"""(?:"[^"<]*"|'[^'<]*'|[^\s"'<>]+)"""
    return rf"(?i)</?(?:{names})(?:\s+[a-z][a-z0-9:-]*={value})*\s*/?>"


# Python's `re` reads these patterns too, to find tokens in the text as it was written.
RULES: Rules = [
    (r"(?:\\r)?\\n", "\n"),
    (r'\\"', '"'),
    (r"\\'", "'"),
    (_tag("br"), "\n"),
    (_tag(_BLOCKS), "\n\n"),
    (_tag(_INLINE), ""),
]
# Pages also name Windows-1252's quotes and dashes by number.
_NAMES = [*name2codepoint, "apos", *(f"#{number}" for number in range(128, 160))]
_NUMBER = "#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}"
ENTITY = rf"&(?:amp;)*({'|'.join(name2codepoint)}|apos|{_NUMBER});"  # text is often escaped twice
_MARK = "\x02"


def _characters(names: Any) -> Any:
    """[n] entities, without `&` and `;` -> [n] characters."""
    # `unique` numbers strings as they first appear, so it is a look-up that needs no table in an export.
    known = tf.unique(tf.concat([_NAMES, names], 0)).idx[len(_NAMES) :]
    digits = rewritten(names, [("^[^#].*", "0"), ("^#[xX]", "0x"), ("^#", "")])
    numbers = tf.cast(tf.strings.to_number(digits), tf.int32)  # as floats, which may be hexadecimal
    valid = (numbers < 0xD800) | ((numbers > 0xDFFF) & (numbers < 0xFFFE)) | ((numbers > 0xFFFF) & (numbers < 0x110000))
    by_number = tf.strings.unicode_encode(tf.where(valid, numbers, 0xFFFD)[:, None], "UTF-8")
    by_name = tf.gather([html.unescape(f"&{name};") for name in _NAMES], tf.minimum(known, len(_NAMES) - 1))
    return tf.where(known < len(_NAMES), by_name, by_number)


def _without_entities(texts: Any) -> Any:
    parts = tf.strings.split(rewritten(texts, [(_MARK, ""), (ENTITY, rf"{_MARK}\1{_MARK}")]), _MARK)
    is_entity = tf.ragged.range(parts.row_lengths()).values % 2 > 0
    values = only_where(is_entity, _characters, parts.values, parts.values)
    return tf.strings.unsorted_segment_join(values, parts.value_rowids(), tf.size(texts))


def without_markup(texts: Any) -> Any:
    """[n] strings -> [n] strings. Entities go last, so that `&lt;b&gt;` stays text."""
    marked = containing(texts, r"[<\\]|&[#\w]+;")
    return only_where(marked, lambda some: _without_entities(rewritten(some, RULES)), texts, texts)
