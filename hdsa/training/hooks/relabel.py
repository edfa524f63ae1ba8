"""The teacher of `--method teacher`."""

import json
import os

import numpy as np
from scipy.special import softmax

from hdsa.data.schema import TARGET, Examples
from hdsa.training.hooks import Hook
from hdsa.training.trainer import Trainer

X = json.loads(os.environ.get("X", "{}"))


class Relabel(Hook):
    EVERY = 64

    def before_step(self, trainer: Trainer) -> None:
        step = trainer.progress.step
        if step % self.EVERY or not trainer.progress.scored_step:
            return
        coming = Examples.join([trainer.batches.domains[TARGET][n] for n in range(step, step + self.EVERY)])
        logits = trainer.scorer(coming)["logits"][:, 0] / float(trainer.average.temperature)
        p = softmax(logits, 1)
        source = np.bincount(trainer.data.source.label[trainer.data.source_rows], minlength=p.shape[1])
        source = (source + 0.1) / source.sum()
        want = p.mean(0) ** (1 - float(X.get("src", 0))) * source ** float(X.get("src", 0))
        want = want ** float(X.get("flat", 1))
        want /= want.sum()
        logits = logits / float(X.get("T", 0.5))
        for _ in range(50):
            p = softmax(logits, 1)
            logits += np.log(want / p.mean(0))
        labels = trainer.model.target_labels.numpy()
        labels[coming.index] = p
        trainer.model.target_labels.assign(labels)
