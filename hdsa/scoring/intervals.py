"""The difference between two models on the same reviews, with its 95% interval."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from hdsa.scoring.metrics import Answers, Metric, applicable
from hdsa.scoring.sampling import around, bootstrap

if TYPE_CHECKING:
    from hdsa.data.corpus.ratings import Comparison

RESAMPLES = 1000


def paired_errors(metric: Metric, a: Sequence[Answers], b: Sequence[Answers]) -> np.ndarray:
    """Draws of the sampling error of `a` less `b`. Each side is the mean of some runs, such as seeds."""

    def difference(rows: np.ndarray) -> float:
        first, second = (sum(metric.measure(run.take(rows)) for run in side) / len(side) for side in (a, b))
        return first - second

    return bootstrap(difference, len(a[0].truth), RESAMPLES)


def paired_difference(
    truth: np.ndarray, probabilities_a: np.ndarray, probabilities_b: np.ndarray, comparison: Comparison
) -> dict[str, dict[str, float]]:
    """For each metric, model A's score less model B's."""
    a, b = (
        Answers.of(truth, comparison.fold_probabilities(probabilities), comparison.step)
        for probabilities in (probabilities_a, probabilities_b)
    )
    differences = {}
    for name, metric in applicable(truth, comparison).items():
        difference = float(metric.measure(a) - metric.measure(b))
        low, high = around(difference, paired_errors(metric, [a], [b]))
        differences[name] = {"difference": difference, "low": low, "high": high}
    return differences
