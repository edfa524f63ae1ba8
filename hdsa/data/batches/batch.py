"""What a model sees of some reviews. Layout is data: the layers take any number of lanes."""

from typing import Any, NamedTuple, TypeAlias

from hdsa.backend import tf
from hdsa.data.schema import SOURCE, TARGET

Tensor: TypeAlias = Any


class Layout(NamedTuple):
    """Sequences (sentences of words, or reviews of sentences) laid end to end in lanes."""

    positions: Tensor  # [steps, lanes] row of the input table
    starts: Tensor  # [steps, lanes] True where a sequence, or padding, begins
    segments: Tensor  # [steps, lanes] which sequence; padding has the number of sequences
    owners: Tensor  # [sequences] the review that each belongs to

    @property
    def count(self) -> Tensor:
        return self.owners.shape[0] or tf.shape(self.owners)[0]

    def sum(self, values: Tensor) -> Tensor:
        """[steps, lanes, ...] -> [sequences, ...], without the padding."""
        return tf.math.unsorted_segment_sum(values, self.segments, self.count + 1)[:-1]

    def spread(self, values: Tensor) -> Tensor:
        """[sequences, ...] -> [steps, lanes, ...], with zeros for the padding."""
        return tf.gather(tf.pad(values, [[0, 1]] + [[0, 0]] * (values.shape.rank - 1)), self.segments)


class Batch(NamedTuple):
    word_ids: Tensor  # [rows] the table that `words.positions` points into
    word_values: Tensor  # [rows] multiplies each row: 1, or a libsvm value
    words: Layout
    sentences: Layout
    user: Tensor  # [reviews]
    product: Tensor  # [reviews]
    features: Tensor  # [reviews, features]
    label: Tensor  # [reviews] class; negative for every target review
    domain: Tensor  # [reviews] SOURCE or TARGET
    index: Tensor  # [reviews] place in its split
    weight: Tensor  # [reviews] 1 / (reviews of its domain in the whole batch); 0 for padding

    def weights(self, domain: int) -> Tensor:
        return self.weight * tf.cast(tf.equal(self.domain, domain), tf.float32)

    def source_mean(self, values: Tensor) -> Tensor:
        """This shard's part of the mean of [reviews] `values` over the batch's source reviews. Shards add up."""
        return tf.reduce_sum(values * self.weights(SOURCE))

    def target_mean(self, values: Tensor) -> Tensor:
        return tf.reduce_sum(values * self.weights(TARGET))

    def mean(self, values: Tensor) -> Tensor:
        """Over both domains, each counting half."""
        return tf.reduce_sum(values * self.weight) / 2


def _one_to_a_lane(lengths: Tensor, owners: Tensor) -> Layout:
    step = tf.range(tf.maximum(tf.reduce_max(lengths), 1))[:, None]  # [steps, 1]
    real, lane = step < lengths, tf.range(tf.size(lengths))
    positions = tf.where(real, tf.cumsum(lengths, exclusive=True) + step, 0)
    return Layout(positions, tf.equal(step, 0) | ~real, tf.where(real, lane, tf.size(lengths)), owners)


def lane_batch(
    tokens: Tensor,
    values: Tensor,
    sentence_lengths: Tensor,
    review_lengths: Tensor,
    user: Tensor,
    product: Tensor,
    features: Tensor,
    domain: Tensor,
) -> Batch:
    """One sentence a lane and one table row a token, in TensorFlow ops and for any size: for exports and small jobs."""
    reviews = tf.range(tf.size(review_lengths))
    # One spare row and one spare sentence keep every table non-empty.
    owners = tf.pad(tf.repeat(reviews, review_lengths), [[0, 1]])
    return Batch(
        word_ids=tf.pad(tokens, [[0, 1]]),
        word_values=tf.pad(values, [[0, 1]]),
        words=_one_to_a_lane(tf.pad(sentence_lengths, [[0, 1]]), owners),
        sentences=_one_to_a_lane(review_lengths, reviews),
        user=user,
        product=product,
        features=features,
        label=-tf.ones_like(reviews),
        domain=domain,
        index=reviews,
        weight=tf.ones_like(reviews, tf.float32),
    )
