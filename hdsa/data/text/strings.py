"""Rewriting [n] strings with stock TensorFlow ops. Patterns are RE2's, which takes linear time on any text."""

from collections.abc import Callable
from functools import cache
from typing import Any

from hdsa.backend import tf

type Rules = list[tuple[str, str]]  # a pattern, and what replaces it
type Rewrite = Callable[[Any], Any]


def rewritten(texts: Any, rules: Rules) -> Any:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


def containing(texts: Any, pattern: str) -> Any:
    return tf.strings.regex_full_match(texts, rf"\C*(?:{pattern})\C*")


def only_where(chosen: Any, rewrite: Rewrite, texts: Any, otherwise: Any) -> Any:
    """`tf.where(chosen, rewrite(texts), otherwise)`, at no cost for the texts that are not chosen."""
    rows = tf.where(chosen)
    return tf.tensor_scatter_nd_update(otherwise, rows, rewrite(tf.gather_nd(texts, rows)))


@cache
def _traced(rewrite: Rewrite) -> Any:
    return tf.function(rewrite, autograph=False).get_concrete_function(tf.TensorSpec([None], tf.string))


def on_strings(rewrite: Rewrite, texts: list[str]) -> list[str]:
    return [text.decode() for text in _traced(rewrite)(tf.constant(texts)).numpy()] if texts else []
