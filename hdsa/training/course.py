"""One process's part of a run: from a fresh start or the last checkpoint to result.json."""

import logging
import time
from collections.abc import Sequence
from typing import Any

from hdsa.data.prepared import Prepared
from hdsa.errors import HdsaError
from hdsa.files import checksum, write_json
from hdsa.hook import Hook
from hdsa.models.module import arrays_of
from hdsa.runs.donor import Donor
from hdsa.runs.folder import FORMAT, RunFolder
from hdsa.runs.provenance import versions
from hdsa.runs.restore import restore
from hdsa.training.distillation import with_distilled
from hdsa.training.distributed.cluster import Cluster
from hdsa.training.distributed.hardware import describe_hardware
from hdsa.training.hooks.defaults import all_hooks
from hdsa.training.plan import Plan
from hdsa.training.results import final_scores
from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)


def _log_statistics(statistics: dict[str, Any]) -> None:
    for name, split in statistics["splits"].items():
        shares = f"{split['unknown_share']:.1%} of tokens unknown, {split['cut_share']:.1%} cut off"
        log.info("%s: %s reviews, %s", name, f"{split['reviews']:,}", shares)


def _start(trainer: Trainer, origin: dict[str, Any], donor: Donor | None) -> dict[str, Any]:
    """Sets the first weights, and returns the manifest."""
    folder, stored = trainer.folder, {"format": FORMAT, "settings": trainer.settings.model_dump(mode="json")}
    if checkpoints := folder.checkpoints():
        trainer.resume(*folder.read_weights(checkpoints[-1]))
        log.info("Resuming from step %d", trainer.progress.step)
        manifest = folder.read_manifest()
        if origin["code"] not in manifest["provenance"]["code"]:
            manifest["provenance"]["code"] += f" {origin['code']}"
        manifest["provenance"]["plugins"] = origin["plugins"]
        return manifest | stored
    restored = restore(trainer.model, donor, trainer.data.schema) if donor else None
    if donor or trainer.cluster.size > 1:
        # Each worker has its own word vectors, and its own copy of the donor. The chief's count.
        weights = arrays_of(trainer.model.variables()) if trainer.cluster.is_chief else {}
        trainer.set_weights(trainer.cluster.gather_arrays(weights)[0])
    trainer.start()
    return stored | {"provenance": origin, "restore": restored}


def run_course(
    plan: Plan,
    prepared: Prepared,
    folder: RunFolder,
    origin: dict[str, Any],
    donor: Donor | None,
    hooks: Sequence[Hook],
    started: float,
    cluster: Cluster,
) -> dict[str, Any]:
    settings, statistics, data = plan.settings, prepared.statistics(), prepared.load()
    _log_statistics(statistics)
    cluster.require_same({"vocabulary": checksum(data.schema.vocabulary.words)})
    if settings.distill:
        data = with_distilled(data, prepared)
    if settings.select == "target-dev" and "target_dev" not in data.scored:
        raise HdsaError(f"--select target-dev needs the target's dev labels. {data.unscored or 'It has no dev file.'}")
    trainer = Trainer(settings, data, plan.registry, folder, cluster)
    trainer.hooks = all_hooks(trainer, [*(hook() for hook in plan.registry.hooks), *hooks])
    manifest = _start(trainer, origin, donor) | {
        "columns": prepared.sources.columns,
        "hardware": describe_hardware(trainer),
    }
    progress = trainer.progress
    resumed_from, earlier_seconds = progress.step, progress.seconds
    if not resumed_from and folder.is_vacant():
        folder.clear()
    folder.result.unlink(missing_ok=True)
    folder.rewind(len(progress.finished))
    write_json(folder.manifest, manifest)
    if not resumed_from:
        data.schema.save(folder.path)
    log.info("Training %s with %s into %s", settings.encoder, settings.method, folder.path)
    trainer.fit()
    result = {
        "format": FORMAT,
        **final_scores(trainer, prepared.sources),
        "target_unscored": data.unscored,
        "oracle": settings.select == "target-dev" or "target_dev" in manifest["provenance"].get("labels_seen", ()),
        "best_epoch": progress.best_epoch,
        "peer": trainer.average.chosen,
        "temperature": float(trainer.average.temperature),
        "epochs": trainer.epoch,
        "steps": progress.step,
        "second_stage_steps": max(progress.best_step - progress.finished[0]["steps"], 0) if progress.finished else 0,
        "stopped_by": progress.stopped or "epochs",
        "train_docs_per_s": progress.documents / progress.seconds,
        "seconds": earlier_seconds + time.perf_counter() - started,
        "resumed_from_step": resumed_from,
        "statistics": statistics,
        **prepared.sources.findings(),
        "versions": versions(),
        "hardware": manifest["hardware"],
        "restore": manifest["restore"],
        **manifest["provenance"],
    }
    write_json(folder.result, result)
    return result
