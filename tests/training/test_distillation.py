import logging
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.errors import HdsaError
from tests.helpers import CLEAN, lines_of, probabilities, quick_train, write_corpus


class Look(hdsa.Hook):
    def begin(self, trainer):
        self.soft = trainer.batches.soft[0].copy()


def test_what_each_review_teaches_and_that_it_is_scored_once(tiny, tiny_run, tiny_target, caplog):
    Path("more.txt").write_text("The bread was good.\nBad soup.\n")
    settings = tiny | {"encoder": "bow", "target": tiny_target, "extra_text": "more.txt", "precision": "float32"}
    with caplog.at_level(logging.INFO, "hdsa"):
        quick_train("run", **settings, distill=tiny_run, distill_weight=0.25, hooks=[look := Look()])
        caplog.clear()
        quick_train("again", **settings, distill=tiny_run)
    assert "Scoring" not in caplog.text
    files = [CLEAN, Path(tiny_target, "train.ss"), "more.txt"]
    source, target, extra = (probabilities(hdsa.load(tiny_run).predict_file(file)) for file in files)
    labels = np.eye(5)[[int(line.split("\t\t")[2]) - 1 for line in lines_of(CLEAN)]]
    np.testing.assert_allclose(look.soft, [*(0.25 * source + 0.75 * labels), *target, *extra], atol=1e-5)


def test_a_model_learns_words_that_only_the_unlabelled_text_has(tiny):
    def lines(*pairs):
        return [f"u\t\tp\t\t{1 + n % 2}\t\t{pair[n % 2]}\n" for pair in pairs for n in range(40)]

    common, rare = ("bad", "good"), ("stale", "fresh")
    settings = tiny | {"encoder": "bow", "lr": 0.05, "epochs": 3}
    hdsa.train(out="wise", **settings | {"dataset": write_corpus(Path("all"), lines(common, rare))})
    Path("more.txt").write_text("stale\nfresh\n" * 40)
    settings |= {"dataset": write_corpus(Path("few"), lines(common), test=lines(rare)), "extra_text": "more.txt"}
    assert hdsa.train(**settings, distill="wise")["test"]["log_loss"] < 0.3


def test_a_run_with_other_ratings_or_another_method_is_refused(tiny, tiny_run):
    with pytest.raises(HdsaError, match="predicts the ratings"):
        quick_train("run", **tiny, distill=tiny_run, label_map="1-2,4-5")
    with pytest.raises(HdsaError, match="go together"):
        quick_train("run", **tiny, distill=tiny_run, method="naive")


def test_a_run_without_a_model_is_refused_with_a_remedy(tiny, tiny_run):
    shutil.copytree(tiny_run, "slow", ignore=shutil.ignore_patterns("*.npz", "result.json"))
    with pytest.raises(HdsaError, match="has not finished an epoch"):
        quick_train("run", **tiny, distill="slow")


def test_a_run_that_has_trained_on_held_out_reviews_is_refused_or_warned_of(tiny, demo_lines, caplog):
    Path("reviews.ss").write_text("".join(demo_lines[:60]))
    settings = tiny | {"dataset": "reviews.ss", "encoder": "bow"}
    quick_train("first", **settings, split_seed=3)
    for use in ("distill", "checkpoint"):
        with pytest.raises(hdsa.HdsaError, match="Give --split-seed 3"):
            quick_train("second", **settings, **{use: "first"})
    hdsa.load("first").evaluate("reviews.ss", "test")
    assert "these scores flatter it" not in caplog.text
    hdsa.load("first").evaluate("reviews.ss")
    assert "these scores flatter it" in caplog.text
