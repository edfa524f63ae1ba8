"""`report`: from run folders to a table. Settings are picked on dev, and then test is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, stdev

import numpy as np

from hdsa.config import canonical
from hdsa.errors import HdsaError, suggestion
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder
from hdsa.runs.provenance import differences
from hdsa.scoring.intervals import paired_errors
from hdsa.scoring.metrics import METRICS
from hdsa.scoring.sampling import around
from hdsa.studies.runs import Run, column_names, grouped, varying
from hdsa.studies.table import Cell, Table

# These change the task, so picking among their values on dev would compare unlike things.
ALWAYS_APART = Registry().settings.having("task")


@dataclass
class Report(Table):
    runs: dict[Run, str] = field(default_factory=dict)  # each one's column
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
    names, best = varying(runs), min if METRICS[metric].lower_is_better else max
    groups = grouped(runs, lambda run: tuple(map(run.compared.get, names))).values()
    return best(groups, key=lambda seeds: fmean(run.result[run.picked_on][metric] for run in seeds))


def _cell(seeds: list[Run], metric: str) -> Cell:
    values, scores = [run.scores[metric] for run in seeds], seeds[0].scores
    return Cell(
        mean=fmean(values),
        interval=np.mean([run.interval(metric) for run in seeds], 0).tolist(),
        commonest=scores["commonest"][metric],
        deviation=stdev(values) if len(values) > 1 else None,
        n=len(values),
        split=seeds[0].shown.replace("_", " "),
        reviews=scores["n"],
        folded=bool(scores["folded"]),
        beats_commonest=all(run.scores["beats_commonest"] for run in seeds),
        oracle=seeds[0].result["oracle"],
    )


def _cell_notes(row: str, column: str, candidates: list[Run], seeds: list[Run]) -> Iterator[str]:
    if choices := ", ".join(f"{name}={seeds[0].compared.get(name)}" for name in varying(candidates)):
        yield f"{row} on {column}: picked {choices} on {seeds[0].picked_on}."
    if folded := seeds[0].scores["folded"]:
        yield f"† {column}: {folded}."
    if poor := sum(not run.scores["beats_commonest"] for run in seeds):
        yield f"‡ {row} on {column}: no better than the commonest label, in {poor} of {len(seeds)} runs."
    if len({run.settings["seed"] for run in seeds}) < len(seeds):
        yield f"{row} on {column}: some runs share a seed, so their spread is understated."


def _paired_errors(metric: str, ours: list[Run], theirs: list[Run]) -> np.ndarray | None:
    """None unless every run was scored on the same reviews, with the same labels."""
    a, b = ([run.answers() for run in runs] for runs in (ours, theirs))
    same = len({run.test_seed for run in ours + theirs}) == 1
    same = same and all(np.array_equal(each.truth, a[0].truth) for each in a + b)
    return paired_errors(METRICS[metric], a, b) if same else None


def _compare(table: Report, baseline: str) -> None:
    if baseline not in table.rows:
        raise HdsaError(f"--baseline names a row, and the rows are: {', '.join(table.rows)}.")
    for row in table.rows:
        errors = {}
        for column in table.columns if row != baseline else ():
            if (ours := table.picked.get((row, column))) and (theirs := table.picked.get((baseline, column))):
                if (draws := _paired_errors(table.metric, ours, theirs)) is None:
                    table.notes.append(f"{row} and {baseline} were scored on different reviews of {column}.")
                else:
                    errors[column] = draws
        if len(errors) == len(table.columns) > 1:
            errors[table.MEAN] = np.mean(list(errors.values()), 0)
        for column, draws in errors.items():
            difference = table.cells[row, column].mean - table.cells[baseline, column].mean
            table.cells[row, column].difference = (difference, *around(difference, draws))
    table.notes.append(f"In [brackets]: the difference from {baseline}, and its 95% interval by a paired bootstrap.")


def _origins(runs: list[Run]) -> list[str]:
    """Names each way in which code, plugins, or the data and vectors behind the same paths differ among the runs."""
    notes: dict[str, str] = {}
    by_paths = grouped(runs, lambda run: (*(corpus.path for corpus in run.corpora), run.settings["target_labels"]))
    for first, *others in by_paths.values():
        for run in (first, *others):
            comparisons = [(runs[0], "code"), (runs[0], "plugins"), (first, "data")]
            if first.result["vectors"]["recipe"] == run.result["vectors"]["recipe"]:
                comparisons.append((first, "vectors"))
            for other, part in comparisons:
                names = f"{other.folder.path.name} and {run.folder.path.name}"
                for change in differences(other.result[part], run.result[part], part):
                    notes.setdefault(change, f"MIXED: {names} differ in {change}.")
    return list(notes.values())


def report(folder: str | Path, metric: str = "accuracy", baseline: str | None = None, by: Sequence[str] = ()) -> Report:
    """A row for each method and a column for each corpus or pair. `by` gives more settings rows of their own."""
    if metric not in METRICS:
        raise HdsaError(f"There is no metric {metric}. There are {', '.join(METRICS)}.")
    folders = [RunFolder(file.parent) for file in sorted(Path(folder).rglob("run.json"))]
    runs = [Run.read(each) for each in folders if each.result.exists()]
    scored = [run for run in runs if all(metric in (run.result[split] or ()) for split in (run.shown, run.picked_on))]
    if not scored:
        unfit = "Choose a --metric that suits the labels, and give any target a labelled test file."
        remedy = unfit if runs else "Name the --out of a sweep."
        raise HdsaError(f"There is no finished run with a test {metric} under {folder}. {remedy}")
    by = list(canonical(dict.fromkeys([by] if isinstance(by, str) else by)))
    known = {name for run in scored for name in run.settings}
    if stranger := next((name for name in by if name not in known), None):
        raise HdsaError(f"--by {stranger} is not a setting.{suggestion(stranger, known)}")
    rows, columns = _row_names(scored, by), column_names(scored)
    table = Report(metric, runs=columns, notes=_origins(scored))
    for place, candidates in grouped(scored, lambda run: (rows[run], columns[run])).items():
        seeds = table.picked[place] = _pick(candidates, metric)
        table.cells[place] = _cell(seeds, metric)
        table.notes += [note for note in _cell_notes(*place, candidates, seeds) if note not in table.notes]
    table.add_means()
    if baseline:
        _compare(table, baseline)
    if any(run.result["oracle"] for run in scored):
        table.notes.append("(oracle): chosen with the target's dev labels.")
    for run in scored:
        if run.result.get("not_adapted"):
            table.notes.append(f"NOT ADAPTED: the model of {run.folder.path.name} never trained on its target.")
    for left_out, why in (
        (len(folders) - len(runs), "unfinished or pruned"),
        (len(runs) - len(scored), f"no test {metric}"),
    ):
        table.notes += [f"Left out, {why}: {left_out}."] * bool(left_out)
    return table
