"""The two stages of --method teacher."""

from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.data.text.texts import Texts
from hdsa.methods.teacher.centring import centred
from hdsa.models.module import Pass
from hdsa.runs.folder import RunFolder
from tests.helpers import (
    assert_same_arrays,
    best,
    last_checkpoint,
    quick_train,
    write_corpus,
)


class Watch(hdsa.Hook):
    def __init__(self):
        self.steps = []

    def before_step(self, trainer):
        weights = {name: variable.numpy() for name, variable in trainer.model.variables().items()}
        self.steps.append((trainer.batches.examples(trainer.stage_step).domain, trainer.scalars["lr"], weights))


@pytest.fixture
def pair(tiny, tiny_target):
    """Two steps an epoch."""
    return tiny | {"encoder": "bow", "target": tiny_target, "max_steps": None, "batch_size": 6}


def test_the_second_stage_starts_from_the_model_that_naive_keeps(pair):
    settings, watch = pair | {"patience": 1, "lr": 0.001, "select_by": "accuracy"}, Watch()
    naive, teacher = quick_train("naive", **settings, method="naive"), quick_train("run", **settings, hooks=[watch])
    assert naive["stopped_by"] == "patience" and naive["best_epoch"] < naive["epochs"]
    added = teacher["steps"] - naive["steps"]
    assert 0 < added <= naive["steps"]
    assert [(domain == 1).sum() for domain, *_ in watch.steps] == [0] * naive["steps"] + [6] * added
    assert_same_arrays({name: watch.steps[naive["steps"]][2][name] for name in best("naive")}, best("naive"))
    assert teacher["stages"][0]["target_test"] == naive["target_test"]
    assert_same_arrays(RunFolder("run").read_stage(1), best("naive"))
    assert teacher["best_epoch"] == teacher["epochs"]
    np.testing.assert_allclose(last_checkpoint("run")["stage/soft1"].sum(1), 1, atol=1e-6)


def test_the_second_stages_loss_and_gradient_are_those_of_its_soft_labels(pair):
    class Look(hdsa.Hook):
        def before_step(self, trainer):
            if trainer.progress.finished and not trainer.stage_step:
                batch, bias = (
                    tf.nest.map_structure(tf.constant, trainer.batches[0][0]),
                    trainer.model.peers[0].classifier.bias,
                )
                with tf.GradientTape() as tape:
                    loss = trainer.model.losses(batch, Pass(True, scalars={"teacher_weight": 3.0})).terms["teacher"]
                rows = batch.members(batch.target).numpy() > 0
                predicted = tf.nn.softmax(trainer.model.peers[0](batch, Pass()).logits).numpy()
                self.seen = float(loss), tape.gradient(loss, bias).numpy(), batch.soft.numpy()[rows], predicted[rows]

    quick_train("run", **pair, epochs=2, lr=0.1, hooks=[look := Look()])
    loss, gradient, soft, predicted = look.seen
    np.testing.assert_allclose(soft.sum(1), [1] * 6, atol=1e-6)
    assert loss == pytest.approx(-3 * (soft * np.log(predicted)).sum(1).mean(), rel=1e-5)
    np.testing.assert_allclose(gradient, 3 * (predicted - soft).mean(0), atol=1e-5)


def test_it_beats_its_first_stage_where_target_words_keep_company_with_source_words(cache_dir):
    """Half of the target's reviews have a word that the source knows. The others can be learned only from those."""
    rng, words = np.random.default_rng(0), {"source": ["awful", "great"], "target": ["flimsy blurry", "sturdy sharp"]}

    def lines(domain, count):
        texts = [words[domain][n % 2] + f" {words['source'][n % 2]}" * (n % 4 < 2) for n in range(count)]
        return [
            f"u\t\tp\t\t{1 + n % 2}\t\t{text} w{rng.integers(50)} w{rng.integers(50)}\n" for n, text in enumerate(texts)
        ]

    source, target = (write_corpus(Path(name), lines(name, 400), lines(name, 100), lines(name, 200)) for name in words)
    result = hdsa.train(source, target=target, encoder="bow", cache_dir=cache_dir, epochs=6, batch_size=16, lr=0.02)
    assert result["target_test"]["accuracy"] > 0.05 + result["stages"][0]["target_test"]["accuracy"]
    assert result["stages"][0]["gain_since"]["target_test"]["accuracy"]["low"] > 0


def test_each_stage_has_its_own_schedule_and_epochs_can_be_raised(pair):
    watch = Watch()
    quick_train("run", **pair | {"schedule": "lr=linear"}, epochs=1, lr=1e-3, hooks=[watch])
    assert [rate for _, rate, _ in watch.steps] == [1e-3, 5e-4] * 2
    assert quick_train("run", resume=True, max_steps=None, epochs=2)["epochs"] == 3


def test_a_run_that_is_stopped_before_adapting_says_so_and_can_go_on(pair):
    result = quick_train("run", **pair | {"max_steps": 2}, epochs=2)
    assert result["second_stage_steps"] == 0
    assert "has not trained on the target" in result["notes"][0] and "NOT ADAPTED" in str(hdsa.report("run"))
    assert quick_train("run", resume=True, max_steps=100)["second_stage_steps"] == 2
    assert "NOT ADAPTED" not in str(hdsa.report("run"))
    quick_train("unbroken", **pair, epochs=2)
    assert_same_arrays(best("run"), best("unbroken"))


def test_a_hooks_stop_outlasts_patience(pair):
    class Stop(hdsa.Hook):
        def after_epoch(self, trainer, scores):
            if trainer.progress.stopped:
                trainer.stop("mine")

    result = quick_train("run", **pair, lr=1e-20, patience=1, hooks=[Stop()])
    assert (result["stopped_by"], result["epochs"]) == ("mine", 2)


def test_a_second_stage_that_ruins_the_source_is_not_kept(pair):
    class Ruin(hdsa.Hook):
        def before_step(self, trainer):
            if trainer.progress.stage_start:
                trainer.model.peers[0].classifier.bias.assign([1e3, 0, 0, 0, 0])

    result = quick_train("run", **pair, lr=0.1, epochs=3, average=0, hooks=[Ruin()])
    assert result["best_epoch"] <= 3 < result["epochs"] and "adapting did worse" in result["notes"][0]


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


def test_the_targets_own_words_are_centred_as_far_as_they_are_alike():
    source, target = (Texts(np.array(ids), np.array([len(ids)]), np.ones(1, int)) for ids in ([0, 1], [1, 2, 3]))
    alike, unlike = (np.array([[1, 1], [2, 2], [spread, 1], [-spread, 1]], float) for spread in (1, 39**0.5))
    np.testing.assert_allclose(centred(alike, source, target, 4), [[1, 1], [2, 2], [1, 0], [-1, 0]])
    np.testing.assert_allclose(centred(unlike, source, target, 4)[:, 1], [1, 2, 0.9, 0.9], rtol=1e-6)
    assert centred(alike, source, source, 4) is alike
