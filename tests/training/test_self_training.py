"""The two stages of --method teacher."""

import numpy as np
import pytest

import hdsa
from hdsa.data.schema import TARGET
from hdsa.data.texts import UNKNOWN, Texts
from hdsa.training.shares import expected_shares, with_shares, word_distance
from tests.helpers import assert_same_arrays, best, last_checkpoint, quick_train


class Watch(hdsa.Hook):
    def __init__(self):
        self.steps = []

    def before_step(self, trainer):
        weights = {name: variable.numpy() for name, variable in trainer.model.variables().items()}
        self.steps.append((trainer.batches.examples(trainer.progress.step).domain, trainer.scalars["lr"], weights))


@pytest.fixture
def pair(tiny, tiny_target):
    """Two steps an epoch."""
    return tiny | {"encoder": "bow", "target": tiny_target, "max_steps": None, "batch_size": 6}


def test_the_second_stage_starts_from_the_model_that_naive_keeps(pair):
    settings, watch = pair | {"patience": 1, "lr": 0.001}, Watch()
    naive, teacher = quick_train("naive", **settings, method="naive"), quick_train("run", **settings, hooks=[watch])
    assert naive["stopped_by"] == "patience" and naive["best_epoch"] < naive["epochs"]
    added = teacher["steps"] - naive["steps"]
    assert 0 < added <= naive["steps"]
    assert [(domain == TARGET).sum() for domain, *_ in watch.steps] == [0] * naive["steps"] + [6] * added
    assert_same_arrays({name: watch.steps[naive["steps"]][2][name] for name in best("naive")}, best("naive"))
    assert teacher["best_epoch"] == teacher["epochs"]
    np.testing.assert_allclose(last_checkpoint("run")["target_labels"].sum(1), 1, atol=1e-6)


def test_each_stage_has_its_own_schedule_and_epochs_can_be_raised(pair):
    watch = Watch()
    quick_train("run", **pair, epochs=1, lr=1e-3, schedule="lr=linear", hooks=[watch])
    assert [rate for _, rate, _ in watch.steps] == [1e-3, 5e-4] * 2
    assert quick_train("run", resume=True, max_steps=None, epochs=2)["epochs"] == 3


def test_max_steps_leaves_room_for_the_second_stage_or_the_run_says_so(pair, caplog):
    watch = Watch()
    assert quick_train("run", **pair | {"max_steps": 7, "patience": 0}, hooks=[watch])["steps"] == 6
    assert [TARGET in domain for domain, *_ in watch.steps] == [False] * 4 + [True] * 2
    assert "before it trained on the target" not in caplog.text
    quick_train("short", **pair | {"max_steps": 1})
    assert "before it trained on the target" in caplog.text


@pytest.mark.parametrize("last_step", [3, 4, 5])
def test_a_run_resumes_exactly_in_either_stage(pair, last_step):
    class Crash(hdsa.Hook):
        def after_step(self, trainer, outputs):
            if trainer.progress.step > last_step:
                raise KeyboardInterrupt

    settings = pair | {"epochs": 2, "checkpoint_every": 1}
    with pytest.raises(KeyboardInterrupt):
        quick_train("broken", **settings, hooks=[Crash()])
    assert quick_train("broken", resume=True, **settings)["resumed_from_step"] == last_step
    quick_train("unbroken", **settings)
    assert_same_arrays(last_checkpoint("broken"), last_checkpoint("unbroken"))
    assert_same_arrays(best("broken"), best("unbroken"))


def test_fours_and_fives_move_towards_the_usual_as_the_domains_part():
    def texts(*tokens):
        return Texts(np.array(tokens), np.array([len(tokens)]), np.array([1]))

    assert word_distance(texts(2, 3), texts(3, 2, 2, 3), 5) == 0
    assert word_distance(texts(2, 3), texts(2, 3, 3, UNKNOWN), 5) == 0.25
    predicted = np.array([0.2, 0.1, 0.1, 0.4, 0.2])
    for distance, top in [(0, [0.4, 0.2]), (0.25, [0.3, 0.3]), (1, [0.2, 0.4])]:
        np.testing.assert_allclose(expected_shares(predicted, distance), [0.2, 0.1, 0.1, *top])
    labels = with_shares(np.random.default_rng(0).dirichlet(np.ones(5), 100), predicted)
    np.testing.assert_allclose([*labels.mean(0), *labels.sum(1)], [*predicted, *[1] * 100], atol=1e-6)
