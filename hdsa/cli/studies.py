"""sweep and report."""

import sys
from pathlib import Path
from typing import Any

import click

import hdsa
from hdsa.cli.options import Command, typed
from hdsa.scoring.metrics import METRICS


@click.command(cls=Command)
@click.argument("file", type=click.Path(exists=True, dir_okay=False))
@click.option("--out", metavar="DIR", help="The folder for the runs.  [default: checkpoints/NAME_OF_FILE]")
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="Runs side by side.")
@click.option("--devices", metavar="0,1,...", help="GPUs to divide among the workers.")
@click.option(
    "--storage",
    metavar="URL",
    envvar="HDSA_STORAGE",
    show_envvar=True,
    help="A PostgreSQL URL, to share a search among machines.",
)
@click.option("--data-dir", help="Overrides the file's data-dir.")
@click.option("--cache-dir", help="Overrides the file's cache-dir.")
@click.option("--plugin", multiple=True, metavar="FILE.py", help="Overrides the file's plugins.")
@click.option(
    "--heartbeat", type=click.IntRange(1), default=1, show_default=True, help="Seconds between looks at other workers."
)
@click.option("--allow-mixed", is_flag=True, help="Go on although earlier runs were made by other code or data.")
@click.option("--dry-run", is_flag=True, help="Check the file and list the runs.")
def sweep(devices: str | None, **options: Any) -> None:
    """Train every run that FILE describes, or those that are still missing."""
    states = hdsa.sweep(devices=devices.split(",") if devices else (), **typed(options))
    for run, state in states.items():
        click.echo(f"{run}: {state}")
    if any(state.startswith("failed") for state in states.values()):
        sys.exit(1)


@click.command(cls=Command)
@click.argument("folder", metavar="DIR", type=click.Path(exists=True, file_okay=False))
@click.option(
    "--format",
    "form",
    type=click.Choice(["terminal", "markdown", "latex", "csv"]),
    default="terminal",
    show_default=True,
)
@click.option(
    "--metric",
    type=click.Choice(list(METRICS)),
    default="accuracy",
    show_default=True,
)
@click.option("--baseline", metavar="ROW", help="Give each other row's difference from this one, with a 95% interval.")
@click.option("--by", multiple=True, metavar="SETTING", help="Give each value of this setting its own row.")
@click.option(
    "--html",
    metavar="PAGE.html",
    is_flag=False,
    flag_value="",
    help="Also write a page with plots.  [default: DIR/report.html]",
)
def report(form: str, html: str | None, **options: Any) -> None:
    """Print a table of the runs under DIR. Settings are picked on dev, and test is shown."""
    table = hdsa.report(**typed(options))
    click.echo(table.text(form))
    if form == "csv":
        click.echo("\n".join(table.notes), err=True)
    if html is not None:
        from hdsa.studies.page import write_report

        page = Path(html or Path(options["folder"]) / "report.html")
        write_report(table, page)
        click.echo(f"Wrote {page}", err=True)


COMMANDS = [sweep, report]
