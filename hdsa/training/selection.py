"""What dev decides: the peer, the temperature, the epoch to keep, and when to stop."""

import math
from typing import Any, NamedTuple

import numpy as np

from hdsa.config import Settings
from hdsa.data.prepared import Data, Labelled
from hdsa.scoring.calibration import fit_temperature, softmax, surprise
from hdsa.scoring.metrics import score

FEWEST_REVIEWS, FEWEST_RARER = 50, 5
FEWEST_EPOCHS, MOST_EPOCHS = 2, 30
# A model may take a few hundred steps to leave its first plateau, however short the epochs are.
FEWEST_STEPS = 300
PATIENCE, PATIENT_STEPS = 3, 100


def can_choose(split: Labelled) -> bool:
    """On a handful of reviews, or with hardly any outside the commonest label, the best score is luck."""
    counts = np.unique(split.truth, return_counts=True)[1]
    return bool(counts.sum() >= FEWEST_REVIEWS and counts.sum() - counts.max() >= FEWEST_RARER)


def selection_split(settings: Settings) -> str:
    return settings.select.replace("-", "_")


def chooses_epoch(settings: Settings, data: Data) -> bool:
    return settings.select_by == "accuracy" or can_choose(data.scored[selection_split(settings)])


def with_length(settings: Settings, data: Data) -> Settings:
    """Fills in --epochs and --patience from the size of the data."""
    steps = math.ceil(len(data.distilled[0] if data.distilled else data.source) / settings.batch_size)
    # Sixteen times the reviews need half the passes: 5 over 16,000 reviews, and 4 over 62,000.
    epochs = min(max(round(20.5 / steps**0.25), math.ceil(FEWEST_STEPS / steps), FEWEST_EPOCHS), MOST_EPOCHS)
    patience = max(PATIENCE, math.ceil(PATIENT_STEPS / steps)) if chooses_epoch(settings, data) else 0
    return settings.replace(
        epochs=settings.epochs or epochs, patience=patience if settings.patience is None else settings.patience
    )


def clear_fall(split: Labelled) -> float:
    """Three times the largest standard error that its accuracy can have."""
    return 1.5 / math.sqrt(len(split.truth))


class Verdict(NamedTuple):
    """On one peer."""

    temperature: float
    scores: dict[str, dict[str, Any]]  # by split
    rank: float  # lower is better


def judge(logits: dict[str, np.ndarray], data: Data, settings: Settings) -> Verdict:
    """The loss is taken after calibration, or it would rise with confidence while the ratings still improve."""
    dev, name = data.scored["dev"], selection_split(settings)
    temperature = fit_temperature(dev.truth, logits["dev"]) if can_choose(dev) else 1.0
    probabilities = {name: softmax(each / temperature) for name, each in logits.items()}
    scores = {
        name: score(data.scored[name].truth, each, data.scored[name].comparison, intervals=False)
        for name, each in probabilities.items()
    }
    split = data.scored[name]
    loss = surprise(split.truth, np.log(split.comparison.fold_probabilities(probabilities[name]) + 1e-300))
    return Verdict(temperature, scores, loss if settings.select_by == "loss" else -scores[name]["accuracy"])
