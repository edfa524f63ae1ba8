"""Each rating's share of an unlabelled target. Unless these are held, self-training feeds the commonest rating."""

import numpy as np

from hdsa.data.prepared import Data
from hdsa.data.text.texts import Texts

FIVE_STARS = [1, 2, 3, 4, 5]


def _frequencies(texts: Texts, words: int) -> np.ndarray:
    parts = np.array_split(texts.tokens, len(texts.tokens) // 2**20 + 1)  # bincount makes a wider copy
    return np.sum([np.bincount(part, minlength=words) for part in parts], 0) / max(len(texts.tokens), 1)


def word_distance(source: Texts, target: Texts, words: int) -> float:
    """The total variation between their word frequencies, beyond that of a small target drawn from the source."""
    ours, count = _frequencies(source, words), round(len(target.tokens) / max(source.token_counts.mean(), 1))
    sample = source.take(np.random.default_rng(0).permutation(len(source))[: min(count, 20_000)])
    seen, by_chance = (np.abs(ours - _frequencies(each, words)).sum() / 2 for each in (target, sample))
    return float(np.sqrt(max(seen**2 - by_chance**2, 0)))


def expected_shares(predicted: np.ndarray, data: Data, fives: float) -> np.ndarray:
    """Whether a review is positive carries over between domains. How much praise makes five stars does not.

    So the further apart the domains are, the more the fours and fives are divided as is usual, and not as predicted.
    """
    scale, classes_seen = data.schema.scale, np.unique(data.source.label)
    if (
        not fives
        or not data.target
        or scale.groups
        or scale.classes != FIVE_STARS
        or len(classes_seen) < len(FIVE_STARS)
    ):
        return predicted
    doubt = min(2 * word_distance(data.source.texts, data.target.texts, len(data.schema.vocabulary)), 1)
    usual = predicted[3:].sum() * np.array([1 - fives, fives])
    return np.append(predicted[:3], (1 - doubt) * predicted[3:] + doubt * usual)


def with_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Reweighs the classes until the rows' mean is `shares`."""
    for _ in range(50):
        probabilities = probabilities * (shares + 1e-9) / (probabilities.mean(0) + 1e-12)
        probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities
