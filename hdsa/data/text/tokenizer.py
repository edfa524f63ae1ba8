"""Raw text to lower-cased Penn Treebank tokens and sentences.

The rules are TensorFlow ops, so import, prediction and an exported model all run this very tokenizer.
"""

import re
from collections.abc import Sequence
from functools import cache
from typing import Any

from hdsa.backend import tf
from hdsa.data.review import SEPARATOR, Review

BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_BREAK = "\x01"
_LETTERS = r"[\pL\pN\pM]+"
# The first alternative that matches wins.
_TOKEN = "|".join(
    [
        r"(?:https?://|www\.)[^ \x01<>()\[\]{}'`]*[a-z0-9/]",
        r"(?:mrs?|ms|dr|vs)\.|(?:[a-z]\.){2,}",
        r"\d+(?:[.,:/]\d+)+",
        rf"{_LETTERS}(?:[-']{_LETTERS})*",
        r"\.\.+|[!?]+|--+|\*+|``|''",
        r"[^ ]",
    ]
)
_RULES = [
    (r"<br ?/?>", "\n"),
    (r"[\x00-\x08\x0e-\x1b\x7f\x{feff}\x{200b}\x{fe0f}]", ""),
    (r"\n\s*\n", _BREAK),
    (r"[\t-\r\x1c-\x1f\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}]", " "),
    (r"[\x{2018}\x{2019}\x{b4}]", "'"),
    (r"[\x{201c}\x{201d}]", '"'),
    (r"\x{2026}", "..."),
    (r'(^|[ \x01(\[{])"', r"\1 `` "),
    ('"', " '' "),
    (_TOKEN, r"\0 "),
    (r"([a-z0-9])(n't|'s|'m|'d|'re|'ve|'ll) ", r"\1 \2 "),
    *[(re.escape(bracket), name) for bracket, name in BRACKETS.items()],
    (r" (?:\.|[!?]+) +(?:(?:''|-rrb-) +)*", rf"\0{_BREAK} "),
    (r"  +", " "),
    (r"^[ \x01]+|[ \x01]+$", ""),
    (r"\x01(?: \x01)*", SEPARATOR),
]


def tokenize(texts: Any) -> Any:
    """[n] raw strings -> [n] strings of tokens between single spaces, with `<sssss>` between sentences."""
    texts = tf.strings.lower(texts, encoding="utf-8")
    for pattern, replacement in _RULES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


@cache
def _traced() -> Any:
    return tf.function(tokenize, autograph=False).get_concrete_function(tf.TensorSpec([None], tf.string))


def tokenised(reviews: Sequence[Review]) -> list[str]:
    """Each review's tokens. Text that is tokenised already is left alone."""
    raw = [review.text for review in reviews if review.form == "raw"]
    done = iter(_traced()(tf.constant(raw)).numpy() if raw else ())
    return [next(done).decode() if review.form == "raw" else review.text for review in reviews]


def unescape(token: str) -> str:
    """A token as people write it."""
    return _UNESCAPED.get(token, token)


_UNESCAPED = {name: bracket for bracket, name in BRACKETS.items()} | {"``": '"', "''": '"'}
