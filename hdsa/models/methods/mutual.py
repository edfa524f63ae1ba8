"""Mutual learning between adversarial peers (Xue, Zhang and Zha, AAAI 2020)."""

from itertools import permutations

from hdsa.backend import tf
from hdsa.data.batch import Batch, Tensor
from hdsa.models.layers import Dense
from hdsa.models.methods.base import Losses, agrees
from hdsa.models.methods.dann import Dann
from hdsa.models.module import Blueprint, Pass
from hdsa.models.peer import Output, cross_entropy


class Sml(Dann):
    """On target reviews, each peer's classifier learns the other peers' soft labels."""

    scalars = ("lambda", "mutual_weight")

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan, plan.settings.peers)
        self.pairs = list(permutations(range(len(self.peers)), 2))  # (student, teacher)

    def student_logits(self, student: int, teacher: int, output: Output, run: Pass) -> Tensor:
        return output.logits

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, run: Pass) -> None:
        super().add_losses(losses, outputs, batch, run)
        divergence = agreement = 0.0
        for student, teacher in self.pairs:
            taught = tf.stop_gradient(outputs[teacher].logits)
            soft_labels, logits = tf.nn.softmax(taught), self.student_logits(student, teacher, outputs[student], run)
            divergence += cross_entropy(soft_labels, logits) - cross_entropy(soft_labels, taught)
            agreement += agrees(outputs[student].logits, tf.argmax(taught, -1))
        losses.terms["mutual"] = run.scalars["mutual_weight"] * batch.target_mean(divergence) / (len(self.peers) - 1)
        losses.metrics["peer_agreement"] = batch.target_mean(agreement) / len(self.pairs)


class Daml(Sml):
    """The soft labels train a prober, one for each other peer. They shape the features but not the classifier."""

    def __init__(self, plan: Blueprint) -> None:
        super().__init__(plan)
        peer = self.peers[0]
        self.probers = {
            f"{student}_from_{teacher}": Dense(plan, peer.width, peer.classes) for student, teacher in self.pairs
        }

    def student_logits(self, student: int, teacher: int, output: Output, run: Pass) -> Tensor:
        return self.probers[f"{student}_from_{teacher}"](output.features, run)

    def predict(self, peer: int, batch: Batch, run: Pass) -> Output:
        """As in the authors' code: through the prober with two peers, and through the classifier with more."""
        output = super().predict(peer, batch, run)
        if len(self.peers) > 2:
            return output
        return output._replace(logits=self.student_logits(peer, 1 - peer, output, run))
