"""The main job: prepare what is missing, train, score."""

import gc
import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hdsa.backend import limit_threads
from hdsa.config import DataSettings
from hdsa.data.corpus.sources import Sources
from hdsa.data.prepared import Prepared
from hdsa.data.schema import Schema
from hdsa.data.tables import as_files
from hdsa.data.text.lexicon import Lexicon, build_lexicon
from hdsa.errors import HdsaError
from hdsa.hook import Hook
from hdsa.runs.donor import Donor
from hdsa.runs.folder import LOCK, RunBusy, RunFolder
from hdsa.runs.lineage import labels_seen, refuse_other_splits
from hdsa.runs.provenance import differences, provenance
from hdsa.training.distributed.cluster import ALONE, Cluster
from hdsa.training.distributed.handover import receive_run, send_run
from hdsa.training.distributed.joining import configured_place, joined
from hdsa.training.plan import Plan, default_folder, given_settings, resumed_settings, setting_changes

log = logging.getLogger(__name__)


def open_sources(plan: Plan) -> Sources:
    sources = Sources.open(plan.settings)
    plan.registry.check_data(plan.settings, sources.has)
    return sources


def prepared_anew(plan: Plan, sources: Sources, donor: Donor | None = None) -> Prepared:
    kept, with_vectors = donor.kept_keys() if donor else {}, "vectors" in plan.registry.needs(plan.settings)
    # Refining should not wait for word2vec. New words start from the donor's unknown word instead.
    blank = with_vectors and plan.settings.only_refines and "words" in kept and plan.settings.emb_dim
    lexicon = build_lexicon(sources, plan.settings, with_vectors and not blank)
    if blank:
        lexicon = replace(lexicon, vectors=np.zeros((len(lexicon.vocabulary), plan.settings.emb_dim or 0), np.float32))
    if "words" in kept and not plan.settings.backbone:
        lexicon = lexicon.extended(kept["words"])
    return Prepared(
        sources, plan.settings, lexicon, kept_ids=kept, kept_statistics=donor.feature_statistics() if donor else None
    )


def _prepared_as_before(plan: Plan, sources: Sources, folder: RunFolder) -> Prepared:
    """With the run's own vocabulary and classes, so that no row can shift under the weights."""
    schema = Schema.load(folder.path)
    if schema.scale != sources.scale:
        own = [source._replace(comparison=schema.scale.own()) for source in sources.sources]
        sources = replace(sources, scale=schema.scale, sources=own)
    return Prepared(sources, plan.settings, Lexicon(schema.vocabulary, None, {}), schema)


def _given(dataset: Any, config: str | Path | None, settings: dict[str, Any]) -> dict[str, Any]:
    return as_files(given_settings(config, settings | ({} if dataset is None else {"dataset": dataset})))


def prepare(dataset: Any = None, *, config: str | Path | None = None, **settings: Any) -> dict[str, Any]:
    """Builds the vocabulary, vectors and TFRecords that `train` needs with these settings. Returns their statistics."""
    plan = Plan.of(_given(dataset, config, settings))
    sources = open_sources(plan)
    sources.describe()
    prepared = prepared_anew(plan, sources)
    return {"data": sources.record(), "vectors": prepared.lexicon.record, **prepared.statistics()}


def _inputs(origin: dict[str, Any], with_plugins: bool) -> dict[str, Any]:
    """What went into a run, whatever its corpora and plugins are called."""
    data = {name: part["checksums"] if isinstance(part, dict) else part for name, part in origin["data"].items()}
    return {"data": data, "plugins": sorted(origin["plugins"].values()) if with_plugins else []}


def _refuse_changes(folder: RunFolder, changes: list[str]) -> None:
    if changes:
        raise HdsaError(
            f"Cannot resume {folder.path}, because these differ from when it began: {'; '.join(changes)}. "
            "Put them back, or start a new run from its weights with --checkpoint."
        )


def train(
    dataset: Any = None,
    *,
    out: str | Path | None = None,
    resume: bool = False,
    config: str | Path | None = None,
    hooks: Sequence[Hook] = (),
    alone: bool = False,
    **settings: Any,
) -> dict[str, Any]:
    """Trains into the run folder `out`. `dataset` is a name, a path, a table, or a list of these.

    `settings` are the options of `hdsa train`. Returns what its result.json holds, and the folder as `run`.
    If TF_CONFIG lists several workers, they train the run together, unless `alone` is set.
    """
    started = time.perf_counter()
    given = _given(dataset, config, settings)
    if alone or not (place := configured_place()):
        return _lead(given, out, resume, hooks, started, ALONE)
    if not resume:
        Plan.of(given)  # so that a mistake does not wait for the other workers
    if threads := DataSettings.parse({"threads": given.get("threads")}).threads:
        limit_threads(threads)
    with joined(place) as cluster:
        result = (
            _lead(given, out, resume, hooks, started, cluster)
            if cluster.is_chief
            else _follow(given, hooks, started, cluster)
        )
        cluster.wait()  # no worker reports success before the chief has written the result
        return result


def _follow(given: dict[str, Any], hooks: Sequence[Hook], started: float, cluster: Cluster) -> dict[str, Any]:
    """Does what the chief does, in a scratch copy of its folder."""
    with TemporaryDirectory(prefix="hdsa-worker-") as scratch:
        folder = RunFolder(scratch)
        run = receive_run(cluster, folder)
        log.info("The chief writes %s. This worker keeps a scratch copy in %s", run, scratch)
        try:
            plan = _plan(given, folder, resuming=folder.manifest.exists())
            return train_as_planned(plan, folder, hooks, started, cluster) | {"run": run}
        except HdsaError as error:
            raise HdsaError(str(error).replace(scratch, run)) from None


def _plan(given: dict[str, Any], folder: RunFolder, resuming: bool) -> Plan:
    return Plan.of(resumed_settings(folder, given) if resuming else given, resuming)


def _lead(
    given: dict[str, Any], out: str | Path | None, resume: bool, hooks: Sequence[Hook], started: float, cluster: Cluster
) -> dict[str, Any]:
    """As the chief, or as the only worker."""
    folder = RunFolder(out) if out else default_folder(Plan.of(given).settings, resume)
    resuming = resume and folder.manifest.exists()
    if resuming:
        with folder.locked():
            folder.mend_best()  # first, since it needs neither the corpus nor a plugin
    plan = _plan(given, folder, resuming)
    if not resuming and not folder.is_vacant():
        or_resume = ", or add --resume" if folder.manifest.exists() else ""
        raise HdsaError(f"{folder.path} already exists and is never overwritten. Name a new --out{or_resume}.")
    try:
        with folder.locked():
            if not resuming and not folder.is_vacant():
                raise HdsaError(f"Another process has just trained into {folder.path}. Name another --out.")
            send_run(cluster, folder, resuming)
            result = train_as_planned(plan, folder, hooks, started, cluster)
        gc.collect()  # traced functions form cycles, which hold the weights and the compiled code
        return result | {"run": str(folder.path)}
    except BaseException as error:
        if not isinstance(error, RunBusy) and folder.is_vacant() and not folder.manifest.exists():
            with suppress(OSError):
                (folder.path / LOCK).unlink(missing_ok=True)
                folder.path.rmdir()
        raise


def train_as_planned(
    plan: Plan, folder: RunFolder, hooks: Sequence[Hook], started: float, cluster: Cluster = ALONE
) -> dict[str, Any]:
    settings, manifest = plan.settings, None if folder.is_vacant() else folder.read_manifest()
    # Resolved, so that a setting that is newer than the run is held too.
    stored = plan.registry.resolve(manifest["settings"]) if manifest else settings
    changes, raised = setting_changes(stored.model_dump(mode="json"), settings)
    _refuse_changes(folder, changes)
    # Before word2vec, so that a wrong path fails at once.
    donor = Donor(settings) if settings.checkpoint and not (folder.checkpoints() or folder.result.exists()) else None
    tutor = {"distill": RunFolder(settings.distill).best_checksum()} if settings.distill else {}
    sources = open_sources(plan)
    origin = provenance(plan.registry, sources)
    if not (folder.checkpoints() or folder.result.exists()):
        refuse_other_splits(settings, sources)
        origin["labels_seen"] = labels_seen(settings, sources)
    origin["data"] |= tutor
    shared = settings.model_dump(mode="json", exclude={*settings.having("incidental", "file")})
    cluster.require_same({**shared, **_inputs(origin, with_plugins=True), "code": origin["code"]})
    if manifest:
        with_plugins = manifest["format"] > 1  # those of format 1 load only once their imports are edited
        then, now = (_inputs(each, with_plugins) for each in (manifest["provenance"], origin))
        _refuse_changes(folder, differences(then, now))
        if folder.result.exists() and not raised:
            log.info("%s has already finished.", folder.path)
            return folder.read_result()
        # A run can die between its first model and its first checkpoint. Any later model is not trained over.
        if not folder.checkpoints() and (folder.result.exists() or folder.scored_epochs() > 1):
            raise HdsaError(
                f"{folder.path} has no checkpoints to go on from. Start a new run from it with --checkpoint."
            )

    from hdsa.training.course import run_course  # slow to import

    if settings.threads:
        limit_threads(settings.threads)
    sources.describe()
    prepared = (
        _prepared_as_before(plan, sources, folder) if folder.checkpoints() else prepared_anew(plan, sources, donor)
    )
    return run_course(
        plan, prepared, folder, origin | {"vectors": prepared.lexicon.record}, donor, hooks, started, cluster
    )
