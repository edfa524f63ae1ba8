"""Mutual learning between adversarial peers (Xue, Zhang and Zha, AAAI 2020)."""

from itertools import permutations

from hdsa.backend import tf
from hdsa.config import Declared, setting
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.methods.base import Losses, agrees
from hdsa.methods.dann import Dann
from hdsa.models.layers import Dense
from hdsa.models.module import Blueprint, Pass
from hdsa.models.peer import Output, cross_entropy


class MutualSettings(Declared):
    """Mutual learning: sml and daml"""

    peers: int = setting(2, "Number of peers.", ge=2, le=4)
    mutual_weight: float = setting(1.0, "Weight of the loss on each other peer's soft labels.", "schedulable", ge=0)


class Sml(Dann):
    """On target reviews, each peer's classifier learns the other peers' soft labels."""

    settings = MutualSettings
    defaults = {"discriminator": "linear"}
    scalars = ("lambda", "mutual_weight")
    additive = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint, blueprint.settings.peers)
        self.pairs = list(permutations(range(len(self.peers)), 2))  # (student, tutor)

    def student_logits(self, student: int, tutor: int, output: Output, pass_: Pass) -> Tensor:
        return output.logits

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        super().add_losses(losses, outputs, batch, pass_)
        mutual = agreement = 0.0
        for student, tutor in self.pairs:
            taught = outputs[tutor].logits
            mutual += cross_entropy(tf.nn.softmax(taught), self.student_logits(student, tutor, outputs[student], pass_))
            agreement += agrees(outputs[student].logits, tf.argmax(taught, -1))
        losses.terms["mutual"] = pass_.scalars["mutual_weight"] * batch.target_mean(mutual)
        losses.metrics["peer_agreement"] = batch.target_mean(agreement) / len(self.pairs)


class Daml(Sml):
    """The soft labels train a prober, one for each other peer. They shape the features but not the classifier."""

    additive = True

    def __init__(self, blueprint: Blueprint) -> None:
        super().__init__(blueprint)
        peer = self.peers[0]
        self.probers = {
            f"{student}_from_{tutor}": Dense(blueprint, peer.width, peer.classes) for student, tutor in self.pairs
        }

    def student_logits(self, student: int, tutor: int, output: Output, pass_: Pass) -> Tensor:
        return self.probers[f"{student}_from_{tutor}"](output.features, pass_)

    def predict(self, peer: int, batch: Batch, pass_: Pass) -> Output:
        """As in the authors' code: through the prober with two peers, and through the classifier with more."""
        output = super().predict(peer, batch, pass_)
        if len(self.peers) > 2:
            return output
        probed = output._replace(logits=self.student_logits(peer, 1 - peer, output, pass_))
        return self.peers[peer].classifier.mixed(probed, batch)
