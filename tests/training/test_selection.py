"""Which model is kept, on small and lopsided data."""

from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.training.selection import judge
from tests.helpers import quick_train, trainer_for, write_corpus


def test_one_label_in_a_hundred_is_learned(tiny):
    rng = np.random.default_rng(0)

    def lines(count):
        texts = [f"{'awful' if n % 100 == 0 else 'fine'} w{rng.integers(30)} w{rng.integers(30)}" for n in range(count)]
        return [f"u\t\tp\t\t{1 + (n % 100 > 0)}\t\t{text}\n" for n, text in enumerate(texts)]

    corpus = write_corpus(Path("c"), lines(800), lines(100), lines(300))
    result = hdsa.train(corpus, out="run", cache_dir=tiny["cache_dir"], hidden_size=32, emb_dim=32, shards=1)
    assert (result["test"]["accuracy"], result["test"]["roc_auc"], result["best_epoch"]) == (1, 1, 24)


def test_the_loss_still_moves_when_accuracy_does_not(tiny, demo_lines):
    trainer = trainer_for(**tiny | {"dataset": write_corpus(Path("c"), demo_lines[:100])}, encoder="bow")
    commonest, hint = np.eye(5)[[4] * 100], np.eye(5)[trainer.data.scored["dev"].truth]
    blind, learning = (judge({"dev": commonest + share * hint}, trainer.data, trainer.settings) for share in (0, 0.9))
    assert blind.scores["dev"]["accuracy"] == learning.scores["dev"]["accuracy"]
    assert learning.rank < blind.rank - 0.3


def test_nothing_is_chosen_on_a_handful_of_reviews(tiny):
    result = quick_train("run", **tiny | {"batch_size": 12}, encoder="bow", max_steps=None)
    assert (result["best_epoch"], result["epochs"], result["temperature"]) == (30, 30, 1)
    assert "too small" in result["notes"][0] and "--distill" in result["notes"][-1]


@pytest.mark.parametrize(("reviews", "length"), [(3000, (5, 3)), (160, (15, 5))])
def test_short_epochs_get_more_of_them_and_more_patience(tiny, demo_lines, reviews, length):
    corpus = write_corpus(Path("c"), demo_lines[:reviews], demo_lines[:100], demo_lines[:10])
    settings = trainer_for(**tiny | {"dataset": corpus}, encoder="bow").settings
    assert (settings.epochs, settings.patience) == length
