"""An encoder with a classifier on top. Methods train one or more of these."""

from typing import NamedTuple

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.layers import Dense
from hdsa.models.module import Blueprint, Module, Pass, variable
from hdsa.models.ngrams import NGrams

NGRAM_PACE = 4  # a linear model of rare features needs this many times the encoder's learning rate


class Output(NamedTuple):
    encoding: Encoding
    features: Tensor  # [reviews, width] what the classifier sees: the vector after dropout, then the side features
    logits: Tensor  # [reviews, classes]
    votes: tuple[Tensor, ...] = ()  # with n-grams: the encoder's own logits and theirs, which `logits` mixes


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """[reviews]. No gradient reaches `targets`."""
    return -tf.reduce_sum(tf.stop_gradient(targets) * tf.nn.log_softmax(logits), -1)


def ordinal_loss(targets: Tensor, logits: Tensor) -> Tensor:
    """[reviews]. The cross-entropy of each cut of the scale into a low and a high side, so far misses cost more."""
    low = np.triu(np.ones((logits.shape[-1], logits.shape[-1] - 1), np.float32))
    sides = np.hstack([low, 1 - low])  # [classes, 2 * cuts]
    return -tf.reduce_sum(tf.stop_gradient(targets @ sides) * tf.math.log(tf.nn.softmax(logits) @ sides + 1e-7), -1)


class Classifier(Dense):
    """Beside the encoder's output layer it may hold a linear model of n-grams."""

    def __init__(self, blueprint: Blueprint, inputs: int, classes: int) -> None:
        super().__init__(blueprint, inputs, classes)
        self.share = blueprint.settings.ngram_weight
        if self.share:
            self.ngrams, self.ngram_bias = NGrams(blueprint, classes, 0), variable(np.zeros(classes))

    def mixed(self, output: Output, batch: Batch) -> Output:
        if not self.share:
            return output
        votes = output.logits, NGRAM_PACE * (self.ngrams.summed(batch) + self.ngram_bias)
        return output._replace(logits=(1 - self.share) * votes[0] + self.share * votes[1], votes=votes)


class Peer(Module):
    def __init__(self, blueprint: Blueprint) -> None:
        self.encoder: Encoder = blueprint.encoder(blueprint)
        scale, views = blueprint.schema.scale, self.encoder.view_weights
        self.classes, self.width = len(scale.classes), self.encoder.width + len(blueprint.schema.feature_mean)
        self.classifier = Classifier(blueprint, self.width, self.classes)
        self.view_classifiers = [Dense(blueprint, self.encoder.width // len(views), self.classes) for _ in views]
        ordered = scale.values and self.classes > 2
        self.cut_weight = blueprint.settings.ordinal_weight / (self.classes - 1) if ordered else 0

    def __call__(self, batch: Batch, pass_: Pass) -> Output:
        encoding = self.encoder(batch, pass_)
        features = tf.concat([pass_.dropout(encoding.vector, batch.index), batch.features], -1)
        return self.classifier.mixed(Output(encoding, features, self.classifier(features, pass_)), batch)

    def _loss(self, targets: Tensor, logits: Tensor) -> Tensor:
        plain = cross_entropy(targets, logits)
        return plain + self.cut_weight * ordinal_loss(targets, logits) if self.cut_weight else plain

    def losses(self, output: Output, targets: Tensor, pass_: Pass) -> Tensor:
        """[reviews], against [reviews, classes] target probabilities."""
        weights = self.encoder.view_weights
        views = tf.split(output.features[:, : self.encoder.width], len(weights), -1) if weights else []
        # Each vote learns alone. Otherwise the n-grams would learn the reviews by heart, and leave the encoder nothing.
        total = (1 - sum(weights)) * sum(self._loss(targets, logits) for logits in output.votes or [output.logits])
        for weight, classifier, view in zip(weights, self.view_classifiers, views, strict=True):
            total += weight * self._loss(targets, classifier(view, pass_))
        return total

    def label_loss(self, output: Output, batch: Batch, pass_: Pass) -> Tensor:
        return batch.labelled_mean(self.losses(output, tf.one_hot(batch.label, self.classes), pass_))
