"""Words and pairs of neighbouring words, each with a row of weights, summed over a review."""

import zlib

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.models.encoders.base import look_up
from hdsa.models.module import Blueprint, Module

BIGRAM_BUCKETS = 2**17


class NGrams(Module):
    def __init__(self, blueprint: Blueprint, width: int, spread: float = 0.01) -> None:
        vocabulary = blueprint.schema.vocabulary
        self.unigram_embedding = blueprint.table(len(vocabulary), width, spread)
        self.bigram_embedding = None if vocabulary.sparse else blueprint.table(BIGRAM_BUCKETS, width, spread)
        # Buckets go by spelling, not by id, so the table means the same under another vocabulary.
        self.hashes = tf.constant([zlib.crc32(word.encode()) >> 8 for word in vocabulary.words])

    def _bigrams(self, batch: Batch) -> Tensor:
        """[steps, lanes, width]: the row of each word together with the one before it."""
        hashes = tf.gather(tf.gather(self.hashes, batch.word_ids), batch.words.positions)
        values = tf.gather(batch.word_values, batch.words.positions)
        hashes_before, values_before = (tf.pad(grid[:-1], [[1, 0], [0, 0]]) for grid in (hashes, values))
        counts = tf.where(batch.words.starts, 0.0, (values + values_before) / 2)
        buckets = tf.where(batch.words.starts, 0, (hashes_before * 31 + hashes) % BIGRAM_BUCKETS)
        return tf.gather(self.bigram_embedding, buckets) * counts[..., None]

    def summed(self, batch: Batch) -> Tensor:
        """[reviews, width]: the counts times the tables, over the root of the review's length."""

        def per_review(values: Tensor) -> Tensor:
            return batch.sentences.sum(tf.gather(batch.words.sum(values), batch.sentences.positions))

        rows = tf.gather(look_up(self.unigram_embedding, batch), batch.words.positions)
        if self.bigram_embedding is not None:
            rows += self._bigrams(batch)
        return per_review(rows) / tf.sqrt(per_review(tf.ones_like(rows[..., :1])) + 1)
