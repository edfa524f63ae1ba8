"""Awkward labels, from the file to a run's result."""

import numpy as np
import pytest

import hdsa
from tests.helpers import CASES, TINY, quick_train

PUBLIC = CASES / "public"


def test_half_stars_are_scored_in_stars():
    test = quick_train("run", **TINY, dataset=PUBLIC / "half-stars.csv")["test"]
    stars, confusion = np.array(test["classes"]), np.array(test["confusion"])
    assert stars.tolist() == [half / 2 for half in range(1, 11)]
    assert 0 < test["rmse"] == pytest.approx(np.sqrt(np.average((stars[:, None] - stars) ** 2, weights=confusion)))


def test_a_binary_run_is_scored_on_a_target_of_five_ratings():
    corpora = {"dataset": PUBLIC / "class-folders", "target": PUBLIC / "shards"}
    scores = quick_train("run", **TINY, **corpora, target_label_map="0-1,3-4", method="naive")["target_test"]
    assert (scores["classes"], np.sum(scores["confusion"], 1).tolist()) == (["neg", "pos"], [3, 2])


@pytest.fixture(scope="module")
def model(tiny_run):
    return hdsa.load(tiny_run)


@pytest.mark.parametrize(
    ("name", "predicted", "scored"),
    [("missing-ratings.csv", 20, 18), ("word-scale.csv", 20, 20), ("half-stars.csv", 20, 20), ("shards", 20, 6)],
)
def test_a_five_star_model_predicts_and_is_scored(model, name, predicted, scored):
    assert len(list(model.predict_file(PUBLIC / name))) == predicted
    scores = model.evaluate(PUBLIC / name)
    assert (scores["n"], scores["classes"]) == (scored, [1, 2, 3, 4, 5])
