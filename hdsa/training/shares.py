"""Each rating's share of an unlabelled target. Unless these are held, self-training feeds the commonest rating."""

import numpy as np

from hdsa.data.texts import Texts

FIVE_STARS = [1, 2, 3, 4, 5]
USUAL_FOUR_AND_FIVE = np.array([1 / 3, 2 / 3])


def word_distance(source: Texts, target: Texts, words: int) -> float:
    """The total variation between their word frequencies: 0 for the same text, about 0.35 between kinds of product."""
    ours, theirs = (np.bincount(each.tokens, minlength=words) / max(len(each.tokens), 1) for each in (source, target))
    return float(np.abs(ours - theirs).sum() / 2)


def expected_shares(predicted: np.ndarray, distance: float) -> np.ndarray:
    """Of five stars. Whether a review is positive carries over between domains. How much praise makes a five does not.

    So the further apart the domains are, the more the positive reviews are divided as is usual, and not as predicted.
    """
    doubt, shares = min(2 * distance, 1), predicted.copy()
    shares[3:] = (1 - doubt) * predicted[3:] + doubt * predicted[3:].sum() * USUAL_FOUR_AND_FIVE
    return shares


def with_shares(probabilities: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Reweighs the classes until the rows' mean is `shares`."""
    for _ in range(50):
        probabilities = probabilities * (shares + 1e-9) / (probabilities.mean(0) + 1e-12)
        probabilities /= probabilities.sum(1, keepdims=True)
    return probabilities
