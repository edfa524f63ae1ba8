"""`report`: from run folders to a table. Settings are picked on dev, and then test is shown."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings, canonical
from hdsa.errors import HdsaError, suggestion
from hdsa.files import read_json
from hdsa.runs.folder import RunFolder, load_arrays
from hdsa.runs.provenance import differences
from hdsa.scoring.metrics import METRICS, Answers
from hdsa.studies.sweep import LOWER_IS_BETTER
from hdsa.studies.table import Cell, Table

RESAMPLES = 1000
NOT_COMPARED = ("seed", "dataset", "target", *Settings.having("incidental"))
# These change the task, so picking among their values on dev would compare unlike things.
ALWAYS_APART = Settings.having("task")


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    settings: dict[str, Any]
    result: dict[str, Any]

    @property
    def column(self) -> str:
        corpora = filter(None, (self.result["data"][side] for side in ("source", "target")))
        return " → ".join(corpus["name"] + " (synthetic)" * corpus["synthetic"] for corpus in corpora)

    @property
    def shown(self) -> str:
        return "target_test" if self.settings["target"] else "test"

    @property
    def picked_on(self) -> str:
        return "target_dev" if self.result["oracle"] else "dev"

    @cached_property
    def compared(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.settings.items() if name not in NOT_COMPARED}


def varying(runs: Sequence[Run]) -> list[str]:
    names = dict.fromkeys(name for run in runs for name in run.compared)
    return [name for name in names if len({run.compared.get(name) for run in runs}) > 1]


@dataclass
class Report(Table):
    runs: list[Run] = field(default_factory=list)
    picked: dict[tuple[str, str], list[Run]] = field(default_factory=dict)  # by row and column


def _row_names(runs: list[Run], by: Sequence[str]) -> dict[Run, str]:
    differing = varying(runs)
    parts = [name for name in ("encoder", "method") if name in differing] or ["encoder", "method"]
    apart = dict.fromkeys([*by, *(name for name in ALWAYS_APART if name in differing)])
    return {
        run: " ".join(
            [*(run.settings[part] for part in parts), *(f"{name}={run.settings.get(name)}" for name in apart)]
            + ["(oracle)"] * run.result["oracle"]
        )
        for run in runs
    }


def _pick(runs: list[Run], metric: str) -> list[Run]:
    """The seeds of the settings that are best on dev."""
    groups = defaultdict(list)
    for run in runs:
        groups[tuple(run.compared.items())].append(run)
    sign = -1 if metric in LOWER_IS_BETTER else 1
    return max(groups.values(), key=lambda seeds: sign * np.mean([run.result[run.picked_on][metric] for run in seeds]))


def _resampled(runs: list[Run], metric: str) -> np.ndarray:
    """The mean over seeds on each resample of the test reviews. Equal test sets get equal resamples."""
    measure, scored = METRICS[metric].measure, [load_arrays(run.folder.scores(run.shown)) for run in runs]
    rng, size = np.random.default_rng(0), len(scored[0]["label"])
    resamples = (rng.integers(size, size=size) for _ in range(RESAMPLES))
    return np.array(
        [
            np.mean([measure(Answers.of(each["label"][rows], each["probabilities"][rows])) for each in scored])
            for rows in resamples
        ]
    )


def _same_reviews(runs: list[Run]) -> bool:
    def test_set(run: Run) -> Any:
        corpus = run.result["data"]["target" if run.settings["target"] else "source"]
        return corpus["checksums"]["test"], load_arrays(run.folder.scores(run.shown))["label"].tobytes()

    return len(set(map(test_set, runs))) == 1


def _compare(table: Report, baseline: str) -> None:
    if baseline not in table.rows:
        raise HdsaError(f"--baseline names a row, and the rows are: {', '.join(table.rows)}.")
    draws = {place: _resampled(runs, table.metric) for place, runs in table.picked.items()}
    for row in table.rows:
        gaps = {}
        for column in table.columns if row != baseline else ():
            if (row, column) in draws and (baseline, column) in draws:
                if _same_reviews(table.picked[row, column] + table.picked[baseline, column]):
                    gaps[column] = draws[row, column] - draws[baseline, column]
                else:
                    table.notes.append(f"{row} and {baseline} were scored on different reviews of {column}.")
        if len(gaps) == len(table.columns) > 1:
            gaps[table.MEAN] = np.mean(list(gaps.values()), 0)
        for column, gap in gaps.items():
            cell = table.cells[row, column]
            cell.difference = (
                cell.mean - table.cells[baseline, column].mean,
                *np.percentile(gap, [2.5, 97.5]).tolist(),
            )
    table.notes.append(f"In brackets: the difference from {baseline}, with a 95% paired bootstrap over test reviews.")


def _origins(runs: list[Run]) -> list[str]:
    """Names each way in which code, plugins, or the data and vectors behind one column differ among the runs."""
    first_of_column: dict[str, Run] = {}
    notes: dict[str, str] = {}
    for run in runs:
        first = first_of_column.setdefault(run.column, run)
        comparisons = [(runs[0], "code"), (runs[0], "plugins"), (first, "data")]
        if first.result["vectors"]["recipe"] == run.result["vectors"]["recipe"]:
            comparisons.append((first, "vectors"))
        for other, part in comparisons:
            for change in differences(other.result[part], run.result[part], part):
                notes.setdefault(
                    change, f"MIXED: {other.folder.path.name} and {run.folder.path.name} differ in {change}."
                )
    return list(notes.values())


def report(folder: str | Path, metric: str = "accuracy", baseline: str | None = None, by: Sequence[str] = ()) -> Report:
    """A row for each method and a column for each corpus or pair. `by` gives more settings rows of their own."""
    folders = [RunFolder(file.parent) for file in sorted(Path(folder).rglob("run.json"))]
    runs = [
        Run(each, each.read_manifest()["settings"], read_json(each.result)) for each in folders if each.result.exists()
    ]
    scored = [run for run in runs if all(metric in (run.result[split] or ()) for split in (run.shown, run.picked_on))]
    if not scored:
        raise HdsaError(f"There is no finished run with a test {metric} under {folder}. Name the --out of a sweep.")
    by = list(canonical(dict.fromkeys([by] if isinstance(by, str) else by)))
    if stranger := next((name for name in by if name not in scored[0].settings), None):
        raise HdsaError(f"--by {stranger} is not a setting.{suggestion(stranger, scored[0].settings)}")
    candidates = defaultdict(list)
    for run, row in _row_names(scored, by).items():
        candidates[row, run.column].append(run)
    table = Report(metric, runs=scored, notes=_origins(scored))
    for (row, column), group in candidates.items():
        seeds = table.picked[row, column] = _pick(group, metric)
        folded = seeds[0].result[seeds[0].shown]["folded"]
        table.cells[row, column] = Cell.of([run.result[run.shown][metric] for run in seeds], bool(folded))
        if choices := ", ".join(f"{name}={seeds[0].compared.get(name)}" for name in varying(group)):
            table.notes.append(f"{row} on {column}: picked {choices} on {seeds[0].picked_on}.")
        if folded and (note := f"† {column}: {folded}.") not in table.notes:
            table.notes.append(note)
        if len({run.settings["seed"] for run in seeds}) < len(seeds):
            table.notes.append(f"{row} on {column}: some runs share a seed, so their spread is understated.")
    table.add_means()
    if baseline:
        _compare(table, baseline)
    if any(run.result["oracle"] for run in scored):
        table.notes.append("(oracle): chosen with the target's dev labels.")
    for run in scored:
        if run.settings["method"] == "teacher" and not run.result["second_stage_steps"]:
            table.notes.append(f"NOT ADAPTED: the model of {run.folder.path.name} never trained on its target.")
    for left_out, why in (
        (len(folders) - len(runs), "unfinished or pruned"),
        (len(runs) - len(scored), f"no test {metric}"),
    ):
        table.notes += [f"Left out, {why}: {left_out}."] * bool(left_out)
    return table
