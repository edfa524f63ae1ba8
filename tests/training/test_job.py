import json
import shutil
import weakref
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import hdsa
from hdsa.errors import HdsaError
from hdsa.runs.folder import RunFolder
from tests.helpers import (
    CLEAN,
    assert_same_arrays,
    best,
    last_checkpoint,
    lines_of,
    quick_train,
    rated,
    write_corpus,
)


@pytest.mark.parametrize("method", ["daml", "teacher"])
def test_trap_2_test_and_target_labels_change_no_weight(tiny, method):
    lines, results = lines_of(CLEAN)[:8], []
    for name, change in {"plain": lambda rating: rating, "changed": lambda rating: 6 - rating}.items():
        source = write_corpus(Path(name, "source"), lines, test=rated(lines, change))
        target = write_corpus(Path(name, "target"), rated(lines_of(CLEAN), change))
        settings = tiny | {"dataset": source, "target": target, "encoder": "bow", "epochs": 2, "max_steps": None}
        results.append(quick_train(f"{name}/run", **settings, method=method, switch="lr=0.1", switch_accuracy=0.01))
    assert results[0]["stages"][-1]["adapts"] and results[0]["stages"][-1]["kept"]
    assert_same_arrays(last_checkpoint("plain/run"), last_checkpoint("changed/run"))
    assert_same_arrays(best("plain/run"), best("changed/run"))
    assert results[0]["dev"] == results[1]["dev"]
    assert results[0]["test"] != results[1]["test"]
    assert results[0]["target_test"] != results[1]["target_test"]


@pytest.fixture
def small(tiny):
    return tiny | {"encoder": "bow"}


def test_targets_that_get_no_score_and_the_oracle(small, tiny_target):
    Path("plain.txt").write_text("Nice one.\nNot nice.\n")
    result = quick_train(None, **small, target="plain.txt")
    assert result["target_test"] is None and "no labelled" in result["target_unscored"] and not result["oracle"]
    assert quick_train(None, **small, target=tiny_target, select="target-dev")["oracle"]


class Recorder(hdsa.Hook):
    def __init__(self):
        self.calls, self.lambdas = [], []

    def begin(self, trainer):
        self.calls.append("begin")

    def before_step(self, trainer):
        self.calls.append("before")
        self.lambdas.append(trainer.scalars["lambda"])

    def after_step(self, trainer, outputs):
        self.calls.append("after")
        self.traces = trainer.training_step.traced.experimental_get_tracing_count()

    def after_epoch(self, trainer, scores):
        self.calls.append("epoch")

    def end(self, trainer):
        self.calls.append("end")


def test_hooks_schedules_and_summaries(tiny, tiny_target):
    recorder = Recorder()
    watch = {"histograms_every": 2, "importance_every": 4, "hooks": [recorder], "schedule": "lambda=ramp", "lambda": 2}
    result = hdsa.train(out="run", **tiny | watch, target=tiny_target, method="dann", max_steps=4)
    assert recorder.calls == ["begin", *["before", "after"] * 3, "epoch", "before", "after", "epoch", "end"]
    np.testing.assert_allclose(recorder.lambdas, [2 * (2 / (1 + np.exp(-10 * step / 4)) - 1) for step in range(4)])
    assert recorder.traces == 1
    assert (result["steps"], result["stopped_by"]) == (4, "max-steps")
    tags = EventAccumulator("run/tensorboard").Reload().Tags()["tensors"]
    layer = "peer0/encoder/words/rnn"
    wanted = ["dev/accuracy", "train/loss/domain", "train/domain_accuracy", "schedule/lambda", "importance/words"]
    assert {*wanted, f"activations/{layer}", f"fraction_of_zeros/{layer}"} <= set(tags)
    top = json.loads(lines_of("run/importance.jsonl")[0])["words"][0]
    assert top["mass"] / top["mass_fraction"] == pytest.approx(32), "each of the 32 reviews has a mass of 1"


def test_a_finished_training_leaves_no_model_in_memory(tiny):
    class Remember(hdsa.Hook):
        def begin(self, trainer):
            self.weights = weakref.ref(trainer.model.peers[0].encoder.words.rnn.forward.kernel)

    hdsa.train(out="run", **tiny, max_steps=1, hooks=[hook := Remember()])
    assert hook.weights() is None


def test_stopping(small):
    stalled = quick_train("a", **small, lr=1e-20, max_steps=None, patience=2)
    assert (stalled["epochs"], stalled["stopped_by"]) == (3, "patience")
    assert quick_train("b", **small, max_steps=None, max_minutes=1e-9)["steps"] == 1


def test_switching_the_optimizer(small):
    quick_train("run", **small, switch=["optimizer=adagrad"], switch_step=1, max_steps=3)
    assert last_checkpoint("run")["optimizer/adagrad/steps/peer0/classifier/bias"] == 2


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_best_model(small):
    class Poison(hdsa.Hook):
        def before_step(self, trainer):
            if trainer.progress.step == 2:
                trainer.model.peers[0].classifier.bias.assign([np.nan] * 5)

    with pytest.raises(HdsaError, match=r"loss/source is nan at step 3.*of epoch 1"):
        quick_train("run", **small, max_steps=9, hooks=[Poison()])
    assert np.isfinite(hdsa.load("run").predict(["good"])[0]["probabilities"]).all()


def test_a_run_folder_is_never_overwritten_shared_or_misread(tiny_run, tiny):
    shutil.copytree(tiny_run, "run")
    with pytest.raises(HdsaError, match="never overwritten"):
        hdsa.train(out="run", **tiny)
    with RunFolder("run").locked(), pytest.raises(HdsaError, match="Another process"):
        hdsa.train(out="run", resume=True)
    manifest = Path("run/run.json")
    manifest.write_text(manifest.read_text().replace('"format": 2', '"format": 99'))
    for use in (lambda: hdsa.load("run"), lambda: hdsa.train(out="run", resume=True), lambda: hdsa.report(".")):
        with pytest.raises(HdsaError, match=r"format 99.*Upgrade"):
            use()
