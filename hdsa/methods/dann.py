"""Domain-adversarial training (Ganin et al., JMLR 2016)."""

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.methods.base import Losses, agrees
from hdsa.methods.naive import Naive
from hdsa.models.layers import Mlp, flip_gradient
from hdsa.models.module import Blueprint, Pass
from hdsa.models.peer import Output, Peer, cross_entropy


class Dann(Naive):
    needs = ("target",)
    scalars: tuple[str, ...] = ("lambda",)

    def __init__(self, blueprint: Blueprint, peers: int = 1) -> None:
        super().__init__(blueprint, peers)
        self.discriminators = [Mlp(blueprint, self.evidence_width(peer), 2) for peer in self.peers]

    def evidence_width(self, peer: Peer) -> int:
        return peer.encoder.width

    def evidence(self, output: Output) -> Tensor:
        """What the discriminator tells the domain from."""
        return output.encoding.vector

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        guesses = [
            discriminator(flip_gradient(self.evidence(output), pass_.scalars["lambda"]), pass_)  # [reviews, 2]
            for discriminator, output in zip(self.discriminators, outputs, strict=True)
        ]
        losses.terms["domain"] = batch.mean(sum(cross_entropy(tf.one_hot(batch.domain, 2), each) for each in guesses))
        losses.metrics["domain_accuracy"] = batch.mean(sum(agrees(each, batch.domain) for each in guesses)) / len(
            guesses
        )
