"""Domain-adversarial training (Ganin et al., JMLR 2016)."""

from typing import Literal

from hdsa.backend import tf
from hdsa.config import Declared, setting
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.methods.base import Losses, agrees
from hdsa.methods.naive import Naive
from hdsa.models.layers import Dense, Mlp, flip_gradient
from hdsa.models.module import Blueprint, Pass
from hdsa.models.peer import Output, Peer, cross_entropy


class DannSettings(Declared):
    """Adversarial methods: dann, cdan, sml and daml"""

    lambda_: float = setting(0.01, "Strength of the gradient flip. cdan: ramps from 0 to 1.", "schedulable", ge=0)
    discriminator: Literal["hidden-layer", "linear"] = setting(
        "hidden-layer", "The domain classifier. sml, daml: linear."
    )


class Dann(Naive):
    settings: type[Declared] = DannSettings
    additive = True
    needs = ("target",)
    scalars: tuple[str, ...] = ("lambda",)

    def __init__(self, blueprint: Blueprint, peers: int = 1) -> None:
        super().__init__(blueprint, peers)
        kind = Dense if blueprint.settings.discriminator == "linear" else Mlp
        self.discriminators = [kind(blueprint, self.evidence_width(peer), self.target + 1) for peer in self.peers]

    def evidence_width(self, peer: Peer) -> int:
        return peer.encoder.width

    def evidence(self, output: Output) -> Tensor:
        """What the discriminator tells the domain from."""
        return output.encoding.vector

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        guesses = [
            discriminator(flip_gradient(self.evidence(output), pass_.scalars["lambda"]), pass_)  # [reviews, domains]
            for discriminator, output in zip(self.discriminators, outputs, strict=True)
        ]
        domains = tf.one_hot(batch.domain, batch.domains)
        losses.terms["domain"] = batch.mean(sum(cross_entropy(domains, each) for each in guesses))
        right = sum(agrees(each, batch.domain) for each in guesses)
        losses.metrics["domain_accuracy"] = batch.mean(right) / len(guesses)
