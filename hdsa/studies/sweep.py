"""`sweep`: check a sweep file, then train whatever of it is missing."""

from collections.abc import Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any
from uuid import uuid4

from joblib import cpu_count

from hdsa.config import DataSettings
from hdsa.data.corpus.sources import Sources
from hdsa.data.corpus.splits import needs_download
from hdsa.errors import HdsaError, bad_file
from hdsa.files import checksum, read_json, write_json
from hdsa.runs.folder import RunFolder
from hdsa.runs.provenance import differences, differences_in, provenance
from hdsa.runs.weights import Weights
from hdsa.studies.spec import Spec
from hdsa.training.plan import RUNS, Plan, setting_changes

FORMAT = 1
LOWER_IS_BETTER = ("rmse", "mae", "calibration_error")


def _validate(file: Path, spec: Spec, download: bool) -> dict[str, tuple[Plan, dict[str, Any]]]:
    """Checks every run's settings, then its data. Returns each one's plan and provenance."""
    name, plans, checked = "", [], {}
    opened: dict[str, Sources] = {}
    try:
        for drawn in spec.extremes():
            for name, settings in spec.runs(drawn).items():
                plans.append((name, Plan.of(settings)))
        for name, plan in plans:
            if plan.settings.checkpoint:
                Weights.open(plan.settings.checkpoint)
            if not download and any(needs_download(corpus, plan.settings.data_dir) for corpus in plan.corpora):
                continue
            key = checksum(plan.settings.model_dump(include=set(DataSettings.model_fields)))
            sources = opened[key] = opened.get(key) or Sources.open(plan.settings)
            plan.registry.check_data(plan.settings, sources.has)
            checked[name] = plan, provenance(plan.registry, sources)
    except HdsaError as error:
        raise bad_file(file, None, f"in the run {name}: {error}") from None
    return checked


def _refuse_mixing(
    folder: Path, spec: Spec, checked: dict[str, tuple[Plan, dict[str, Any]]], allow_mixed: bool
) -> None:
    for manifest_file in sorted(folder.glob("*/run.json")):
        run = RunFolder(manifest_file.parent)
        manifest, name = run.read_manifest(), run.path.name
        name = name.partition(",")[2] if spec.search else name  # without "trial=N"
        if name in checked and not spec.search:
            changes, raised = setting_changes(manifest["settings"], checked[name][0].settings)
            if changes or raised:
                named = "; ".join(changes) or "a limit was raised"
                raise HdsaError(f"{run.path} has other settings than the file now gives: {named}. Name a new --out.")
        if checked and not allow_mixed:
            now = (checked.get(name) or next(iter(checked.values())))[1]
            parts = ["code", "plugins", *(["data"] if name in checked else [])]
            if changes := differences_in(parts, manifest["provenance"], now):
                raise HdsaError(
                    f"{run.path} was made by other code or data: {'; '.join(changes)}. "
                    "Name a new --out, or add --allow-mixed."
                )


def _study_name(folder: Path, spec: Spec) -> str:
    """Kept in the folder, so that every worker that shares the folder finds the same study."""
    search = spec.model_dump(mode="json", exclude={"trials": True, "base": {"data_dir", "cache_dir"}})
    search = search | {"config": spec.defaults} if spec.search else {}
    if not (notes := folder / "sweep.json").exists():
        write_json(notes, {"format": FORMAT, "study": f"{folder.name}-{uuid4().hex[:8]}", "search": search})
    stored = read_json(notes, FORMAT)
    if changes := differences(stored["search"], search):
        raise HdsaError(
            f"{folder} holds another search: {'; '.join(changes)}. Only `trials` may change; name a new --out."
        )
    return stored["study"]


def _state(run: RunFolder) -> str:
    return "done" if run.result.exists() else "cut off" if run.manifest.exists() else "to do"


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    workers: int = 1,
    devices: Sequence[str] = (),
    storage: str | None = None,
    heartbeat: int = 5,
    allow_mixed: bool = False,
    dry_run: bool = False,
    **base: Any,
) -> dict[str, str]:
    """Returns each run's state by name. `base` overrides the file's [base] table.

    Runs train in other processes, so a script must call this under `if __name__ == "__main__":`.
    """
    spec = Spec.read(Path(file))
    spec.base |= base
    folder = Path(out or RUNS / Path(file).stem).absolute()
    _refuse_mixing(folder, spec, _validate(Path(file), spec, download=not dry_run), allow_mixed)
    if dry_run:
        names = [name for trial in range(spec.trials) for name in spec.runs({}, trial)] if spec.search else spec.runs()
        return {name: _state(RunFolder(folder / name)) for name in names}

    import optuna

    from hdsa.studies.storage import open_storage, storage_errors
    from hdsa.studies.worker import SearchWorker, Shared, Worker

    folder.mkdir(parents=True, exist_ok=True)
    shared = Shared(spec, folder, {"threads": max(cpu_count() // workers, 1)})
    with storage_errors(storage), ThreadPoolExecutor(workers) as pool:
        with shared.lock():
            study = optuna.create_study(
                storage=open_storage(storage, folder, heartbeat),
                study_name=_study_name(folder, spec),
                direction="minimize" if spec.objective in LOWER_IS_BETTER else "maximize",
                sampler=optuna.samplers.TPESampler(constant_liar=True),
                pruner=optuna.pruners.MedianPruner(n_startup_trials=3, n_warmup_steps=2),
                load_if_exists=True,
            )
            if spec.search and not study.trials and any(folder.glob("trial=*")):
                raise HdsaError(
                    f"{folder} holds a search that this storage does not know. Give the --storage it began with."
                )
        kind = SearchWorker if spec.search else Worker
        shares = [",".join(devices[n % len(devices) :: workers]) if devices else None for n in range(workers)]
        try:
            running = [pool.submit(kind(shared, study, share).work) for share in shares]
            for finished in wait(running, return_when=FIRST_EXCEPTION).done:
                finished.result()
        finally:
            shared.stopping.set()
        trials = {trial.user_attrs["task"]: trial for trial in study.trials if "task" in trial.user_attrs}
    if spec.search:
        return {f"trial={task}": _trial_state(trial, spec) for task, trial in trials.items()}
    states = {name: _state(RunFolder(folder / name)) for name in spec.runs()}
    return states | {name: f"failed: {cause}" for name, cause in shared.failures.items() if states[name] != "done"}


def _trial_state(trial: Any, spec: Spec) -> str:
    drawn = ", ".join(f"{name}={value}" for name, value in trial.params.items())
    if trial.state.name == "COMPLETE":
        return f"done, dev {spec.objective} {trial.value:.4f} ({drawn})"
    return f"pruned ({drawn})" if trial.state.name == "PRUNED" else f"failed: {trial.user_attrs.get('error')} ({drawn})"
