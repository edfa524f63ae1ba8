import json
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from hdsa.data.corpus.comparisons import for_scoring, for_target
from hdsa.data.corpus.counts import LabelCounts
from hdsa.data.corpus.ratings import DROPPED, IncomparableScales, Scale
from hdsa.data.review import Review
from hdsa.errors import HdsaError

STARS, FROM_ZERO, TEN, BINARY = (Scale.of(labels) for labels in ([1, 5], [0, 4], [1, 10], [0, 1]))
POLARITY, THREE = Scale.of(range(1, 6), "1-2,4-5"), Scale.of(range(1, 6), "1-2,3,4-5")
FIVE = [1, 2, 3, 4, 5]


def counted(labels):
    return LabelCounts.of(Review("", label=label, file=Path("f"), line=line) for line, label in enumerate(labels, 1))


def truth(scale, labels, **how):
    return for_scoring(scale, counted(labels), "f", **how).truth(labels).tolist()


def test_classes():
    assert Scale.of([1, 4, 7, 10]).classes == list(range(1, 11))
    assert Scale.of([2, 5]).classes == FIVE
    assert Scale.of([-1, 1]).classes == [-1, 1]
    assert Scale.of([1.5, 2]).classes == [0.5, 1, 1.5, 2]
    assert Scale.of(["Pos", "Neg", "Neutral"]).classes == ["Neg", "Neutral", "Pos"]
    assert POLARITY.own().truth([*FIVE, None]).tolist() == [0, 0, DROPPED, 1, 1, DROPPED]


def test_a_map_that_only_lists_ratings_keeps_their_names():
    assert Scale.of([0, 4], "0,1,2,3,4").values == [0, 1, 2, 3, 4]
    assert Scale.of(FIVE, "1,5").classes == Scale.of(FIVE, "5,1").classes == [1, 2]
    assert Scale(labels=[0, 1], groups=[[0], [1]]).classes == [1, 2], "a stored run keeps the names that it had"


def test_words_of_unknown_order_have_no_values_until_a_map_orders_them():
    unknown, ordered = Scale.of(["high", "low"]), Scale.of(["high", "low"], "low,high")
    assert unknown.values is unknown.own().step is None
    assert (ordered.classes, ordered.values, ordered.own().step) == (["low", "high"], [1, 2], 1)
    assert Scale(labels=["Average", "Excellent", "Poor"], groups=[]).values is None, "stored by the alphabet"


def test_half_stars_are_stored_and_grouped():
    scale = Scale.of([0.5, 3, 5])
    assert (scale.values[:3], scale.own().step) == ([0.5, 1, 1.5], 0.5)
    assert Scale(**json.loads(json.dumps(asdict(scale)))) == scale
    assert Scale.of([0.5, 5], "0.5-2,4-5").own().truth([0.5, 1.5, 2.5, 4.5]).tolist() == [0, 0, DROPPED, 1]


@pytest.mark.parametrize(
    ("scale", "labels", "expected"),
    [
        (STARS, [2, 5], [1, 4]),
        (STARS, [0, 4], [0, 4]),
        (FROM_ZERO, [1, 5], [0, 4]),
        (STARS, list(range(1, 11)), [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]),
        (STARS, [0.5, 1, 4.5, 5], [0, 0, 4, 4]),
        (STARS, ["Terrible", "Poor", "Average", "Very good", "Excellent"], [0, 1, 2, 3, 4]),
        (BINARY, [1, 2], [0, 1]),
        (BINARY, [1, 1], [1, 1]),
        (BINARY, ["pos", "neg", None], [1, 0, DROPPED]),
        (POLARITY, [1, 3, 5], [0, DROPPED, 1]),
        (POLARITY, [0, 2, 4], [0, DROPPED, 1]),
        (Scale.of([-1, 0, 1]), [-1, 1], [0, 2]),
        (Scale.of(["Ham", "Spam"]), ["spam"], [1]),
        (Scale(labels=["1 star", "2 stars"], groups=[]), [2, 1], [1, 0]),
    ],
)
def test_labels_with_one_reading(scale, labels, expected):
    assert truth(scale, labels) == expected


@pytest.mark.parametrize(
    ("scale", "labels", "readings"),
    [
        (THREE, [1, 2, 3], {"3": [0, 1, 2], "5": [0, 0, 1], "0-4": [0, 1, 2]}),
        (FROM_ZERO, [1, 2, 3, 4], {"5": [0, 1, 2, 3], "0-4": [1, 2, 3, 4]}),
        (STARS, [1, 2, 3, 4], {"5": [0, 1, 2, 3], "0-4": [1, 2, 3, 4]}),
        (STARS, [0, 1, 2, 3], {"0-4": [0, 1, 2, 3]}),
        (POLARITY, [1, 2], {"2": [0, 1], "5": [0, 0]}),
        (TEN, FIVE, {"5": [0, 1, 2, 3, 4], "10": [0, 1, 2, 3, 4]}),
        (Scale.of([1, 2]), [1], {"2": [0], "0-1": [1]}),
    ],
)
def test_labels_with_two_readings_are_refused_and_the_advice_works(scale, labels, readings):
    with pytest.raises(IncomparableScales, match="fit more than one scale") as refusal:
        truth(scale, labels)
    offered = re.findall(r"--scale ([\d-]+)", str(refusal.value))
    assert {text: truth(scale, labels, scale_text=text) for text in offered if text in readings} == readings


def test_a_corpus_holds_the_top_of_its_scale():
    assert truth(THREE, [1, 2, 3], whole_scale=True) == [0, 1, 2]
    assert truth(POLARITY, [1, 2], whole_scale=True) == [0, 1]
    comparison = for_target(TEN, counted(FIVE), "f")
    assert comparison.fold == "predictions folded from 10 to 5 classes"
    assert comparison.fold_probabilities(np.arange(10)[None]).tolist() == [[1, 5, 9, 13, 17]]
    assert for_target(STARS, counted([1, 6, 10]), "f").fold == "labels folded from 10 to 5 classes"


@pytest.mark.parametrize("strays", [[10], [99], [-1], [6], [0], [3.5], [9, 10], [10, 10, 10]])
def test_a_stray_label_in_a_scored_file_is_named_and_can_be_left_out(strays):
    labels = FIVE * 40 + strays
    with pytest.raises(IncomparableScales, match=rf"f, line 201: the label {strays[0]} .*--label-map 1,2,3,4,5\."):
        truth(STARS, labels)
    assert truth(STARS, labels, label_map="1,2,3,4,5") == [0, 1, 2, 3, 4] * 40 + [DROPPED] * len(strays)


@pytest.mark.parametrize(
    "labels",
    [
        [0] * 990 + [1] * 10,
        [1] * 990 + [5],
        [1, 2, 3, 4] * 50 + [5],
        [2, 3, 4, 5] * 50 + [1],
        [1, 2, 3, 4, 7, 8, 9, 10] * 20,
        [1, 1, 2, 5],
        [*range(80, 100)] * 20 + [100],
        [-1, 0, 1] * 20,
        FIVE * 4 + [0] * 3,
        ["neg", "pos"] * 50 + ["neutral"],
    ],
)
def test_a_rare_class_is_not_a_stray(labels):
    assert counted(labels).strays() == []


def test_strays_of_other_kinds():
    assert counted(["neg", "pos"] * 50 + ["pso"]).strays() == ["pso"]
    assert counted([0, 1] * 50 + [2]).strays() == [2]
    assert counted([*FIVE, 99]).strays() == [99]
    assert counted(FIVE * 10 + [-1] * 30).strays() == [-1]


@pytest.mark.parametrize(
    ("scale", "labels"),
    [
        (BINARY, FIVE),
        (BINARY, [0, *FIVE]),
        (BINARY, ["negative", "neutral"]),
        (Scale.of(["neg", "pos"]), ["fresh", "rotten"]),
        (Scale.of(["fresh", "rotten"]), [0, 1]),
        (Scale.of(FIVE, "4-5,1-2"), [0, 1]),
    ],
)
def test_scales_that_cannot_be_matched_ask_for_a_map(scale, labels):
    with pytest.raises(IncomparableScales, match=r"cannot be matched.*Give --label-map a group"):
        truth(scale, labels)
    assert truth(scale, labels[:2], label_map=f"{labels[1]},{labels[0]}") == [1, 0]


def test_a_scale_too_short_for_a_map_asks_for_another_model():
    with pytest.raises(IncomparableScales, match="Train with a --label-map that makes 2 classes, such as 1-2,4-5"):
        truth(STARS, [0, 1])
    assert truth(POLARITY, [0, 1]) == [0, 1]


def test_what_the_user_says_is_checked():
    with pytest.raises(HdsaError, match="line 5: the label 5 is off the scale, 0 to 4"):
        truth(STARS, FIVE, scale_text="0-4")
    with pytest.raises(HdsaError, match="such as 5 or 0-4"):
        truth(STARS, FIVE, scale_text="five")
    with pytest.raises(HdsaError, match="has 3 groups"):
        truth(BINARY, FIVE, label_map="1-2,3,4-5")
    with pytest.raises(HdsaError, match="drops every review"):
        truth(BINARY, FIVE, label_map="a,b")
    with pytest.raises(HdsaError, match="hidden as -1"):
        truth(BINARY, [-1, -1])
