"""A small MLP over sparse features (Ganin et al., JMLR 2016): word and word-pair counts, or libsvm values."""

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.module import Blueprint, Pass, variable
from hdsa.models.ngrams import NGrams

WIDTH = 50


class Bow(Encoder, NGrams):
    needs = ()
    defaults = {"ngram_weight": 0}

    def __init__(self, blueprint: Blueprint) -> None:
        Encoder.__init__(self, blueprint)
        NGrams.__init__(self, blueprint, WIDTH)
        self.width, self.bias = WIDTH, variable(np.zeros(WIDTH))

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        return Encoding(pass_.watch(self, tf.nn.relu(self.summed(batch) + self.bias)))
