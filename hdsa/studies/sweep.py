"""`sweep`: check a sweep file, then train whatever of it is missing."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np
from joblib import cpu_count

from hdsa.config import DataSettings, Settings
from hdsa.data.corpus.ratings import Comparison
from hdsa.data.corpus.sources import Sources
from hdsa.data.corpus.splits import needs_download
from hdsa.devices import GPU_REMEDY, gpu_ids
from hdsa.errors import HdsaError, bad_file
from hdsa.files import checksum, read_json, write_json
from hdsa.runs.folder import RunFolder
from hdsa.runs.provenance import differences, differences_in, provenance
from hdsa.runs.weights import Weights
from hdsa.scoring.metrics import applicable
from hdsa.studies.spec import Spec
from hdsa.studies.team import Grid, Team, run_state
from hdsa.training.plan import RUNS, Plan, setting_changes

FORMAT = 1


class Checked(NamedTuple):
    given: Collection[str]  # the settings that the file gives
    settings: Settings
    provenance: dict[str, Any]


def _check_objective(objective: str, comparison: Comparison) -> None:
    if objective not in (metrics := applicable(np.arange(len(comparison.classes)), comparison)):
        raise HdsaError(f"these labels have no {objective}. Make the objective one of {', '.join(metrics)}.")


def _validate(file: Path, spec: Spec, download: bool) -> dict[str, Checked]:
    """Checks every run's settings, then its data."""
    name, plans, checked = "", [], {}
    opened: dict[str, Sources] = {}
    try:
        for drawn in spec.extremes():
            for name, settings in spec.runs(drawn).items():
                plans.append((name, list(settings), Plan.of(settings)))
        for name, given, plan in plans:
            if plan.settings.checkpoint:
                Weights.open(plan.settings.checkpoint)
            if not download and any(needs_download(corpus, plan.settings.data_dir) for corpus in plan.corpora):
                continue
            key = checksum(plan.settings.model_dump(include=set(DataSettings.model_fields)))
            sources = opened[key] = opened.get(key) or Sources.open(plan.settings)
            plan.registry.check_data(plan.settings, sources.has)
            _check_objective(spec.objective, sources.sources[0].comparison)
            checked[name] = Checked(given, plan.settings, provenance(plan.registry, sources))
    except HdsaError as error:
        raise bad_file(file, None, f"in the run {name}: {error}") from None
    return checked


def _refuse_mixing(folder: Path, spec: Spec, checked: dict[str, Checked], allow_mixed: bool) -> None:
    for manifest_file in sorted(folder.glob("*/run.json")):
        run = RunFolder(manifest_file.parent)
        manifest, name = run.read_manifest(), run.path.name
        name = name.partition(",")[2] if spec.search else name  # without "trial=N"
        if name in checked and not spec.search:
            # What the file leaves open may differ: defaults move between releases, and some come from the data.
            given, settings, _ = checked[name]
            stored = {setting: value for setting, value in manifest["settings"].items() if setting in given}
            changes, raised = setting_changes(settings.model_dump(mode="json") | stored, settings)
            if changes or raised:
                named = "; ".join(changes) or "a limit was raised"
                raise HdsaError(f"{run.path} has other settings than the file now gives: {named}. Name a new --out.")
        if checked and not allow_mixed:
            now = (checked.get(name) or next(iter(checked.values()))).provenance
            parts = ["code", "plugins", *(["data"] if name in checked else [])]
            if changes := differences_in(parts, manifest["provenance"], now):
                raise HdsaError(
                    f"{run.path} was made by other code or data: {'; '.join(changes)}. "
                    "Name a new --out, or add --allow-mixed."
                )


def _check_devices(devices: Sequence[str]) -> None:
    there = gpu_ids()
    if missing := [device for device in devices if device not in there]:
        remedy = f"Choose among {', '.join(there)}." if there else f"TensorFlow sees none. {GPU_REMEDY}"
        raise HdsaError(f"--devices names {missing[0]!r}, but there is no such GPU. {remedy}")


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


def sweep(
    file: str | Path,
    out: str | Path | None = None,
    workers: int = 1,
    devices: Sequence[str] = (),
    storage: str | None = None,
    heartbeat: float = 1,
    allow_mixed: bool = False,
    dry_run: bool = False,
    **base: Any,
) -> dict[str, str]:
    """Returns each run's state by name. `base` overrides the file's [base] table.

    Runs train in other processes, so a script must call this under `if __name__ == "__main__":`.
    """
    spec = Spec.read(Path(file))
    spec.base |= base
    if devices := [str(device).strip() for device in devices]:
        _check_devices(devices)
    folder = Path(out or RUNS / Path(file).stem).absolute()
    _refuse_mixing(folder, spec, _validate(Path(file), spec, download=not dry_run), allow_mixed)
    if dry_run:
        names = [name for trial in range(spec.trials) for name in spec.runs({}, trial)] if spec.search else spec.runs()
        return {name: run_state(RunFolder(folder / name)) for name in names}

    folder.mkdir(parents=True, exist_ok=True)
    team = Team(spec, folder, {"threads": max(cpu_count() // workers, 1)}, heartbeat)
    shares = [",".join(devices[n % len(devices) :: workers]) if devices else None for n in range(workers)]
    with team.turn():
        study_name = _study_name(folder, spec)
    if not (spec.search or storage):
        return team.finish(Grid(team), shares)

    from hdsa.studies.search import Search
    from hdsa.studies.storage import open_study, storage_errors

    with storage_errors(storage):
        with team.turn():
            study = open_study(storage, folder, study_name, spec.objective)
        return team.finish(Search(team, study) if spec.search else Grid(team), shares)
