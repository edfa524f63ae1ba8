"""Scores of predicted probabilities, and their calibration."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import metrics

from hdsa.data.ratings import Comparison

CALIBRATION_BINS = 15


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum(confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(bins))


def score(truth: np.ndarray, probabilities: np.ndarray, comparison: Comparison) -> dict[str, Any]:
    """Errors are those of the most likely rating, as in the papers. `truth` may lie beyond the classes."""
    probabilities = comparison.fold_probabilities(probabilities)
    guess, classes = probabilities.argmax(1), len(comparison.classes)
    known = (truth >= 0) & (truth < classes)
    scores = {
        "accuracy": float(np.mean(guess == truth)),
        "rmse": float(np.sqrt(np.mean((guess - truth) ** 2))),
        "mae": float(np.mean(np.abs(guess - truth))),
        "macro_f1": float(metrics.f1_score(truth, guess, average="macro", zero_division=0)),
        "calibration_error": calibration_error(probabilities.max(1), guess == truth),
        "n": len(truth),
        "classes": comparison.classes,
        "confusion": np.bincount((truth * classes + guess)[known], minlength=classes**2).reshape(classes, -1).tolist(),
        "folded": comparison.fold,
    }
    if classes == 2 and set(truth.tolist()) == {0, 1}:
        scores["roc_auc"] = float(metrics.roc_auc_score(truth, probabilities[:, 1]))
        scores["pr_auc"] = float(metrics.average_precision_score(truth, probabilities[:, 1]))
    return scores


def fit_temperature(truth: np.ndarray, logits: np.ndarray) -> float:
    """The divisor of the logits that makes `truth` most likely."""
    rows = np.flatnonzero((truth >= 0) & (truth < logits.shape[1]))

    def surprise(log_temperature: float) -> float:
        return -log_softmax(logits.astype(float) / np.exp(log_temperature), 1)[rows, truth[rows]].sum()

    # The bounds keep a tiny or perfectly predicted dev split from making every answer certain.
    return float(np.exp(minimize_scalar(surprise, bounds=(-1, 2), method="bounded").x)) if len(rows) else 1.0
