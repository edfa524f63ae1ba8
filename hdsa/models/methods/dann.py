"""Domain-adversarial training (Ganin et al., JMLR 2016)."""

from hdsa.backend import tf
from hdsa.data.batch import Batch, Tensor
from hdsa.models.layers import Mlp, flip_gradient
from hdsa.models.methods.base import Losses, agrees
from hdsa.models.methods.naive import Naive
from hdsa.models.module import Blueprint, Pass
from hdsa.models.peer import Output, Peer, cross_entropy


class Dann(Naive):
    scalars: tuple[str, ...] = ("lambda",)

    def __init__(self, plan: Blueprint, peers: int = 1) -> None:
        super().__init__(plan, peers)
        self.discriminators = [Mlp(plan, self.evidence_width(peer), 2) for peer in self.peers]

    def evidence_width(self, peer: Peer) -> int:
        return peer.encoder.width

    def evidence(self, output: Output) -> Tensor:
        """What the discriminator tells the domain from."""
        return output.encoding.vector

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, run: Pass) -> None:
        guesses = [
            discriminator(flip_gradient(self.evidence(output), run.scalars["lambda"]), run)  # [reviews, 2]
            for discriminator, output in zip(self.discriminators, outputs, strict=True)
        ]
        losses.terms["domain"] = batch.mean(sum(cross_entropy(tf.one_hot(batch.domain, 2), each) for each in guesses))
        losses.metrics["domain_accuracy"] = batch.mean(sum(agrees(each, batch.domain) for each in guesses)) / len(
            guesses
        )
