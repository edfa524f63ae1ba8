"""Trap 8: a run that is cut off and resumed ends as the unbroken one does."""

import errno
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from tests.helpers import CLEAN, assert_same_arrays, best, last_checkpoint, lines_of, quick_train, write_corpus

# Run in a process of its own, which sends itself a signal after a step or in the middle of writing a file.
VICTIM = """
import os, signal, numpy, hdsa, tests.helpers
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
class Die(hdsa.Hook):
    def after_step(self, trainer, outputs):
        self.step = trainer.progress.step
        if self.step == step and not file:
            os.kill(os.getpid(), number)
die, savez = Die(), numpy.savez
def cut_off(stream, **arrays):
    savez(stream, **arrays)
    if file and file in stream.name and die.step >= step:
        stream.truncate(1000)
        os.kill(os.getpid(), number)
numpy.savez = cut_off
hdsa.train(out="broken", resume=True, hooks=[die], **settings)
"""


def die(settings, number, step, file=""):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["hdsa.training.preload"])
    names = {"settings": settings, "number": int(number), "step": step, "file": file}
    process = context.Process(target=exec, args=(VICTIM, names))
    process.start()
    process.join()
    assert process.exitcode and not Path("broken/result.json").exists()


def assert_same_run(ours, theirs):
    assert_same_arrays(last_checkpoint(ours["run"]), last_checkpoint(theirs["run"]))
    assert_same_arrays(best(ours["run"]), best(theirs["run"]))
    assert all(ours[name] == theirs[name] for name in ("dev", "test", "target_test", "best_epoch", "steps"))
    dev_lines = [[line for line in RunFolder(each["run"]).read_metrics() if "dev" in line] for each in (ours, theirs)]
    assert dev_lines[0] == dev_lines[1]


# Each process compiles anew, and again at a switch, so one case alone has the switch and the whole default model.
UNFREEZING = {"embedding_lr": 0, "switch": "embedding-lr=1", "switch_step": 4, "shards": 2}
WHOLE_MODEL = {"ngram_weight": 0.25, "ordinal_weight": 4, "schedule": ()}


@pytest.mark.parametrize(
    ("method", "own", "deaths", "last_saved"),
    [
        ("naive", UNFREEZING | WHOLE_MODEL, [(signal.SIGKILL, 3, "best"), (signal.SIGINT, 5)], 5),
        ("teacher", {"encoder": "bow", "epochs": 2}, [(signal.SIGKILL, 6, "best"), (signal.SIGTERM, 7)], 7),
        ("daml", {"encoder": "bow", "batch_size": 8}, [(signal.SIGKILL, 8, "step-")], 6),
    ],
)
def test_killed_processes_resume_exactly(tiny, tiny_target, method, own, deaths, last_saved):
    settings = tiny | {"method": method, "target": tiny_target, "batch_size": 4, "epochs": 3}
    settings |= {"patience": 0, "checkpoint_every": 2} | own
    for death in deaths:
        die(settings, *death)
    resumed, unbroken = hdsa.train(out="broken", resume=True), hdsa.train(out="unbroken", **settings)
    assert (resumed["resumed_from_step"], resumed["steps"]) == (last_saved, 9)
    if "switch" in own:
        assert last_checkpoint("broken")["optimizer/adam/steps/peer0/encoder/word_embedding"] == 5
    assert_same_run(resumed, unbroken)
    assert len(list(Path("broken/checkpoints").iterdir())) <= 4


def test_a_full_disk(tiny, tiny_target, monkeypatch):
    settings = tiny | {"encoder": "bow", "target": tiny_target, "max_steps": 9, "patience": 0}
    savez = np.savez

    def fills_up(stream, **arrays):
        if "step-000000009" in stream.name:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        savez(stream, **arrays)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="space"):
        patch.setattr(np, "savez", fills_up)
        quick_train("broken", **settings)
    assert_same_run(quick_train("broken", resume=True, **settings), quick_train("unbroken", **settings))


def test_only_limits_may_change(tiny):
    corpus = write_corpus(Path("c"), lines_of(CLEAN))
    settings = tiny | {"dataset": corpus, "encoder": "bow", "max_steps": None, "patience": 0, "schedule": ()}
    finished = quick_train("run", resume=True, **settings, epochs=1)
    files = {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}
    assert hdsa.train(out="run", resume=True) == finished
    with pytest.raises(HdsaError, match=r"lr \(.*, then 0.5\)"):
        hdsa.train(out="run", resume=True, lr=0.5)
    write_corpus(corpus, lines_of(CLEAN), dev=lines_of(CLEAN)[:5])
    with pytest.raises(HdsaError, match=r"data\.source\.dev"):
        hdsa.train(out="run", resume=True, epochs=2)
    assert files == {file: file.read_bytes() for file in Path("run").rglob("*") if file.is_file()}
    write_corpus(corpus, lines_of(CLEAN))
    assert_same_run(quick_train("run", resume=True, **settings, epochs=2), quick_train("other", **settings, epochs=2))


def test_the_latest_run_goes_further_only_from_a_checkpoint(tiny):
    settings = tiny | {"encoder": "bow", "lr": 1e-20, "max_steps": None}
    Path("checkpoints/tiny-bow-naive").mkdir(parents=True)
    run = quick_train(None, **settings, patience=1)["run"]
    further = quick_train(None, resume=True, **settings, patience=2)
    assert (further["run"], further["epochs"]) == (run, 3)
    shutil.rmtree(Path(run, "checkpoints"))
    with pytest.raises(HdsaError, match="no checkpoints"):
        hdsa.train(out=run, resume=True, patience=3)
