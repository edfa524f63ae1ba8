"""`report --html`: the table, its plots and its settings on one self-contained page."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader

from hdsa.files import require_page_or_nothing, write_page
from hdsa.studies.plots import plots
from hdsa.studies.report import Report
from hdsa.studies.runs import varying
from hdsa.studies.table import LEGEND


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "-"
    return "-" if value is None else str(value)


def _settings(table: Report) -> dict[str, Any]:
    """Those in which the table's cells differ, as a table, and the rest where they are set."""
    firsts = [seeds[0] for seeds in table.picked.values()]
    differing = varying(firsts)
    own = [["row", "column", "seeds", *(name.replace("_", "-") for name in differing)]]
    for place, seeds in sorted(table.picked.items()):
        values = sorted(run.settings["seed"] for run in seeds), *map(seeds[0].settings.get, differing)
        own.append([*place, *map(_shown, values)])
    shared = {name: _shown(run.settings[name]) for run in firsts for name in run.compared if name not in differing}
    return {
        "own": own,
        "shared": {name.replace("_", "-"): shared[name] for name in sorted(shared) if shared[name] != "-"},
    }


def write_report(table: Report, out: str | Path) -> None:
    require_page_or_nothing(Path(out))  # before the plots, which take seconds
    template = Environment(loader=PackageLoader("hdsa.studies", "."), autoescape=True).get_template("report.html")
    parts = dict(zip(("header", "body", "footer"), table.parts(), strict=True))
    write_page(out, template.render(**parts, notes=[LEGEND, *table.notes], plots=plots(table), **_settings(table)))
