"""Corrects a model's logits for a new domain, by one temperature and a bias for each class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hdsa.scoring.calibration import log_softmax, softmax, temperature_for_confidence

FOLDS = 10
# The weight of each parameter's square, against the labels' summed cross-entropy. A handful of labels moves little.
PENALTY = 1.0


class Correction(NamedTuple):
    temperature: float
    bias: np.ndarray  # [classes]

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return logits / self.temperature + self.bias

    def to_shares(self, logits: np.ndarray, shares: np.ndarray | None) -> Correction:
        """With the bias that makes the mean of the probabilities `shares`, if they are known."""
        if shares is None:
            return self
        bias = np.zeros(len(shares))
        for _ in range(50):
            bias += np.log((shares + 1e-9) / (softmax(logits / self.temperature + bias).mean(0) + 1e-9))
        return Correction(self.temperature, bias)


def for_shares(logits: np.ndarray, shares: np.ndarray | None) -> Correction:
    """By the bias alone."""
    return Correction(1, np.zeros(logits.shape[1])).to_shares(logits, shares)


def with_shares(logits: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Probabilities whose mean is `shares`."""
    return softmax(for_shares(logits, shares)(logits))


def matching(logits: np.ndarray, shares: np.ndarray, confidence: float) -> Correction:
    """The correction that gives these reviews such shares and such a mean confidence."""
    correction = for_shares(logits, shares)
    for _ in range(3):
        divisor = temperature_for_confidence(correction(logits), confidence, lowest=0.5)
        correction = correction._replace(temperature=correction.temperature * divisor).to_shares(logits, shares)
    return correction


def fitted(logits: np.ndarray, labels: np.ndarray) -> Correction:
    from scipy.optimize import minimize  # slow to import

    def correction(parameters: np.ndarray) -> Correction:
        return Correction(float(np.exp(parameters[0])), parameters[1:])

    def loss(parameters: np.ndarray) -> float:
        likelihoods = log_softmax(correction(parameters)(logits))[np.arange(len(labels)), labels]
        return PENALTY * parameters @ parameters - likelihoods.sum()

    return correction(minimize(loss, np.zeros(1 + logits.shape[1]), method="L-BFGS-B").x)


def cross_validated(
    fit: Callable[[np.ndarray, np.ndarray], Correction], logits: np.ndarray, labels: np.ndarray
) -> np.ndarray:
    """Each review's class, under a correction that was fitted without its label."""
    folds, guesses = np.random.default_rng(0).permutation(len(labels)) % FOLDS, np.zeros_like(labels)
    for fold in range(FOLDS):
        held = folds == fold
        guesses[held] = fit(logits[~held], labels[~held])(logits[held]).argmax(1)
    return guesses
