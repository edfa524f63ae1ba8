"""What every encoder and method must do, checked on a few synthetic reviews."""

import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import lane_batch
from hdsa.data.batches.batching import Batches
from hdsa.data.batches.packing import Packing, Steps
from hdsa.data.corpus import demo
from hdsa.errors import HdsaError
from hdsa.hook import Hook
from hdsa.methods.base import Method
from hdsa.models.encoders.base import Encoder
from hdsa.models.module import Pass, arrays_of, assign
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.scoring.scorer import lane_inputs
from hdsa.training.plan import Plan
from hdsa.training.train import open_sources, prepared_anew, train_as_planned
from hdsa.training.trainer import Trainer

SMALL = {"hidden_size": 8, "emb_dim": 6, "id_dim": 4, "batch_size": 12, "epochs": 2, "word2vec_epochs": 1, "shards": 1}
REVIEWS = 24


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise HdsaError(f"The contract is broken: {fault}")


def _tensors(batch: Any) -> Any:
    return tf.nest.map_structure(tf.constant, batch)


def check_gradients(trainer: Trainer) -> None:
    model, variables = trainer.model, trainer.training_step.variables

    def total(shards: int) -> tuple[float, dict[str, Any]]:
        batch = Batches(trainer.stage.draws, trainer.data.schema, trainer.settings, shards)[0]
        scalars = dict.fromkeys(model.scalars, 0.5)
        with tf.GradientTape() as tape:
            losses = [model.losses(_tensors(shard), Pass(True, scalars=scalars)) for shard in batch]
            terms = [term for each in losses for term in each.terms.values()]
            _require(
                all(np.ndim(term) == 0 for term in terms), "a loss term is not one number. Take a mean of the batch."
            )
            loss = tf.add_n(terms)
        return float(loss), tape.gradient(loss, variables)

    loss, gradients = total(1)
    _require(np.isfinite(loss), "the loss is not finite. A review may be empty, and a domain may be absent.")
    for name, gradient in gradients.items():
        _require(gradient is not None, f"the loss does not depend on {name}.")
        _require(np.isfinite(getattr(gradient, "values", gradient)).all(), f"the gradient of {name} is not finite.")
    if model.additive:
        _require(np.isclose(total(2)[0], loss, rtol=1e-4), "the shards' losses do not add up. Leave `additive` out.")


def check_predictions(trainer: Trainer, registry: Registry) -> None:
    model, examples = trainer.model, trainer.data.source
    peer, needed = len(model.peers) - 1, Steps.to_hold([examples.texts])
    packing = Packing(examples, Steps(2 * needed.words, 2 * needed.sentences))
    together = model.predict(peer, _tensors(packing.batch(packing.need, np.ones(len(examples)))), Pass()).logits.numpy()
    _require(np.isfinite(together).all(), "a prediction is not finite. A review may be empty.")
    rebuilt = registry.build(trainer.settings.replace(seed=trainer.settings.seed + 1), trainer.data.schema)
    assign(rebuilt.variables(), arrays_of(model.variables()))
    mixed = "a review's prediction depends on its neighbours or its padding. Use `padded` and its mask."
    lost = "a saved model predicts otherwise. Keep each variable in an attribute of a Module."
    for each, rows, fault in ((model, [0], mixed), (model, [4, 2], mixed), (rebuilt, [4, 2], lost)):
        alone = each.predict(peer, lane_batch(*map(tf.constant, lane_inputs(examples.take(np.array(rows))))), Pass())
        _require(np.allclose(alone.logits, together[rows], atol=1e-5), fault)


class _Interrupt(Hook):
    def __init__(self, step: int) -> None:
        self.step = step

    def before_step(self, trainer: Trainer) -> None:
        if trainer.progress.step == self.step:
            raise InterruptedError


def _check_training(plan: Plan, folder: Path) -> None:
    whole, broken = RunFolder(folder / "whole"), RunFolder(folder / "broken")
    plan = replace(plan, settings=plan.settings.replace(checkpoint_every=1))
    steps = train_as_planned(plan, whole, [], time.perf_counter())["steps"]
    with suppress(InterruptedError):
        train_as_planned(plan, broken, [_Interrupt(steps - 1)], time.perf_counter())
    stored = plan.registry.resolve(broken.read_manifest()["settings"])
    train_as_planned(replace(plan, settings=stored), broken, [], time.perf_counter())
    ours, theirs = (run.read_weights(run.checkpoints()[-1])[0] for run in (whole, broken))
    fault = "a resumed run ends otherwise. Seed all chance, and keep what a stage must remember in its `state`."
    _require(all(np.array_equal(ours[name], theirs[name]) for name in ours), fault)


def _write_corpus(name: str, folder: Path) -> Path:
    folder.mkdir()
    demo.write_demo(name, folder)
    for file in folder.iterdir():
        lines = file.read_text(encoding="utf-8").splitlines(keepends=True)[: REVIEWS - 1]
        empty = ["unknown\t\tunknown\t\t3\t\t<sssss>\n"] if "train" in file.name else []
        file.write_text("".join([*empty, *lines]), encoding="utf-8")
    return folder


def check(part: type[Encoder] | type[Method], **settings: Any) -> None:
    """Trains a very small model with this encoder or method, and raises an HdsaError that names any fault."""
    registry, kind = Registry(), "encoder" if issubclass(part, Encoder) else "method"
    getattr(registry, f"{kind}s")[part.__name__] = part
    with TemporaryDirectory() as scratch:
        source, target = (_write_corpus(name, Path(scratch, name)) for name in ("demo", "demo-shifted"))
        places = {"dataset": source, "target": target, "cache_dir": Path(scratch, "cache"), "method": "naive"}
        plan = Plan(registry.resolve(SMALL | places | {kind: part.__name__} | settings), registry)
        trainer = Trainer(plan.settings, prepared_anew(plan, open_sources(plan)).load(), registry, RunFolder(scratch))
        trainer.start()
        check_predictions(trainer, registry)
        check_gradients(trainer)
        _check_training(plan, Path(scratch))
