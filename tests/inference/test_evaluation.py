"""`evaluate`, on models that are perfect by construction: each reads its answer from the review's first word."""

import dataclasses
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hdsa
from hdsa.cli.evaluation import evaluation_text
from hdsa.data.corpus.ratings import Scale
from hdsa.errors import HdsaError
from hdsa.inference.coverage import COUNTS

FIVE_STARS = [1, 2, 3, 4, 5]


@pytest.fixture
def oracle(tiny_run):
    """Makes a model for which the review "2 ..." is of class 2, counted from 0."""

    def make(labels=FIVE_STARS, label_map=None, guess=lambda text: int(text.split()[0])):
        model = hdsa.load(tiny_run)
        model.schema = dataclasses.replace(model.schema, scale=Scale.of(labels, label_map))

        def scored(reviews):
            reviews = list(reviews)
            logits = 3 * np.eye(len(model.classes), dtype=np.float32)[[guess(review.text) for review in reviews]]
            yield reviews, {"logits": logits} | dict.fromkeys(COUNTS, np.zeros(len(reviews), int))

        model.scored = scored
        return model

    return make


def file_of(guesses, labels):
    rows = [
        f"{guess} review {number},{label}\n" for number, (guess, label) in enumerate(zip(guesses, labels, strict=True))
    ]
    Path("r.csv").write_text("text,rating\n" + "".join(rows))
    return "r.csv"


def test_labels_that_could_be_stars_or_groups_are_asked_about(oracle):
    model, file = oracle(label_map="1-2,3,4-5"), file_of([0, 1, 2] * 10, [1, 2, 3] * 10)
    with pytest.raises(HdsaError, match="--scale 3 or --scale 5"):
        model.evaluate(file)
    assert model.evaluate(file, scale=3)["accuracy"] == model.evaluate(file, label_map="1,2,3")["accuracy"] == 1
    assert model.evaluate(file, scale="5")["accuracy"] == pytest.approx(1 / 3)


@pytest.mark.parametrize(("ours", "scale", "lowest"), [(range(5), "5", 1), (FIVE_STARS, "0-4", 0)])
def test_ratings_from_one_to_four_fit_two_scales(oracle, ours, scale, lowest):
    labels = [1, 2, 3, 4] * 10
    model, file = oracle(ours), file_of([label - lowest for label in labels], labels)
    with pytest.raises(HdsaError, match=f"--scale {scale}"):
        model.evaluate(file)
    assert model.evaluate(file, scale=scale)["accuracy"] == 1


def test_a_stray_label_is_named_and_changes_no_scale(oracle):
    model, file = oracle(), file_of([0, 1, 2, 3, 4] * 40 + [4], FIVE_STARS * 40 + [10])
    with pytest.raises(HdsaError, match=r"line 202: the label 10 .* --label-map 1,2,3,4,5"):
        model.evaluate(file)
    scores = model.evaluate(file, label_map="1,2,3,4,5")
    assert (scores["accuracy"], scores["n"], scores["dropped"], scores["folded"]) == (1, 200, 1, None)


def test_unrated_reviews_are_skipped_and_counted(oracle):
    scores = oracle().evaluate(file_of([3, 0, 1, 3, 2, 3, 4], ["", 1, 2, "NA", 3, 4, 5]))
    assert (scores["accuracy"], scores["n"], scores["unrated"], scores["dropped"]) == (1, 5, 2, 0)
    assert "2 reviews have no rating" in evaluation_text(scores, ["run"], "r.csv")


def test_the_worst_mistakes_come_first_with_their_places(oracle):
    model, file = oracle(), file_of([4, 0, 2, 2, 0, 2, 3], ["", 1, 2, 3, 5, 5, 4])
    errors = model.evaluate(file, errors=10)["errors"]
    assert [(error["review"], error["label"], error["rating"]) for error in errors] == [(5, 5, 1), (6, 5, 3), (3, 2, 3)]
    assert errors[0]["text"] == "0 review 4" and errors[0]["confidence"] > errors[0]["label_probability"]
    assert model.evaluate(file, errors=1)["errors"] == errors[:1]
    scores = model.evaluate([("4 \x1b[2J odd", 1), ("4", 5)], errors=1)
    assert "Review 1: labelled 1, predicted 5" in (text := evaluation_text(scores, ["run"], "x")) and "\x1b" not in text


def test_two_runs_give_their_paired_difference(oracle):
    perfect, constant = oracle(), oracle(guess=lambda text: 2)
    file = file_of([0, 1, 2, 3, 4] * 20, FIVE_STARS * 20)
    scores = perfect.evaluate(file, against=constant)
    accuracy = scores["difference"]["accuracy"]
    assert (scores["against"]["accuracy"], accuracy["difference"]) == pytest.approx((0.2, 0.8))
    assert (accuracy["low"], accuracy["high"]) == pytest.approx((0.72, 0.88), abs=0.02)
    lines = evaluation_text(json.loads(json.dumps(scores)), ["good", "bad"], file).splitlines()
    assert [line.split()[-1] for line in lines if re.match(r"(accuracy|RMSE) +[+-]", line)] == ["good"] * 2
    assert perfect.evaluate(file, against=perfect)["difference"]["rmse"] == {"difference": 0, "low": 0, "high": 0}
    with pytest.raises(HdsaError, match="different classes"):
        perfect.evaluate(file, against=oracle(label_map="1-2,4-5", guess=lambda text: 0))


def test_reviews_in_memory_score_as_their_file_does(oracle):
    model, file = oracle(), file_of([0, 1, 2, 3, 3, 0], [*FIVE_STARS, ""])
    frame, expected = pd.read_csv(file), model.evaluate(file)
    pairs = zip(frame["text"], frame["rating"], strict=True)
    for data in (
        frame,
        pa.Table.from_pandas(frame),
        frame.to_dict("records"),
        pairs,
        {"train": frame, "dev": frame, "test": frame},
    ):
        scores = model.evaluate(data)
        assert all(scores[name] == expected[name] for name in ("accuracy", "confusion", "unrated"))
    assert model.evaluate(frame["text"], labels=frame["rating"]) == expected and expected["accuracy"] == 0.8
    with pytest.raises(HdsaError, match="no labels"):
        model.evaluate(["0 a", "1 b"])


def test_a_folder_with_no_training_file_is_scored_whole(oracle):
    for number in range(20):
        label = ("neg", "pos")[number % 2]
        Path("classes", label).mkdir(parents=True, exist_ok=True)
        Path("classes", label, f"{number}.txt").write_text(f"{number % 2} review {number}")
    Path("shards").mkdir()
    for shard in range(2):
        Path(f"shards/test-{shard}-of-2.csv").write_text("text,label\n0 a,neg\n1 b,pos\n")
    model = oracle(["neg", "pos"])
    scores = [model.evaluate(folder) for folder in ("classes", "shards")]
    assert [(each["n"], each["accuracy"]) for each in scores] == [(20, 1), (4, 1)]
    assert model.evaluate("classes", "test")["n"] == 2
    with pytest.raises(HdsaError, match="as labels="):
        model.evaluate(pd.Series(["0 a", "1 b"]), pd.Series(["neg", "pos"]))
