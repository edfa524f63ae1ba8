"""How far a score could move on another sample of reviews. Every interval is a 95% one."""

from collections.abc import Callable

import numpy as np

Z = 1.959964
RESAMPLES = 400
LARGEST_RESAMPLE = 10_000


def share_interval(hits: np.ndarray) -> list[float]:
    """Wilson's interval, which stays honest near 0 and 1 and on few reviews."""
    share, pull = float(hits.mean()), Z**2 / len(hits)
    margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return [float(np.clip((share + pull / 2 + side * margin) / (1 + pull), 0, 1)) for side in (-1, 1)]


def mean_interval(losses: np.ndarray) -> list[float]:
    margin = Z * losses.std(ddof=min(len(losses) - 1, 1)) / np.sqrt(len(losses))
    return [float(max(losses.mean() - margin, 0)), float(losses.mean() + margin)]


def bootstrap(measure: Callable[[np.ndarray], float], size: int, resamples: int = RESAMPLES) -> np.ndarray:
    """Draws of the sampling error of `measure(rows)`, on `size` reviews. Equal sizes get equal resamples.

    To bound the time, a resample of very many reviews is smaller than they are, and its error is scaled down.
    """
    rng, drawn = np.random.default_rng(0), min(size, LARGEST_RESAMPLE)
    values = np.array([measure(rng.integers(size, size=drawn)) for _ in range(resamples)])
    return (values - values.mean()) * np.sqrt(drawn / size)


def around(value: float, errors: np.ndarray) -> list[float]:
    low, high = (value + np.percentile(errors, [2.5, 97.5])).tolist()
    return [min(low, value), max(high, value)]
