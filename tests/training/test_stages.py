"""A run that is cut off where a stage or an epoch ends goes on as an unbroken one does."""

from pathlib import Path

import pytest

import hdsa
from hdsa.errors import HdsaError
from hdsa.plugin import Draw, Stage
from hdsa.runs.folder import RunFolder
from tests.helpers import assert_same_arrays, best, last_checkpoint, quick_train

PLUGIN = """
from hdsa.plugin import Draw, Naive, Stage

class Counting(Stage):
    def after_step(self, trainer, outputs):
        self.state["steps"] = trainer.stage_step

class Twice(Naive):
    def stages(self, trainer):
        yield (first := Counting("first", [Draw(trainer.data.source, 12)]))
        yield Stage("second", [Draw(trainer.data.source, first.state["steps"] + 4)], epochs=1, start="last")

METHODS = {"twice": Twice}
"""


class CutOff(hdsa.Hook):
    def __init__(self, step):
        self.step = step

    def before_step(self, trainer):
        if trainer.progress.step == self.step:
            raise InterruptedError


def test_a_first_stage_that_had_ended_is_lengthened_and_keeps_its_state(tiny):
    Path("twice.py").write_text(PLUGIN)
    settings = tiny | {"encoder": "nsc", "method": "twice", "plugin": "twice.py"}
    settings |= {"max_steps": None, "checkpoint_every": 1, "resume": True}
    for epochs, step in ((1, 1), (2, 3)):  # at the start of the second stage, and then within it
        with pytest.raises(InterruptedError):
            quick_train("broken", **settings, epochs=epochs, hooks=[CutOff(step)])
    settings["plugin"] = Path("twice.py").rename("renamed.py")
    for run in ("broken", "unbroken"):
        assert [stage["steps"] for stage in quick_train(run, **settings, epochs=2)["stages"]] == [2, 2]
    for read in (best, last_checkpoint, lambda run: RunFolder(run).read_stage(1)):
        assert_same_arrays(read("broken"), read("unbroken"))


def test_a_run_without_its_first_stages_model_is_not_resumed_from_another(tiny):
    Path("twice.py").write_text(PLUGIN)
    settings = tiny | {"encoder": "nsc", "method": "twice", "plugin": "twice.py", "epochs": 1}
    quick_train("run", **settings, max_steps=2)
    RunFolder("run").stage(1).unlink()
    with pytest.raises(HdsaError, match=r"1\.npz: the file is missing"):
        quick_train("run", **settings, resume=True, max_steps=3)


def test_patience_that_ran_out_just_as_a_limit_did_still_ends_the_run(tiny):
    settings = tiny | {"encoder": "nsc", "lr": 1e-20, "patience": 1, "batch_size": 12}
    assert quick_train("run", **settings, max_steps=2)["stopped_by"] == "max-steps"
    result = quick_train("run", resume=True, max_steps=9)
    assert (result["stopped_by"], result["steps"]) == ("patience", 2)


@pytest.mark.parametrize(
    ("reviews", "options", "fault"),
    [([], {}, "without reviews"), ([1], {"epochs": 0}, "no epochs"), ([1], {"keep": "latest"}, '"best" or "last"')],
)
def test_a_stage_that_cannot_run_is_refused(reviews, options, fault):
    with pytest.raises(HdsaError, match=fault):
        Stage("mine", [Draw(reviews, 4)], **options)
