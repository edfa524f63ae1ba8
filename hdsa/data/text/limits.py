"""Which tokens a model reads, and as which sentences. In TensorFlow ops, so that an export runs these very limits."""

from functools import cache, partial
from typing import Any, NamedTuple

from hdsa.backend import tf
from hdsa.config import DataSettings


class Limits(NamedTuple):
    width: int  # most tokens in a sentence
    stride: int  # from the start of one part of a long run of tokens to the start of the next
    sentences: int | None  # most in a review
    by_sentence: bool  # whether each sentence is a run of its own, or the whole review is one
    wrap: bool
    known_only: bool = False  # whether unknown words are dropped, before the limits apply

    @classmethod
    def of(cls, settings: DataSettings, sparse: bool = False) -> Limits:
        width = settings.max_sen_len
        if sparse:  # libsvm features have no order, so their windows do not overlap and none is cut off
            return cls(width, width, None, by_sentence=False, wrap=True)
        wrap = settings.long_text == "wrap"
        stride, known_only = settings.stride or width, settings.words == "embeddings"
        return cls(width, stride, settings.max_doc_len, settings.split_by_period, wrap, known_only)


def _owners_and_places(counts: Any) -> tuple[Any, Any]:
    """For groups of these sizes, end to end: each member's group, and its place in it."""
    members = tf.range(tf.reduce_sum(counts))
    owners = tf.searchsorted(tf.cumsum(counts), members, side="right", out_type=tf.int64)
    return owners, members - tf.gather(tf.cumsum(counts, exclusive=True), owners)


def _spans(limits: Limits, sentence_lengths: Any, review_lengths: Any) -> tuple[Any, Any, Any]:
    """The start (among all tokens) and the length of each sentence that is read, and their number in each review."""
    count = tf.size(review_lengths, tf.int64)
    runs, reviews = sentence_lengths, _owners_and_places(review_lengths)[0]
    if not limits.by_sentence:
        runs, reviews = tf.math.unsorted_segment_sum(runs, reviews, count), tf.range(count)

    parts = tf.sign(runs)
    if limits.wrap or not limits.by_sentence:
        parts += (tf.maximum(runs - limits.width, 0) + limits.stride - 1) // limits.stride
    run, part = _owners_and_places(parts)
    starts = tf.gather(tf.cumsum(runs, exclusive=True), run) + part * limits.stride
    lengths = tf.minimum(tf.gather(runs, run) - part * limits.stride, limits.width)
    counts = tf.math.unsorted_segment_sum(parts, reviews, count)
    if limits.sentences is None:
        return starts, lengths, counts

    review, place = _owners_and_places(counts)
    last = limits.sentences // 2 if limits.wrap else 0
    kept = tf.where((place < limits.sentences - last) | (place >= tf.gather(counts, review) - last))[:, 0]
    return tf.gather(starts, kept), tf.gather(lengths, kept), tf.minimum(counts, limits.sentences)


def within(limits: Limits, known: Any, sentence_lengths: Any, review_lengths: Any) -> tuple[Any, Any, Any]:
    """The places of the tokens that are read, the length of each sentence, and their number in each review."""
    if limits.known_only:
        sentence_lengths = tf.reduce_sum(
            tf.RaggedTensor.from_row_lengths(tf.cast(known, tf.int64), sentence_lengths), 1
        )
    starts, lengths, counts = _spans(limits, sentence_lengths, review_lengths)
    places = tf.ragged.range(starts, starts + lengths).values
    return tf.gather(tf.where(known)[:, 0], places) if limits.known_only else places, lengths, counts


@cache
def traced(limits: Limits) -> Any:
    lengths = tf.TensorSpec([None], tf.int64)
    return tf.function(partial(within, limits), autograph=False).get_concrete_function(
        tf.TensorSpec([None], tf.bool), lengths, lengths
    )
