"""The teacher of `--method teacher`: every so often, the weight average labels the target reviews that come next."""

import numpy as np
from scipy.special import softmax

from hdsa.data.schema import TARGET
from hdsa.models.methods.teacher import Teacher
from hdsa.training.hooks import Hook
from hdsa.training.trainer import Trainer

STEPS = 64
SHARPENING = 2


def expected_shares(predicted: np.ndarray, source: np.ndarray) -> np.ndarray:
    """Each rating's share of the target, from its predicted share and its share of the source.

    Whether a review is positive carries over between domains. How much praise makes five stars and not four does not.
    So the half of the scale with most source reviews keeps its predicted total, but is divided as in the source.
    """
    half = len(source) // 2
    busier = slice(-half, None) if source[-half:].sum() >= source[:half].sum() else slice(half)
    shares = predicted.copy()
    if source[busier].any():
        shares[busier] = source[busier] / source[busier].sum() * predicted[busier].sum()
    return shares


def with_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Reweighs the classes until the rows' mean is `shares`, so that sharpening does not feed the commonest class."""
    for _ in range(50):
        probabilities = probabilities * (shares + 1e-9) / (probabilities.mean(0) + 1e-12)
        probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities


class Relabel(Hook):
    """Starts after the first epoch, once the teacher knows something and has been calibrated on dev."""

    def __init__(self, model: Teacher) -> None:
        self.labels = model.target_labels

    def before_step(self, trainer: Trainer) -> None:
        data, per_epoch = trainer.data, trainer.batches.steps_per_epoch
        epoch, place = divmod(step := trainer.progress.step, per_epoch)
        if not epoch or place % STEPS:
            return
        steps = range(step, step + min(STEPS, per_epoch - place))
        target = trainer.batches.domains[TARGET]
        coming = target.examples.take(np.unique(np.concatenate([target[each] for each in steps])))
        logits = trainer.scorer(coming)["logits"][:, 0].astype(float) / float(trainer.average.temperature)
        shares = softmax(logits, 1).mean(0)
        if isinstance(data.schema.scale.classes[0], int):
            shares = expected_shares(shares, np.bincount(data.source.label[data.source_rows], minlength=len(shares)))
        labels = self.labels.numpy()
        labels[coming.index] = with_shares(softmax(SHARPENING * logits, 1), shares)
        self.labels.assign(labels)
        trainer.average.target_temperature.assign(SHARPENING)
