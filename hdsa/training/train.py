"""The main job: prepare what is missing, train, score."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hdsa.data.corpus.sources import Sources
from hdsa.errors import HdsaError
from hdsa.files import read_json
from hdsa.runs.folder import LOCK, RunBusy, RunFolder
from hdsa.runs.provenance import differences, differences_in, provenance
from hdsa.runs.weights import Weights
from hdsa.training.hooks import Hook
from hdsa.training.plan import Plan, default_folder, given_settings, setting_changes, stored_settings

if TYPE_CHECKING:
    from hdsa.data.prepared import Prepared

log = logging.getLogger(__name__)


def open_sources(plan: Plan) -> Sources:
    sources = Sources.open(plan.settings)
    plan.registry.check_data(plan.settings, sources.has)
    return sources


def _prepared(plan: Plan, sources: Sources) -> "Prepared":
    from hdsa.backend import limit_threads
    from hdsa.data.prepared import Prepared

    if plan.settings.threads:
        limit_threads(plan.settings.threads)
    sources.describe()
    return Prepared(sources, plan.settings, with_vectors="vectors" in plan.registry.needs(plan.settings))


def prepare(dataset: str | Path | None = None, *, config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """Builds the vocabulary, vectors and TFRecords that `train` needs with these settings. Returns their statistics."""
    plan = Plan.of(given_settings(config, settings | ({"dataset": dataset} if dataset else {})))
    sources = open_sources(plan)
    prepared = _prepared(plan, sources)
    return {"data": sources.record(), "vectors": prepared.lexicon.record, **prepared.statistics()}


def _inputs(origin: dict[str, Any]) -> dict[str, Any]:
    """What went into a run, whatever its corpora are called."""
    data = {name: part["checksums"] if isinstance(part, dict) else part for name, part in origin["data"].items()}
    return {"data": data, "plugins": origin["plugins"]}


def _refuse_changes(folder: RunFolder, changes: list[str]) -> None:
    if changes:
        raise HdsaError(
            f"Cannot resume {folder.path}, because these differ from when it began: {'; '.join(changes)}. "
            "Put them back, or start a new run from its weights with --checkpoint."
        )


def train(
    dataset: str | Path | None = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    config: str | Path | None = None,
    hooks: Sequence[Hook] = (),
    **settings: Any,
) -> dict[str, Any]:
    """Trains into the run folder `out`. Returns what its result.json holds, and the folder as `run`."""
    started = time.perf_counter()
    given = given_settings(config, settings | ({"dataset": dataset} if dataset else {}))
    folder = RunFolder(out) if out else default_folder(Plan.of(given).settings, resume)
    resuming = resume and folder.manifest.exists()
    plan = Plan.of(stored_settings(folder, given) | given if resuming else given)
    if not resuming and not folder.is_vacant():
        raise HdsaError(f"{folder.path} already exists and is never overwritten. Name a new --out, or add --resume.")
    try:
        with folder.locked():
            if folder.manifest.exists() != resuming:
                raise HdsaError(f"Another process has just trained into {folder.path}. Name another --out.")
            return _train(plan, folder, hooks, started) | {"run": str(folder.path)}
    except BaseException as error:
        if not isinstance(error, RunBusy) and folder.is_vacant():
            with suppress(OSError):
                (folder.path / LOCK).unlink(missing_ok=True)
                folder.path.rmdir()
        raise


def _train(plan: Plan, folder: RunFolder, hooks: Sequence[Hook], started: float) -> dict[str, Any]:
    manifest = folder.read_manifest() if folder.manifest.exists() else None
    changes, raised = setting_changes(manifest["settings"], plan.settings) if manifest else ([], False)
    _refuse_changes(folder, changes)
    if plan.settings.checkpoint and not folder.checkpoints():
        Weights.open(plan.settings.checkpoint)  # a wrong path fails now, not after word2vec
    sources = open_sources(plan)
    origin = provenance(plan.registry, sources)
    if manifest:
        _refuse_changes(folder, differences(_inputs(manifest["provenance"]), _inputs(origin)))
        if folder.result.exists() and not raised:
            log.info("%s has already finished.", folder.path)
            return read_json(folder.result)
        if folder.result.exists() and not folder.checkpoints():
            raise HdsaError(
                f"{folder.path} has no checkpoints to go on from. Start a new run from it with --checkpoint."
            )

    from hdsa.training.course import run_session

    prepared = _prepared(plan, sources)
    origin["vectors"] = prepared.lexicon.record
    if manifest:
        _refuse_changes(folder, differences_in(["recipe"], manifest["provenance"]["vectors"], origin["vectors"]))
    return run_session(plan, prepared, folder, origin, hooks, started)
