"""--target-labels and --target-shares."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hdsa
from hdsa.cli.printing import result_text
from hdsa.scoring.calibration import confidence, softmax
from hdsa.scoring.correction import cross_validated, fitted, matching, with_shares
from tests.helpers import (
    assert_same_arrays,
    best,
    last_checkpoint,
    lines_of,
    probabilities,
    quick_train,
    rated,
    write_corpus,
)

WORDS = ["awful", "fine", "great"]


def reviews(count, ratings, seed):
    """Each has one of WORDS, which decides its rating."""
    rng = np.random.default_rng(seed)
    return [f"u\t\tp\t\t{ratings[n % 3]}\t\t{WORDS[n % 3]} w{rng.integers(40)} x{seed}n{n}\n" for n in range(count)]


def labels_file(lines, name="labels.ss"):
    Path(name).write_text("".join(lines))
    return name


@pytest.fixture(scope="module")
def pair(tmp_path_factory, cache_dir):
    """In the target, "fine" earns three stars and not two."""
    folder = tmp_path_factory.mktemp("pair")
    source = write_corpus(folder / "source", *(reviews(count, [1, 2, 3], count) for count in (120, 60, 61)))
    target = write_corpus(folder / "target", *(reviews(count, [1, 3, 3], count) for count in (90, 30, 150)))
    settings = {"encoder": "bow", "cache_dir": cache_dir, "batch_size": 60, "lr": 0.05, "shards": 1, "epochs": 2}
    return settings | {
        "dataset": str(source),
        "target": str(target),
        "max_steps": None,
        "refine_steps": 4,
        "teacher_reviews": 120,
    }


@pytest.fixture(scope="module")
def adapted(tmp_path_factory, pair):
    return quick_train(tmp_path_factory.mktemp("runs") / "adapted", **pair)


def refined(adapted, out="run", **settings):
    return quick_train(out, checkpoint=adapted["run"], max_steps=None, refine_steps=4, shards=1, **settings)


def test_a_few_labels_mend_a_finished_run_and_estimate_its_accuracy(adapted):
    result = refined(adapted, target_labels=labels_file(reviews(60, [1, 3, 3], 1)))
    assert adapted["target_test"]["accuracy"] < 0.7 and result["target_test"]["accuracy"] > 0.85
    assert [stage["name"] for stage in result["stages"]] == ["refine"]
    estimate = result["target_estimate"]
    assert estimate["interval"][0] > adapted["target_test"]["accuracy"]
    assert (estimate["n"], estimate["commonest"]) == (60, pytest.approx(2 / 3))
    assert "after, cross-validated" in result_text(result)
    assert result["predicted_shares"]["before"][1] > 0.2 > 0.15 > result["predicted_shares"]["after"][1]
    assert hdsa.load("run").predict(["fine w1"])[0]["rating"] == 3


def test_the_estimate_is_not_fooled_by_labels_that_can_only_be_learned_by_heart(adapted):
    rng = np.random.default_rng(0)
    for count, method in [(90, "cross-validated"), (600, "held out")]:
        noise = rated(reviews(count, [1, 2, 3], 2), lambda _: rng.integers(1, 4))
        estimate = refined(adapted, method, target_labels=labels_file(noise), refine_passes=1)["target_estimate"]
        assert estimate["method"] == method and estimate["interval"][0] < 1 / 3 < estimate["interval"][1]


def test_a_run_that_may_have_seen_the_labels_gives_no_estimate(adapted, pair):
    pair = pair | {"epochs": 1}
    first = refined(adapted, target_labels=labels_file(reviews(30, [1, 3, 3], 1)))
    again = refined(first, "again", target_labels="labels.ss")
    distilled = quick_train("distilled", **pair, distill="run", target_labels="labels.ss")
    copied = quick_train("copied", **pair, target_labels=labels_file(reviews(120, [1, 2, 3], 120)[:30], "source.ss"))
    for result in (again, distilled, copied):
        assert "target_estimate" not in result and "no estimate" in result["notes"][0]


def test_refining_an_oracles_model_is_an_oracle_too(pair):
    oracle = quick_train("oracle", **pair | {"epochs": 1}, method="naive", select="target-dev")
    assert refined(oracle, target_shares=np.array([1, 0, 2]))["oracle"]


def test_labels_may_be_a_table_and_be_all_that_there_is_of_the_target(pair):
    table = pd.DataFrame({"text": [f"{WORDS[n % 3]} w{n}" for n in range(30)], "stars": [1, 3, 3] * 10})
    result = quick_train("run", **pair | {"target": None}, target_labels=table)
    assert [stage["name"] for stage in result["stages"]] == ["naive", "refine"]
    assert result["target_estimate"]["accuracy"] > 0.1 + result["target_estimate"]["before"]["accuracy"]


def test_predictions_have_the_known_shares(adapted, pair):
    refined(adapted, target_shares="10, 0, 30")
    rows = hdsa.load("run").predict_file(Path(pair["target"], "train.ss"))
    np.testing.assert_allclose(probabilities(rows).mean(0), [0.25, 0, 0.75], atol=0.01)


@pytest.mark.parametrize("method", ["teacher", "dann"])
def test_only_the_labels_that_are_given_change_the_weights(pair, method):
    splits = [rated(lines_of(Path(pair["target"], f"{name}.ss")), lambda r: 4 - r) for name in ("train", "dev", "test")]
    settings = pair | {"method": method, "epochs": 1, "refine_steps": 1, "refine_passes": 1}
    settings |= {"target_labels": labels_file(reviews(30, [1, 3, 3], 1))}
    quick_train("run", **settings)
    quick_train("relabelled", **settings | {"target": write_corpus(Path("other"), *splits)})
    assert_same_arrays(best("run"), best("relabelled"))
    quick_train("other-labels", **settings | {"target_labels": labels_file(reviews(30, [1, 1, 3], 1), "other.ss")})
    assert not np.array_equal(*(best(run)["peer0/classifier/bias"] for run in ("run", "other-labels")))


def test_refining_resumes_exactly_and_not_with_other_labels(adapted):
    class Crash(hdsa.Hook):
        def after_step(self, trainer, outputs):
            if trainer.progress.step > 2:
                raise KeyboardInterrupt

    settings = {"target_labels": labels_file(lines := reviews(30, [1, 3, 3], 1)), "checkpoint_every": 1}
    with pytest.raises(KeyboardInterrupt):
        refined(adapted, "broken", **settings, hooks=[Crash()])
    labels_file(lines[1:])
    with pytest.raises(hdsa.HdsaError, match="target_labels"):
        refined(adapted, "broken", resume=True, **settings)
    labels_file(lines)
    resumed, unbroken = refined(adapted, "broken", resume=True, **settings), refined(adapted, "unbroken", **settings)
    assert resumed["resumed_from_step"] == 2 and resumed["target_estimate"] == unbroken["target_estimate"]
    assert_same_arrays(last_checkpoint("broken"), last_checkpoint("unbroken"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target_shares": "1,2"}, "has 2 numbers, but the model has 3 classes"),
        ({"target_shares": "1,-2,3"}, "a count or a share for each rating"),
        ({"target_shares": pd.Series([1, 3, 3, 2]).value_counts()}, "a plain list"),
        ({"target_shares": "1,2,3", "target": None}, "needs --target"),
        ({"target_labels": "labels.ss"}, "19 usable labels"),
        ({"target_labels": "missing.csv"}, "no such file"),
    ],
)
def test_what_cannot_work_is_refused(pair, settings, message):
    labels_file(reviews(19, [1, 2, 3], 1))
    with pytest.raises(hdsa.HdsaError, match=message):
        quick_train("run", **pair | settings)


def test_a_correction_finds_the_shift_in_the_labels_and_a_handful_moves_it_little():
    rng = np.random.default_rng(0)
    logits, bias = rng.normal(0, 2, (4000, 3)), np.array([1.0, 0, -1])
    labels = (logits / 2 + bias + rng.gumbel(size=logits.shape)).argmax(1)
    found = fitted(logits, labels)
    np.testing.assert_allclose([found.temperature, *found.bias], [2, *bias], atol=0.15)
    assert np.abs(fitted(logits[:3], labels[:3]).bias).max() < 0.7
    guesses = cross_validated(fitted, logits[:300], labels[:300])
    assert np.mean(guesses == labels[:300]) > np.mean(logits[:300].argmax(1) == labels[:300])
    corrected = matching(logits, np.array([0.6, 0.3, 0.1]), 0.7)(logits)
    np.testing.assert_allclose([*softmax(corrected).mean(0), confidence(corrected)], [0.6, 0.3, 0.1, 0.7], atol=0.01)


def test_refining_keeps_a_runs_word_vectors_and_does_not_wait_for_word2vec(tiny_run, demo_lines, monkeypatch):
    monkeypatch.delattr("hdsa.data.text.lexicon._word2vec")
    settings = {"refine_steps": 1, "refine_rate": 1e-9, "max_steps": 1}
    quick_train("run", checkpoint=tiny_run, target_labels=labels_file(demo_lines[:40]), **settings)
    old, new = hdsa.load(tiny_run), hdsa.load("run")
    rows = [new.schema.vocabulary.ids[word] for word in old.schema.vocabulary.words]
    tables = [best(run)["peer0/encoder/word_embedding"] for run in (tiny_run, "run")]
    assert new.settings.encoder == "nscupa" and len(tables[1]) > len(tables[0])
    np.testing.assert_allclose(tables[1][rows], tables[0], atol=1e-6)


def test_reweighted_labels_have_the_shares_and_each_adds_up_to_one():
    shares = np.array([0.2, 0.1, 0.1, 0.4, 0.2])
    labels = with_shares(np.log(np.random.default_rng(0).dirichlet(np.ones(5), 100)), shares)
    np.testing.assert_allclose([*labels.mean(0), *labels.sum(1)], [*shares, *[1] * 100], atol=1e-6)
