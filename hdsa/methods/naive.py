"""Cross-entropy on the labelled reviews alone."""

from hdsa.data.batches.batch import Batch
from hdsa.methods.base import Losses, Method, agrees
from hdsa.models.module import Pass
from hdsa.models.peer import Output


class Naive(Method):
    needs: tuple[str, ...] = ()
    additive = True

    def label_losses(self, outputs: list[Output], batch: Batch, pass_: Pass) -> Losses:
        loss = sum(peer.label_loss(output, batch, pass_) for peer, output in zip(self.peers, outputs, strict=True))
        accuracy = sum(batch.labelled_mean(agrees(output.logits, batch.label)) for output in outputs) / len(outputs)
        return Losses({"source": loss}, {"accuracy": accuracy})

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        """Where an adaptation method adds its terms, given each peer's output."""

    def losses(self, batch: Batch, pass_: Pass) -> Losses:
        outputs = [peer(batch, pass_) for peer in self.peers]
        losses = self.label_losses(outputs, batch, pass_)
        self.add_losses(losses, outputs, batch, pass_)
        return losses
