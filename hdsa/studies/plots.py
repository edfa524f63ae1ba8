"""The plots of a report's page."""

import base64
import io
from collections import defaultdict
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from hdsa.runs.folder import load_arrays
from hdsa.scoring.metrics import METRICS
from hdsa.studies.report import Report
from hdsa.studies.runs import Run, grouped, varying

FEWEST_VECTORS = 10


def proxy_a_distance(source: np.ndarray, target: np.ndarray) -> float:
    """`2 (1 - 2 error)` of a linear classifier of the domains (Ben-David et al., 2007): 0 if alike, 2 if apart."""
    size = min(len(source), len(target))
    vectors, domains = np.concatenate([source[:size], target[:size]]), np.repeat([0, 1], size)
    error = 1 - cross_val_score(LogisticRegression(max_iter=500), vectors, domains, cv=3).mean()
    return max(2 * (1 - 2 * error), 0)


def _axes(title: str, **labels: str) -> Any:
    axes = Figure(figsize=(4.2, 3.3), layout="constrained").subplots()
    axes.set_title(title, fontsize=9)
    axes.set(**labels)
    return axes


def _curves(table: Report, column: str, group: str, name: str, x: str) -> Any:
    """Of `group.name` in metrics.jsonl. None if no run logged it."""
    axes = _axes(column, xlabel=x, ylabel=f"{group} {name}" + " (source)" * (group == "dev" and "→" in column))
    for colour, row in enumerate(table.rows):
        for place, run in enumerate(table.picked.get((row, column), ())):
            lines = [line for line in run.folder.read_metrics() if name in line.get(group, ())]
            points = [line[x] for line in lines], [line[group][name] for line in lines]
            axes.plot(*points, ".-", color=f"C{colour}", lw=1, ms=3, alpha=0.8, label=None if place else row)
    if not any(len(line.get_xdata()) for line in axes.lines):
        return None
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    axes.legend(fontsize=8)
    return axes


def _confusion(title: str, runs: list[Run]) -> Any:
    scores = [run.scores for run in runs]
    classes = scores[0]["classes"]
    counts = np.sum([each["confusion"] for each in scores if each["classes"] == classes], 0)
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes = _axes(title, xlabel="predicted", ylabel="true")
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    for (true, guess), share in np.ndenumerate(shares if len(classes) <= 12 else []):
        axes.text(
            guess, true, f"{100 * share:.0f}", ha="center", va="center", size=8, color="w" if share > 0.5 else "k"
        )
    return axes


def _swept(table: Report) -> list[str]:
    """Leaves out the settings that only follow from the corpus, the encoder or the method."""
    alike = grouped(table.runs, lambda run: (table.runs[run], run.settings["encoder"], run.settings["method"]))
    swept = {"encoder", "method", *(name for runs in alike.values() for name in varying(runs))}
    return [name for name in varying(list(table.runs)) if name in swept]


def _effect(table: Report, name: str) -> Any:
    axes = _axes(name, ylabel=f"dev {METRICS[table.metric].title}")
    numeric = all(type(run.settings.get(name)) in (int, float) for run in table.runs)
    for colour, column in enumerate(table.columns):
        scores = defaultdict(list)
        for run, its_column in table.runs.items():
            if its_column == column:
                scores[run.settings[name] if numeric else str(run.settings.get(name))].append(
                    run.result["dev"][table.metric]
                )
        values = sorted(scores)
        axes.plot(
            values, [np.mean(scores[value]) for value in values], "_", ms=18, mew=2, color=f"C{colour}", label=column
        )
        for value in values:
            axes.plot([value] * len(scores[value]), scores[value], ".", color=f"C{colour}", alpha=0.5)
    if numeric and 0 < 20 * min(values := [run.settings[name] for run in table.runs]) <= max(values):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    axes.margins(x=0.15)
    axes.legend(fontsize=7)
    return axes


def _domains(title: str, run: Run) -> Any:
    vectors = {name: each.astype(float) for name, each in load_arrays(run.folder.scores("vectors")).items()}
    if min(map(len, vectors.values())) < FEWEST_VECTORS:
        return None
    axes = _axes(f"{title}\nproxy A-distance {proxy_a_distance(**vectors):.2f}", xlabel="PC 1", ylabel="PC 2")
    projection = PCA(2, random_state=0).fit(np.concatenate(list(vectors.values())))
    for name, each in vectors.items():
        axes.scatter(*projection.transform(each).T, s=5, alpha=0.4, linewidths=0, label=name)
    axes.locator_params(nbins=5)
    axes.legend(fontsize=8, markerscale=3)
    return axes


def _encoded(axes: Any) -> dict[str, str]:
    picture = io.BytesIO()
    axes.figure.savefig(picture, format="png", dpi=150)
    return {"title": axes.get_title(), "png": base64.b64encode(picture.getvalue()).decode()}


def plots(table: Report) -> dict[str, list[dict[str, str]]]:
    """Pictures, by the title of their section."""
    cells = {f"{row}\n{column}": runs for (row, column), runs in sorted(table.picked.items())}
    sections = {
        "Dev accuracy, a line for each seed": (
            _curves(table, column, "dev", "accuracy", "epoch") for column in table.columns
        ),
        "Dev loss, a line for each seed": (
            _curves(table, column, "dev", "log_loss", "epoch") for column in table.columns
        ),
        "Training loss, a line for each seed": (
            _curves(table, column, "train", "loss", "step") for column in table.columns
        ),
        "Confusion on test, in % of each true rating": (_confusion(*cell) for cell in cells.items()),
        "Each swept setting's effect on dev: runs and their mean": (_effect(table, name) for name in _swept(table)),
        "Source and target features, of the first seed": (
            _domains(title, runs[0]) for title, runs in cells.items() if runs[0].folder.scores("vectors").exists()
        ),
    }
    with matplotlib.rc_context({"text.parse_math": False}):
        return {title: [_encoded(axes) for axes in section if axes] for title, section in sections.items()}
