"""Damage to a run folder is seen, and the advice that comes with it works."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from tests.helpers import CLEAN, assert_same_arrays, best, lines_of, probabilities, quick_train, write_corpus


@pytest.fixture
def run(tiny_run):
    return shutil.copytree(tiny_run, Path("run"))


def test_a_vocabulary_saved_on_windows_predicts_the_same(run, tiny_run):
    (run / "vocabulary.txt").write_bytes(
        b"\xef\xbb\xbf" + (run / "vocabulary.txt").read_bytes().replace(b"\n", b"\r\n")
    )
    np.testing.assert_array_equal(*(probabilities(hdsa.load(each).predict_file(CLEAN)) for each in (run, tiny_run)))


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("vocabulary.txt", lambda text: "".join(sorted(text.splitlines(keepends=True)))),
        ("vocabulary.txt", lambda text: text[:100]),
        ("schema.json", lambda text: text.replace("u01", "u99")),
    ],
)
def test_parts_that_do_not_belong_together_are_named(run, name, change):
    (run / name).write_text(change((run / name).read_text(encoding="utf-8")), encoding="utf-8")
    with pytest.raises(HdsaError, match=f"{name}: this is not the file that best.npz was trained with"):
        hdsa.load(run)


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: file.write_bytes(file.read_bytes()[:500])])
def test_a_damaged_model_is_made_again_from_its_checkpoint(tiny, damage):
    settings = {"encoder": "bow", "lr": 1e-20, "select_by": "accuracy", "epochs": 5, "patience": 0, "max_steps": None}
    result, folder = quick_train("run", **tiny, **settings), RunFolder("run")
    weights = best("run")
    damage(folder.best)
    with pytest.raises(HdsaError, match="`hdsa --out run --resume` makes it again"):
        hdsa.load("run")
    assert hdsa.train(out="run", resume=True) == result and result["best_epoch"] == 1
    assert_same_arrays(best("run"), weights)
    damage(folder.best)
    shutil.rmtree("run/checkpoints")
    with pytest.raises(HdsaError, match="Restore it from a copy, or train again"):
        hdsa.train(out="run", resume=True)
    assert folder.result.exists()


def test_a_plugin_that_crashed_in_its_first_step_can_be_mended_and_run_again(tiny):
    plugin = "import hdsa\nclass Mine(hdsa.Hook):\n    def after_step(self, *_): 1 / {}\nHOOKS = [Mine]"
    Path("mine.py").write_text(plugin.format(0))
    with pytest.raises(ZeroDivisionError):
        quick_train("run", **tiny, encoder="bow", plugin="mine.py")
    Path("mine.py").write_text(plugin.format(1))
    assert quick_train("run", **tiny, encoder="bow", plugin="mine.py")["steps"] == 2


def test_a_folder_of_the_users_own_files_is_never_cleared(tiny):
    Path("mine").mkdir()
    Path("mine/vocabulary.txt").write_text("mine")
    with pytest.raises(HdsaError, match=r"never overwritten\. Name a new --out\.$"):
        quick_train("mine", **tiny, resume=True)


def test_a_model_is_made_again_without_its_corpus(run):
    weights = best(run)
    (run / "best.npz").unlink()
    with pytest.raises(HdsaError, match="gone"):
        hdsa.train("gone", out=run, resume=True)
    assert_same_arrays(best(run), weights)


def test_an_unfinished_run_without_checkpoints_is_not_trained_over(tiny):
    quick_train("run", **tiny, encoder="nsc", max_steps=4)
    Path("run/result.json").unlink()
    shutil.rmtree("run/checkpoints")
    with pytest.raises(HdsaError, match="no checkpoints"):
        quick_train("run", resume=True, max_steps=4)


def test_a_resumed_run_keeps_its_vocabulary_when_the_rules_change(tiny, monkeypatch):
    settings = tiny | {"encoder": "bow", "dataset": write_corpus(Path("c"), lines_of(CLEAN)), "cache_dir": "cache"}
    quick_train("run", **settings)
    quick_train("unbroken", **settings, max_steps=4)
    shutil.rmtree("cache")
    monkeypatch.setattr("hdsa.data.text.lexicon.words_of", lambda text, sparse: text.split()[::-1][:3])
    quick_train("run", resume=True, max_steps=4)
    assert_same_arrays(best("run"), best("unbroken"))
