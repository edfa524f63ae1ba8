"""What a model sees of some reviews. Layout is data: the layers take any number of lanes."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hdsa.backend import tf

type Tensor = Any


class Padded(NamedTuple):
    """One sequence a row, from the left and filled up with zeros, as ordinary layers expect."""

    values: Tensor  # [sequences, steps, width]
    mask: Tensor  # [sequences, steps] True where there is an item

    def apply(self, layer: Callable[[Tensor], Tensor]) -> Padded:
        """The layer's output, with zeros for the padding again."""
        return Padded(tf.where(self.mask[..., None], layer(self.values), 0.0), self.mask)

    def mean(self) -> Tensor:
        """[sequences, width]. Zero for an empty sequence."""
        lengths = tf.reduce_sum(tf.cast(self.mask, tf.float32), 1, keepdims=True)
        return tf.reduce_sum(self.values, 1) / tf.maximum(lengths, 1)

    def max(self) -> Tensor:
        """[sequences, width]. Zero for an empty sequence."""
        highest = tf.reduce_max(tf.where(self.mask[..., None], self.values, tf.float32.min), 1)
        return tf.where(self.mask[:, :1], highest, 0.0)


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

    def padded(self, table: Tensor) -> Padded:
        """The sequences, one to a row. `table` is [rows, width]: what `positions` points into."""
        segments, positions = (tf.reshape(tf.transpose(grid), [-1]) for grid in (self.segments, self.positions))
        first = tf.math.unsorted_segment_min(tf.range(tf.size(segments)), segments, self.count + 1)[:-1]
        step = tf.range(tf.shape(self.segments)[0])
        mask = step < self.sum(tf.ones_like(self.segments))[:, None]
        cells = tf.where(mask, first[:, None], 0) + tf.where(mask, step, 0)
        return Padded(tf.gather(positions, cells), mask).apply(lambda rows: tf.gather(table, rows))


class Batch(NamedTuple):
    word_ids: Tensor  # [rows] the table that `words.positions` points into
    word_values: Tensor  # [rows] multiplies each row: 1, or a libsvm value
    words: Layout
    sentences: Layout
    user: Tensor  # [reviews]
    product: Tensor  # [reviews]
    features: Tensor  # [reviews, features]
    label: Tensor  # [reviews] class; negative if the review has no label
    domain: Tensor  # [reviews] the sources count from 0, and the target comes last
    index: Tensor  # [reviews] place in its split
    weight: Tensor  # [reviews] 1; 0 for padding
    # Only in training:
    counts: Tensor = ()  # [domains, 2] unlabelled and labelled reviews in the whole batch, of which this is a shard
    row: Tensor = ()  # [reviews] place among all that the stage draws from
    soft: Tensor = ()  # [reviews, classes] probabilities to learn; zeros if the review has none

    @property
    def domains(self) -> int:
        return self.counts.shape[0]

    @property
    def target(self) -> int:
        return self.domains - 1

    def members(self, domain: int) -> Tensor:
        """[reviews] 1 for each review of the domain, else 0."""
        return self.weight * tf.cast(tf.equal(self.domain, domain), tf.float32)

    def _mean(self, values: Tensor, members: Tensor, counts: Tensor) -> Tensor:
        return tf.reduce_sum(values * members) / tf.maximum(tf.reduce_sum(counts), 1)

    def source_mean(self, values: Tensor) -> Tensor:
        """This shard's part of the mean of [reviews] `values` over the batch's source reviews. Shards add up."""
        return self._mean(values, self.weight - self.members(self.target), self.counts[:-1])

    def target_mean(self, values: Tensor) -> Tensor:
        return self._mean(values, self.members(self.target), self.counts[-1])

    def labelled_mean(self, values: Tensor) -> Tensor:
        return self._mean(values, self.weight * tf.cast(self.label >= 0, tf.float32), self.counts[:, 1])

    def review_mean(self, values: Tensor) -> Tensor:
        return self._mean(values, self.weight, self.counts)

    def mean(self, values: Tensor) -> Tensor:
        """Over the domains in the batch, each counting the same."""
        sizes = tf.reduce_sum(self.counts, 1)
        return self._mean(values, self.weight / tf.gather(tf.maximum(sizes, 1), self.domain), tf.sign(sizes))

    def sentence_keys(self) -> Tensor:
        """[sentences] a number for each that does not depend on which other reviews are in the shard."""
        owners, reviews = self.words.owners, tf.size(self.index)
        rows = tf.range(tf.size(owners))
        return rows + tf.gather(7 * self.index - tf.math.unsorted_segment_min(rows, owners, reviews), owners)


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
