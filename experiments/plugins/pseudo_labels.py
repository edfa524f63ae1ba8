"""Two stages: train on the source, then also on the target reviews that this model is sure of (Lee, 2013).

python run.py --plugin experiments/plugins/pseudo_labels.py --target demo-shifted --method pseudo
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hdsa.plugin import Batch, Declared, Draw, Losses, Naive, Output, Pass, Stage, cross_entropy, setting


class PseudoSettings(Declared):
    pseudo_share: float = setting(0.5, "Share of the target's reviews that get a label: the surest.", gt=0, le=1)


class PseudoLabels(Naive):
    needs = ("target",)
    settings = PseudoSettings
    additive = True

    def stages(self, trainer: Any) -> Iterator[Stage]:
        data, settings = trainer.data, trainer.settings
        source = Draw(data.source, settings.batch_size)
        yield Stage("source", [source])

        probabilities = trainer.probabilities(data.target)  # of the first stage's best model
        sure = np.argsort(-probabilities.max(1))[: max(round(settings.pseudo_share * len(data.target)), 1)]
        labels = np.eye(probabilities.shape[1])[probabilities[sure].argmax(1)]
        target = Draw(data.target.take(sure), settings.batch_size, soft=labels)
        yield Stage("pseudo-labels", [source, target], epochs=2, keep="last")

    def add_losses(self, losses: Losses, outputs: list[Output], batch: Batch, pass_: Pass) -> None:
        losses.terms["pseudo"] = batch.target_mean(cross_entropy(batch.soft, outputs[0].logits))


METHODS = {"pseudo": PseudoLabels}
