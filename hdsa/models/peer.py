"""An encoder with a classifier on top. Methods train one or more of these."""

from typing import NamedTuple

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.models.encoders.base import Encoder, Encoding
from hdsa.models.layers import Dense
from hdsa.models.module import Blueprint, Module, Pass


class Output(NamedTuple):
    encoding: Encoding
    features: Tensor  # [reviews, width] what the classifier sees: the vector after dropout, then the side features
    logits: Tensor  # [reviews, classes]


def cross_entropy(targets: Tensor, logits: Tensor) -> Tensor:
    """[reviews]. No gradient reaches `targets`."""
    return -tf.reduce_sum(tf.stop_gradient(targets) * tf.nn.log_softmax(logits), -1)


class Peer(Module):
    def __init__(self, blueprint: Blueprint) -> None:
        self.encoder: Encoder = blueprint.encoder(blueprint)
        self.classes, views = len(blueprint.schema.scale.classes), self.encoder.view_weights
        self.width = self.encoder.width + len(blueprint.schema.feature_mean)
        self.classifier = Dense(blueprint, self.width, self.classes)
        self.view_classifiers = [Dense(blueprint, self.encoder.width // len(views), self.classes) for _ in views]

    def __call__(self, batch: Batch, pass_: Pass) -> Output:
        encoding = self.encoder(batch, pass_)
        features = tf.concat([pass_.dropout(encoding.vector, batch.index), batch.features], -1)
        return Output(encoding, features, self.classifier(features, pass_))

    def losses(self, output: Output, targets: Tensor, pass_: Pass) -> Tensor:
        """[reviews], against [reviews, classes] target probabilities."""
        weights = self.encoder.view_weights
        views = tf.split(output.features[:, : self.encoder.width], len(weights), -1) if weights else []
        total = (1 - sum(weights)) * cross_entropy(targets, output.logits)
        for weight, classifier, view in zip(weights, self.view_classifiers, views, strict=True):
            total += weight * cross_entropy(targets, classifier(view, pass_))
        return total

    def label_loss(self, output: Output, batch: Batch, pass_: Pass) -> Tensor:
        return batch.labelled_mean(self.losses(output, tf.one_hot(batch.label, self.classes), pass_))
