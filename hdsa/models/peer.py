"""An encoder with a classifier on top. Methods train one or more of these."""

from typing import NamedTuple

from hdsa.backend import tf
from hdsa.data.batch import Batch, Tensor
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
    def __init__(self, plan: Blueprint) -> None:
        self.encoder: Encoder = plan.encoder(plan)
        self.classes, views = len(plan.schema.scale.classes), self.encoder.view_weights
        self.width = self.encoder.width + len(plan.schema.feature_mean)
        self.classifier = Dense(plan, self.width, self.classes)
        self.view_classifiers = [Dense(plan, self.encoder.width // len(views), self.classes) for _ in views]

    def __call__(self, batch: Batch, run: Pass) -> Output:
        encoding = self.encoder(batch, run)
        features = tf.concat([run.dropout(encoding.vector), batch.features], -1)
        return Output(encoding, features, self.classifier(features, run))

    def losses(self, output: Output, targets: Tensor, run: Pass) -> Tensor:
        """[reviews], against [reviews, classes] target probabilities."""
        weights = self.encoder.view_weights
        views = tf.split(output.features[:, : self.encoder.width], len(weights), -1) if weights else []
        total = (1 - sum(weights)) * cross_entropy(targets, output.logits)
        for weight, classifier, view in zip(weights, self.view_classifiers, views, strict=True):
            total += weight * cross_entropy(targets, classifier(view, run))
        return total

    def source_loss(self, output: Output, batch: Batch, run: Pass) -> Tensor:
        return batch.source_mean(self.losses(output, tf.one_hot(batch.label, self.classes), run))
