import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics as reference

from hdsa.data.corpus.ratings import Comparison
from hdsa.scoring import sampling
from hdsa.scoring.intervals import paired_difference
from hdsa.scoring.metrics import METRICS, completed, score
from tests.helpers import ROOT


def scale(classes, step=1.0):
    return Comparison({}, list(range(1, classes + 1)), step=step)


def sample(size, classes, seed=0):
    """Labels drawn from the model's own probabilities, which are rounded so that some tie."""
    rng = np.random.default_rng(seed)
    probabilities = rng.dirichlet(np.ones(classes), size).round(2) + 0.01
    probabilities /= probabilities.sum(1, keepdims=True)
    return (rng.random((size, 1)) > probabilities.cumsum(1)).sum(1), probabilities


def test_scores_of_four_reviews():
    truth, probabilities = np.array([0, 0, 1, 2]), 0.7 * np.eye(3)[[0, 2, 1, 1]] + 0.1
    scores = score(truth, probabilities, scale(3))
    assert (scores["accuracy"], scores["mae"], scores["n"]) == (0.5, 0.75, 4)
    assert scores["rmse"] == pytest.approx((5 / 4) ** 0.5)
    assert scores["expected_rmse"] == pytest.approx(((0.3**2 + 1.7**2 + 0 + 1) / 4) ** 0.5)
    assert scores["log_loss"] == pytest.approx(-np.log(0.8 * 0.1) / 2)
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)
    assert scores["calibration_error"] == pytest.approx(0.3)
    assert scores["confusion"] == [[1, 0, 1], [0, 1, 0], [0, 1, 0]]
    assert (scores["commonest"]["accuracy"], scores["commonest"]["mae"]) == (0.5, 0.75)
    assert scores["beats_commonest"] is False
    assert scores["intervals"]["accuracy"] == pytest.approx([0.15, 0.85], abs=1e-3)
    assert "intervals" not in score(truth, probabilities, scale(3), intervals=False)


def test_errors_are_in_stars_and_need_an_order():
    truth, probabilities = np.array([0, 2]), np.eye(3)[[1, 1]]
    halves = score(truth, probabilities, scale(3, 0.5))
    assert (halves["rmse"], halves["mae"], halves["expected_rmse"]) == (0.5, 0.5, 0.5)
    assert not {"rmse", "mae", "expected_rmse"} & score(truth, probabilities, scale(3, None)).keys()


def test_scores_agree_with_scikit_learn():
    truth, probabilities = sample(300, 2)
    scores = score(truth, probabilities, scale(2), intervals=False)
    assert scores["roc_auc"] == pytest.approx(reference.roc_auc_score(truth, probabilities[:, 1]))
    assert scores["pr_auc"] == pytest.approx(reference.average_precision_score(truth, probabilities[:, 1]))
    assert scores["log_loss"] == pytest.approx(reference.log_loss(truth, probabilities))
    truth, probabilities = sample(30, 9)
    truth[:2] = -1, 11
    expected = reference.f1_score(truth, probabilities.argmax(1), average="macro")
    assert score(truth, probabilities, scale(9))["macro_f1"] == pytest.approx(expected)


@pytest.mark.parametrize("largest_resample", [10_000, 300])
def test_intervals_are_as_wide_as_the_spread_between_samples(monkeypatch, largest_resample):
    monkeypatch.setattr(sampling, "LARGEST_RESAMPLE", largest_resample)
    others = [score(*sample(1000, 2, seed), scale(2), intervals=False) for seed in range(200)]
    scores = score(*sample(1000, 2), scale(2))
    assert scores["intervals"].keys() == METRICS.keys()
    for name, (low, high) in scores["intervals"].items():
        assert low < scores[name] < high
        assert high - low == pytest.approx(3.92 * np.std([each[name] for each in others]), rel=0.3), name


def test_one_review_is_scored():
    assert np.isfinite(list(score(np.array([1]), np.eye(2)[[1]], scale(2))["intervals"].values())).all()


def test_scores_of_format_1_gain_what_their_confusion_tells():
    scores = score(*sample(200, 3), scale(3))
    old = completed({name: scores[name] for name in ("accuracy", "rmse", "n", "confusion")})
    assert old["commonest"] == {name: scores["commonest"][name] for name in ("accuracy", "rmse")}
    assert old["intervals"]["accuracy"] == scores["intervals"]["accuracy"] and old["beats_commonest"] is True


def test_a_paired_difference_counts_only_the_reviews_that_differ():
    a, b = (np.eye(3)[(np.arange(400) >= right).astype(int)] for right in (240, 200))
    margin = 1.96 * (0.1 * 0.9 / 400) ** 0.5
    expected = {"difference": 0.1, "low": 0.1 - margin, "high": 0.1 + margin}
    assert paired_difference(np.zeros(400, int), a, b, scale(3))["accuracy"] == pytest.approx(expected, abs=0.004)


def test_the_table_of_metrics_is_light_to_import():
    code = "import sys, hdsa.scoring.metrics; assert not {'scipy', 'sklearn', 'tensorflow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=ROOT)
