"""A small MLP over sparse features (Ganin et al., JMLR 2016): word and word-pair counts, or libsvm values."""

import zlib

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.models.encoders.base import Encoder, Encoding, look_up
from hdsa.models.module import Blueprint, Pass, variable

WIDTH = 50
BIGRAM_BUCKETS = 2**17


class Bow(Encoder):
    needs = ()

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        vocabulary = blueprint.schema.vocabulary
        self.width = WIDTH
        self.unigram_embedding = blueprint.table(len(vocabulary), WIDTH)
        self.bigram_embedding = None if vocabulary.sparse else blueprint.table(BIGRAM_BUCKETS, WIDTH)
        self.bias = variable(np.zeros(WIDTH))
        # Buckets go by spelling, not by id, so the table means the same under another vocabulary.
        self.hashes = tf.constant([zlib.crc32(word.encode()) >> 8 for word in vocabulary.words])

    def _bigrams(self, batch: Batch) -> Tensor:
        """[steps, lanes, width]: the vector of each word together with the one before it."""
        hashes = tf.gather(tf.gather(self.hashes, batch.word_ids), batch.words.positions)
        values = tf.gather(batch.word_values, batch.words.positions)
        hashes_before, values_before = (tf.pad(grid[:-1], [[1, 0], [0, 0]]) for grid in (hashes, values))
        counts = tf.where(batch.words.starts, 0.0, (values + values_before) / 2)
        buckets = tf.where(batch.words.starts, 0, (hashes_before * 31 + hashes) % BIGRAM_BUCKETS)
        return tf.gather(self.bigram_embedding, buckets) * counts[..., None]

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        def per_review(values: Tensor) -> Tensor:
            return batch.sentences.sum(tf.gather(batch.words.sum(values), batch.sentences.positions))

        # A sum of rows is the sparse counts times the first layer's weights.
        features = tf.gather(look_up(self.unigram_embedding, batch), batch.words.positions)
        if self.bigram_embedding is not None:
            features += self._bigrams(batch)
        lengths = per_review(tf.ones_like(features[..., :1]))
        return Encoding(pass_.watch(self, tf.nn.relu(per_review(features) / tf.sqrt(lengths + 1) + self.bias)))
