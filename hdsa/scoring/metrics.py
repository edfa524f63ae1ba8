"""Every metric, once. Printing, reports, sweep objectives and the command line's choices all read `METRICS`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hdsa.scoring.sampling import around, bootstrap, mean_interval, share_interval

if TYPE_CHECKING:
    from hdsa.data.corpus.ratings import Comparison

CALIBRATION_BINS = 15
LEAST_PROBABILITY = 1e-7


class Answers(NamedTuple):
    """What a model said of some reviews. Each field has one value a review. Errors are in stars."""

    truth: np.ndarray
    guess: np.ndarray  # the most likely class
    confidence: np.ndarray  # its probability
    likelihood: np.ndarray  # the probability of the true class
    positive: np.ndarray  # that of the last class
    error: np.ndarray  # of the most likely rating, as in the papers
    expected_error: np.ndarray  # of the expected rating

    @classmethod
    def of(cls, truth: np.ndarray, probabilities: np.ndarray, step: float | None = 1.0) -> Answers:
        probabilities, classes = probabilities.astype(float), np.arange(probabilities.shape[1])
        guess, likelihood = probabilities.argmax(1), (probabilities * (truth[:, None] == classes)).sum(1)
        errors = ((rating - truth) * (step or 1.0) for rating in (guess, probabilities @ classes))
        return cls(truth, guess, probabilities.max(1), likelihood, probabilities[:, -1], *errors)

    def take(self, rows: np.ndarray) -> Answers:
        return Answers(*(values[rows] for values in self))


@dataclass(frozen=True)
class Metric:
    title: str
    measure: Callable[[Answers], Any]
    lower_is_better: bool = False
    percent: bool = False  # a share, which tables may show in percent
    applies: Callable[[np.ndarray, Comparison], bool] = lambda truth, comparison: True
    closed_interval: Callable[[Answers], list[float]] | None = None  # without one, the bootstrap is used

    def interval(self, answers: Answers) -> list[float]:
        if self.closed_interval:
            return self.closed_interval(answers)
        errors = bootstrap(lambda rows: self.measure(answers.take(rows)), len(answers.truth))
        return np.clip(around(self.measure(answers), errors), 0, 1 if self.percent else None).tolist()


def _mean_loss(title: str, loss: Callable[[Answers], np.ndarray], power: float = 1, **traits: Any) -> Metric:
    return Metric(
        title,
        lambda answers: loss(answers).mean() ** power,
        lower_is_better=True,
        closed_interval=lambda answers: [end**power for end in mean_interval(loss(answers))],
        **traits,
    )


def _macro_f1(answers: Answers) -> float:
    """Over the classes that are true or guessed at least once."""
    lowest = min(answers.truth.min(), 0)
    truth, guess = answers.truth - lowest, answers.guess - lowest
    mentions = np.bincount(np.concatenate([truth, guess]))
    hits = np.bincount(truth[truth == guess], minlength=len(mentions))
    return float(np.mean(2 * hits[mentions > 0] / mentions[mentions > 0]))


def _calibration_error(answers: Answers) -> float:
    """The mean gap between confidence and accuracy, over bins of equal width."""
    bins = np.minimum(answers.confidence * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    return np.abs(np.bincount(bins, answers.confidence - (answers.guess == answers.truth))).sum() / len(bins)


def _by_threshold(answers: Answers) -> tuple[np.ndarray, np.ndarray]:
    """The positive and the negative reviews at each probability, from the highest down.

    scikit-learn's checks of its input would take most of a bootstrap's time.
    """
    ranks = np.unique(-answers.positive, return_inverse=True)[1]
    return np.bincount(ranks, answers.truth), np.bincount(ranks, 1 - answers.truth)


def _roc_auc(answers: Answers) -> float:
    positives, negatives = _by_threshold(answers)
    pairs = positives.sum() * negatives.sum()
    return negatives @ (positives.cumsum() - positives / 2) / pairs if pairs else 0.5


def _pr_auc(answers: Answers) -> float:
    positives, negatives = _by_threshold(answers)
    return positives @ (positives.cumsum() / (positives + negatives).cumsum()) / max(positives.sum(), 1)


def _ordered(truth: np.ndarray, comparison: Comparison) -> bool:
    return comparison.step is not None


def _binary(truth: np.ndarray, comparison: Comparison) -> bool:
    return len(comparison.classes) == 2 and np.unique(truth).tolist() == [0, 1]


METRICS: dict[str, Metric] = {
    "accuracy": Metric(
        "accuracy",
        lambda answers: np.mean(answers.guess == answers.truth),
        percent=True,
        closed_interval=lambda answers: share_interval(answers.guess == answers.truth),
    ),
    "rmse": _mean_loss("RMSE", lambda answers: answers.error**2, power=0.5, applies=_ordered),
    "mae": _mean_loss("MAE", lambda answers: np.abs(answers.error), applies=_ordered),
    "expected_rmse": _mean_loss("expected RMSE", lambda answers: answers.expected_error**2, 0.5, applies=_ordered),
    "macro_f1": Metric("macro-F1", _macro_f1, percent=True),
    "roc_auc": Metric("ROC-AUC", _roc_auc, percent=True, applies=_binary),
    "pr_auc": Metric("PR-AUC", _pr_auc, percent=True, applies=_binary),
    "log_loss": _mean_loss("log loss", lambda answers: -np.log(answers.likelihood.clip(LEAST_PROBABILITY, 1))),
    "calibration_error": Metric("calibration error", _calibration_error, lower_is_better=True),
}


def applicable(truth: np.ndarray, comparison: Comparison) -> dict[str, Metric]:
    return {name: metric for name, metric in METRICS.items() if metric.applies(truth, comparison)}


def _measured(metrics: Mapping[str, Metric], answers: Answers) -> dict[str, float]:
    return {name: float(metric.measure(answers)) for name, metric in metrics.items()}


def _commonest(truth: np.ndarray, classes: int, step: float | None) -> Answers:
    """A model that reads nothing: its probabilities are the labels' shares, so it answers the commonest label."""
    counts = np.bincount(truth[(truth >= 0) & (truth < classes)], minlength=classes)
    return Answers.of(truth, np.tile(counts / max(int(counts.sum()), 1), (len(truth), 1)), step)


def score(
    truth: np.ndarray, probabilities: np.ndarray, comparison: Comparison, intervals: bool = True
) -> dict[str, Any]:
    """`truth` may lie beyond the classes. Such a review is a miss, and is left out of the confusion matrix."""
    answers = Answers.of(truth, comparison.fold_probabilities(probabilities), comparison.step)
    metrics, classes = applicable(truth, comparison), len(comparison.classes)
    values, commonest = _measured(metrics, answers), _measured(metrics, _commonest(truth, classes, comparison.step))
    cells = (truth * classes + answers.guess)[(truth >= 0) & (truth < classes)]
    return values | {
        "n": len(truth),
        "classes": comparison.classes,
        "confusion": np.bincount(cells, minlength=classes**2).reshape(classes, -1).tolist(),
        "folded": comparison.fold,
        "step": comparison.step,
        "commonest": commonest,
        "beats_commonest": values["accuracy"] > commonest["accuracy"],
        **({"intervals": {name: each.interval(answers) for name, each in metrics.items()}} if intervals else {}),
    }


def completed(scores: Mapping[str, Any]) -> dict[str, Any]:
    """Gives scores of format 1 what their confusion matrix tells: the commonest label's, and accuracy's interval."""
    counts, size = np.array(scores["confusion"]).sum(1), scores["n"]
    truth = np.repeat([*range(len(counts)), -1], [*counts, size - counts.sum()])
    known = {name: metric for name, metric in METRICS.items() if name in scores}
    commonest = _measured(known, _commonest(truth, len(counts), scores.get("step")))
    return {
        "commonest": commonest,
        "beats_commonest": scores["accuracy"] > commonest["accuracy"],
        "intervals": {"accuracy": share_interval(np.arange(size) < round(scores["accuracy"] * size))},
        **scores,
    }
