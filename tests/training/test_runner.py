import numpy as np
import pytest

from hdsa import Aggregate, Runner
from hdsa.data.corpus.ratings import Scale
from hdsa.scoring.metrics import calibration_error, fit_temperature, score


def test_trap_6_each_way_to_aggregate():
    def step(batch):
        return {
            "documents": len(batch),
            "sum": sum(batch),
            "mean": np.mean(batch),
            "all": batch,
            "last": batch[0],
            "none": 0,
        }

    result = Runner(step, {kind.name.lower(): kind for kind in Aggregate}).run([[1, 2, 3], [10]])
    np.testing.assert_equal(result, {"sum": 16, "mean": 4, "all": [1, 2, 3, 10], "last": 10})


def test_scores_worked_by_hand():
    scores = score(np.array([0, 0, 1, 2]), np.eye(3)[[0, 2, 1, 1]], Scale.of([3]).own())
    assert (scores["accuracy"], scores["mae"], scores["n"]) == (0.5, 0.75, 4)
    assert scores["rmse"] == pytest.approx((5 / 4) ** 0.5)
    assert scores["macro_f1"] == pytest.approx((2 / 3 + 2 / 3 + 0) / 3)
    assert scores["confusion"] == [[1, 0, 1], [0, 1, 0], [0, 1, 0]]


def test_calibration():
    truth, logits = np.array([0, 0, 0, 1]), np.tile([2 * np.log(3), 0], (4, 1))
    assert fit_temperature(truth, logits) == pytest.approx(2, rel=1e-3)
    assert calibration_error(truth, np.tile([0.9, 0.1], (4, 1))) == pytest.approx(0.15)
