"""One process's part of a run: from a fresh start or the last checkpoint to result.json."""

import logging
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from hdsa.data.prepared import Prepared
from hdsa.data.schema import SOURCE, TARGET
from hdsa.errors import HdsaError
from hdsa.files import write_json
from hdsa.models.module import assign
from hdsa.runs.folder import FORMAT, RunFolder, load_arrays, save_arrays
from hdsa.runs.provenance import versions
from hdsa.runs.restore import restore
from hdsa.scoring.metrics import score
from hdsa.training.hooks import Hook
from hdsa.training.hooks.defaults import all_hooks
from hdsa.training.plan import Plan
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)

KEPT_VECTORS = 1000


def _log_statistics(statistics: dict[str, Any]) -> None:
    for name, split in statistics["splits"].items():
        shares = f"{split['unknown_share']:.1%} of tokens unknown, {split['cut_share']:.1%} cut off"
        log.info("%s: %s reviews, %s", name, f"{split['reviews']:,}", shares)


def _start(trainer: Trainer, origin: dict[str, Any]) -> dict[str, Any]:
    """Sets the first weights, and returns the manifest."""
    settings, folder = trainer.settings, trainer.folder
    if checkpoints := folder.checkpoints():
        trainer.resume(load_arrays(checkpoints[-1]))
        log.info("Resuming from step %d", trainer.progress.step)
        manifest = folder.read_manifest()
        if origin["code"] not in manifest["provenance"]["code"]:
            manifest["provenance"]["code"] += f" {origin['code']}"
        return manifest | {"settings": settings.model_dump(mode="json")}
    restored = None
    if settings.checkpoint:
        restored = restore(trainer.model, settings, trainer.data.schema)
        assign(trainer.average.variables(), {name: each.numpy() for name, each in trainer.model.variables().items()})
    return {"format": FORMAT, "settings": settings.model_dump(mode="json"), "provenance": origin, "restore": restored}


def _final_scores(trainer: Trainer) -> dict[str, Any]:
    """Scores the best model, and keeps each review's label and probabilities. Only here are test labels read."""
    model, folder, data = trainer.average, trainer.folder, trainer.data
    assign(model.variables(), folder.read_best())
    scores = {}
    for name, split in data.scored.items():
        logits = trainer.scorer(split.examples, f"Scoring {name}")["logits"][:, model.chosen]
        probabilities = model.probabilities(logits, TARGET if name.startswith("target") else SOURCE).numpy()
        scores[name] = score(split.truth, probabilities, split.comparison)
        folded = split.comparison.fold_probabilities(probabilities)
        save_arrays(folder.scores(name), {"row": split.examples.index, "label": split.truth, "probabilities": folded})
    if data.target:
        rng, vectors = np.random.default_rng(0), {}
        for name, examples in {"source": data.source, "target": data.target}.items():
            sample = examples.take(rng.permutation(len(examples))[:KEPT_VECTORS])
            vectors[name] = trainer.scorer(sample, vectors=True)["vectors"][:, model.chosen].astype(np.float16)
        save_arrays(folder.scores("vectors"), vectors)
    return scores


def run_session(
    plan: Plan, prepared: Prepared, folder: RunFolder, origin: dict[str, Any], hooks: Sequence[Hook], started: float
) -> dict[str, Any]:
    settings, statistics, data = plan.settings, prepared.statistics(), prepared.load()
    _log_statistics(statistics)
    if settings.select == "target-dev" and "target_dev" not in data.scored:
        raise HdsaError(f"--select target-dev needs the target's dev labels. {data.unscored or 'It has no dev file.'}")
    trainer = Trainer(settings, data, plan.registry, folder)
    trainer.hooks = all_hooks(trainer, [*(hook() for hook in plan.registry.hooks), *hooks])
    manifest = _start(trainer, origin) | {"columns": prepared.sources.columns}
    progress = trainer.progress
    resumed_from, earlier_seconds = progress.step, progress.seconds
    folder.result.unlink(missing_ok=True)
    write_json(folder.manifest, manifest)
    if not resumed_from:
        data.schema.save(folder.path)
    log.info("Training %s with %s into %s", settings.encoder, settings.method, folder.path)
    trainer.fit()
    result = {
        "format": FORMAT,
        "target_test": None,
        **_final_scores(trainer),
        "target_unscored": data.unscored,
        "oracle": settings.select == "target-dev",
        "best_epoch": progress.best_epoch,
        "peer": trainer.average.chosen,
        "temperature": float(trainer.average.temperature),
        "epochs": trainer.epoch,
        "steps": progress.step,
        "second_stage_steps": progress.kept_second_stage_steps,
        "stopped_by": progress.stopped or "epochs",
        "train_docs_per_s": progress.documents / progress.seconds,
        "seconds": earlier_seconds + time.perf_counter() - started,
        "resumed_from_step": resumed_from,
        "statistics": statistics,
        **prepared.sources.findings(),
        "versions": versions(),
        "restore": manifest["restore"],
        **manifest["provenance"],
    }
    write_json(folder.result, result)
    return result
