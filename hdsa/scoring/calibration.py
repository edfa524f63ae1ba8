"""Temperatures: divisors of the logits that make a model's confidence match how often it is right."""

from collections.abc import Callable

import numpy as np


def log_softmax(logits: np.ndarray) -> np.ndarray:
    logits = logits.astype(float)
    return logits - np.logaddexp.reduce(logits, -1, keepdims=True)


def softmax(logits: np.ndarray) -> np.ndarray:
    return np.exp(log_softmax(logits))


def _minimum(function: Callable[[float], float], low: float, high: float) -> float:
    from scipy.optimize import minimize_scalar  # slow to import, and methods load with --help

    return float(minimize_scalar(function, bounds=(low, high)).x)


def surprise(truth: np.ndarray, logits: np.ndarray) -> float:
    """The mean cross-entropy, over the reviews whose label is one of the classes."""
    rows = np.flatnonzero((truth >= 0) & (truth < logits.shape[1]))
    return float(-log_softmax(logits[rows])[np.arange(len(rows)), truth[rows]].sum() / max(len(rows), 1))


def fit_temperature(truth: np.ndarray, logits: np.ndarray) -> float:
    """The one that makes `truth` most likely."""
    # The bounds keep a perfectly predicted dev split from making every answer certain.
    return float(np.exp(_minimum(lambda power: surprise(truth, logits / np.exp(power)), -1, 2)))


def confidence(logits: np.ndarray) -> float:
    return float(softmax(logits).max(1).mean())


def rating_shares(logits: np.ndarray) -> list[float]:
    """How often each class is the most likely."""
    return (np.bincount(logits.argmax(1), minlength=logits.shape[1]) / len(logits)).tolist()


def temperature_for_confidence(logits: np.ndarray, wanted: float, lowest: float = 1) -> float:
    return _minimum(lambda divisor: abs(confidence(logits / divisor) - wanted), lowest, 4)
