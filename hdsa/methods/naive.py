"""Cross-entropy on the source alone."""

from hdsa.data.batches.batch import Batch
from hdsa.methods.base import Losses, Method, agrees
from hdsa.models.module import Pass
from hdsa.models.peer import Output


class Naive(Method):
    needs: tuple[str, ...] = ()

    def source_losses(self, outputs: list[Output], batch: Batch, pass_: Pass) -> Losses:
        loss = sum(peer.source_loss(output, batch, pass_) for peer, output in zip(self.peers, outputs, strict=True))
        accuracy = sum(batch.source_mean(agrees(output.logits, batch.label)) for output in outputs) / len(outputs)
        return Losses({"source": loss}, {"accuracy": accuracy})

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        """Where an adaptation method adds its terms, given each peer's output."""

    def losses(self, batch: Batch, pass_: Pass) -> Losses:
        outputs = [peer(batch, pass_) for peer in self.peers]
        losses = self.source_losses(outputs, batch, pass_)
        self.add_losses(losses, outputs, batch, pass_)
        return losses
