"""Raw text to lower-cased Penn Treebank tokens and sentences.

The rules are TensorFlow ops, so import, prediction and an exported model all run this very tokenizer.
"""

import re
from collections.abc import Sequence
from typing import Any

from hdsa.backend import tf
from hdsa.data.review import SEPARATOR, Review
from hdsa.data.text.markup import without_markup
from hdsa.data.text.strings import Rules, containing, on_strings, only_where, rewritten

BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
INVISIBLE = "[\\x00-\\x08\\x0e-\\x1b\\x7f\ufeff\u200b\ufe0f]"
_BREAK = "\x01"
_LETTERS = r"[\pL\pN\pM]+"
# The first alternative that matches wins.
_TOKEN = "|".join(
    [
        r"(?:[a-z]+ )+",  # plain words stand apart already, and one match for many is twice as fast
        r"(?:https?://|www\.)[^ \x01<>()\[\]{}'`]*[a-z0-9/]",
        r"(?:mrs?|ms|dr|vs)\.|(?:[a-z]\.){2,}",
        r"\d+(?:[.,:/]\d+)+",
        rf"{_LETTERS}(?:[-']{_LETTERS})*",
        r"\.\.+|[!?]+|--+|\*+|``|''",
        r"[^ ]",
    ]
)
_SENTENCE_END = r"(?:\.|[!?]+|(?:[\x{3002}\x{ff01}\x{ff1f}] +)*[\x{3002}\x{ff01}\x{ff1f}])"
_CLOSING = r"(?:''|-rrb-|[\x{300d}\x{300f}\x{ff09}])"
_CHARACTER_RULES: Rules = [
    (INVISIBLE, ""),
    (r"\n\s*\n", _BREAK),
    (r"[\t-\r\x1c-\x1f\x{85}\x{a0}\x{1680}\x{2000}-\x{200a}\x{2028}\x{2029}\x{202f}\x{205f}\x{3000}]", " "),
    (r"[\x{2018}\x{2019}\x{b4}]", "'"),
    (r"[\x{201c}\x{201d}]", '"'),
    (r"\x{2026}", "..."),
    (r'(^|[ \x01(\[{])"', r"\1 `` "),
    ('"', " '' "),
    (r"\p{Han}", r" \0 "),
]
_TOKEN_RULES: Rules = [
    (_TOKEN, r"\0 "),
    (r"([a-z0-9])(n't|'s|'m|'d|'re|'ve|'ll) ", r"\1 \2 "),
    *[(re.escape(bracket), name) for bracket, name in BRACKETS.items()],
    (rf" {_SENTENCE_END} +(?:{_CLOSING} +)*", rf"\0{_BREAK} "),
    (r"  +", " "),
    (r"^[ \x01]+|[ \x01]+$", ""),
    (r"\x01(?: \x01)*", SEPARATOR),
]


def _split(texts: Any) -> Any:
    return rewritten(texts, _CHARACTER_RULES + _TOKEN_RULES)


def tokenize(texts: Any) -> Any:
    """[n] raw strings -> [n] strings of tokens between single spaces, with `<sssss>` between sentences."""
    texts = tf.strings.lower(without_markup(texts), encoding="utf-8")
    tokens = _split(texts)
    # Beside other signs of a sentence's end, a line break may be mere wrapping.
    by_lines = containing(texts, r"[\n\r]") & ~containing(tokens, rf"{SEPARATOR}| {_SENTENCE_END}(?: {_CLOSING})*$")
    return only_where(by_lines, lambda lines: _split(rewritten(lines, [(r"[\n\r]", "\n\n")])), texts, tokens)


def tokenised(reviews: Sequence[Review]) -> list[str]:
    """Each review's tokens. Text that is tokenised already is left alone."""
    done = iter(on_strings(tokenize, [review.text for review in reviews if review.form == "raw"]))
    return [next(done) if review.form == "raw" else review.text for review in reviews]


def cleaned(texts: list[str]) -> list[str]:
    """Raw texts without HTML and written escapes, and otherwise as they were: for a tokenizer other than this one."""
    return on_strings(without_markup, texts)


def unescape(token: str) -> str:
    """A token as people write it."""
    return _UNESCAPED.get(token, token)


_UNESCAPED = {name: bracket for bracket, name in BRACKETS.items()} | {"``": '"', "''": '"'}
