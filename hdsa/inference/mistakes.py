"""The reviews that a model got most wrong."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hdsa.data.corpus.ratings import Comparison
from hdsa.data.review import SEPARATOR, Review
from hdsa.scoring.metrics import Answers


def worst_mistakes(
    reviews: Sequence[Review], rows: np.ndarray, truth: np.ndarray, p: np.ndarray, comparison: Comparison, most: int
) -> list[dict[str, Any]]:
    """The furthest from their labels first and, among equals, those whose label the model thought least likely.

    `truth` and the probabilities `p` are those of the reviews at `rows`.
    """
    answers = Answers.of(truth, comparison.fold_probabilities(p), comparison.step)
    wrong = answers.guess != truth
    distance = np.abs(answers.error) if comparison.step else wrong.astype(float)

    def mistake(place: int) -> dict[str, Any]:
        review = reviews[rows[place]]
        return {
            "review": int(rows[place]) + 1,
            "label": review.label,
            "rating": comparison.classes[answers.guess[place]],
            "confidence": float(answers.confidence[place]),
            "label_probability": float(answers.likelihood[place]),
            "text": review.text.replace(f" {SEPARATOR}", "") if review.form == "tokens" else review.text,
        }

    return [mistake(place) for place in np.lexsort([answers.likelihood, -distance])[: min(most, wrong.sum())]]
