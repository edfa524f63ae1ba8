"""A convolution over each sentence's words (Kim, EMNLP 2014), then one over each review's sentences.

python run.py --plugin experiments/plugins/convolution.py --encoder cnn
"""

import numpy as np

from hdsa.plugin import Batch, Blueprint, Encoder, Encoding, Module, Padded, Pass, look_up, tf, variable

WINDOW = 3


class Convolution(Module):
    def __init__(self, blueprint: Blueprint, inputs: int, outputs: int) -> None:
        self.kernel = variable(blueprint.glorot(WINDOW * inputs, outputs).reshape(WINDOW, inputs, outputs))
        self.bias = variable(np.zeros(outputs))

    def __call__(self, sequences: Padded) -> Padded:
        return sequences.apply(lambda values: tf.nn.relu(tf.nn.conv1d(values, self.kernel, 1, "SAME") + self.bias))


class Cnn(Encoder):
    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        self.word_embedding = blueprint.word_vectors()
        self.words = Convolution(blueprint, blueprint.schema.emb_dim, self.width)
        self.sentences = Convolution(blueprint, self.width, self.width)

    def __call__(self, batch: Batch, pass_: Pass) -> Encoding:
        words = pass_.dropout(look_up(self.word_embedding, batch))
        sentences = self.words(batch.words.padded(words)).max()  # [sentences, width]
        return Encoding(self.sentences(batch.sentences.padded(sentences)).mean())  # [reviews, width]


ENCODERS = {"cnn": Cnn}
