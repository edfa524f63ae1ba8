"""Scores of predicted probabilities, and their calibration."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn import metrics

from hdsa.data.corpus.ratings import Comparison

CALIBRATION_BINS = 15


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    confidence, right = probabilities.max(1), probabilities.argmax(1) == truth
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(bins)


# Each takes the true classes and the probabilities. Errors are those of the most likely rating, as in the papers.
METRICS: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {
    "accuracy": lambda truth, p: np.mean(p.argmax(1) == truth),
    "rmse": lambda truth, p: np.sqrt(np.mean((p.argmax(1) - truth) ** 2)),
    "mae": lambda truth, p: np.mean(np.abs(p.argmax(1) - truth)),
    "macro_f1": lambda truth, p: metrics.f1_score(truth, p.argmax(1), average="macro", zero_division=0),
    "calibration_error": calibration_error,
}
BINARY_METRICS: dict[str, Callable[[np.ndarray, np.ndarray], Any]] = {
    "roc_auc": lambda truth, p: metrics.roc_auc_score(truth, p[:, 1]),
    "pr_auc": lambda truth, p: metrics.average_precision_score(truth, p[:, 1]),
}


def score(truth: np.ndarray, probabilities: np.ndarray, comparison: Comparison) -> dict[str, Any]:
    """`truth` may lie beyond the classes. Such a review is a miss, and is left out of the confusion matrix."""
    probabilities, classes = comparison.fold_probabilities(probabilities), len(comparison.classes)
    measured = METRICS | (BINARY_METRICS if classes == 2 and set(truth.tolist()) == {0, 1} else {})
    cells = (truth * classes + probabilities.argmax(1))[(truth >= 0) & (truth < classes)]
    return {name: float(metric(truth, probabilities)) for name, metric in measured.items()} | {
        "n": len(truth),
        "classes": comparison.classes,
        "confusion": np.bincount(cells, minlength=classes**2).reshape(classes, -1).tolist(),
        "folded": comparison.fold,
    }


def fit_temperature(truth: np.ndarray, logits: np.ndarray) -> float:
    """The divisor of the logits that makes `truth` most likely."""
    rows = np.flatnonzero((truth >= 0) & (truth < logits.shape[1]))

    def surprise(log_temperature: float) -> float:
        return -log_softmax(logits.astype(float) / np.exp(log_temperature), 1)[rows, truth[rows]].sum()

    # The bounds keep a tiny or perfectly predicted dev split from making every answer certain.
    return float(np.exp(minimize_scalar(surprise, bounds=(-1, 2), method="bounded").x)) if len(rows) else 1.0


def confidence(logits: np.ndarray) -> float:
    return float(softmax(logits, 1).max(1).mean())


def temperature_for_confidence(logits: np.ndarray, wanted: float) -> float:
    """The divisor of the logits that brings their confidence closest to `wanted`."""
    return float(minimize_scalar(lambda divisor: abs(confidence(logits / divisor) - wanted), bounds=(1, 4)).x)
