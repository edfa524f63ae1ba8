"""evaluate, predict, explain and export."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from tqdm import tqdm

import hdsa
from hdsa.cli.options import Command, reading_options, setting_options, typed
from hdsa.cli.printing import scores_table
from hdsa.config import Reading, Settings
from hdsa.inference.output import write_csv, write_json_lines

if TYPE_CHECKING:
    from hdsa.inference.model import Model

run_argument = click.argument("run")
file_argument = click.argument("file", type=click.Path(exists=True, dir_okay=False, allow_dash=True))
plugin_option = click.option(
    "--plugin", multiple=True, metavar="FILE.py", help="A plugin that the model was built with."
)


def _load(run: str, plugin: tuple[str, ...], options: dict[str, Any]) -> "Model":
    from hdsa.runs.folder import RunFolder

    # These fail without waiting for TensorFlow.
    RunFolder(run).read_manifest()
    Reading.parse({name: value for name, value in typed(options).items() if name in Reading.declared()})
    return hdsa.load(run, plugin)


@click.command(cls=Command, params=[*setting_options(Settings, ["data_dir", "cache_dir"]), *reading_options()])
@run_argument
@click.argument("data", metavar="FILE_OR_CORPUS")
@click.option("--split", type=click.Choice(["train", "dev", "test"]), help="[default: test, or all of a file]")
@click.option("--scale", type=click.IntRange(2), help="The highest rating of these reviews' scale, if it is unclear.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@plugin_option
def evaluate(run: str, plugin: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Score a run on labelled reviews."""
    scores = _load(run, plugin, options).evaluate(**typed(options))
    name = Path(options["data"]).name + (" (synthetic)" if scores["synthetic"] else "")
    dropped = f"\n\n--label-map left out {scores['dropped']:,} reviews." if scores["dropped"] else ""
    click.echo(json.dumps(scores) if as_json else scores_table({name: scores}, name) + dropped)


@click.command(cls=Command, params=reading_options())
@run_argument
@file_argument
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@click.option("--id-column", help="A column to carry through, as `id`.")
@click.option("--vectors", is_flag=True, help="Add each review's vector.")
@plugin_option
def predict(run: str, plugin: tuple[str, ...], form: str, **options: Any) -> None:
    """Print one row for each review of FILE, in order. - is standard input."""
    model = _load(run, plugin, options)
    rows = tqdm(model.predict_file(**typed(options)), unit=" reviews", leave=False, disable=sys.stdout.isatty() or None)
    if form == "csv":
        write_csv(rows, sys.stdout, model.classes)
    else:
        write_json_lines(rows, sys.stdout)


@click.command(cls=Command, params=reading_options())
@run_argument
@file_argument
@click.option("--out", metavar="PAGE.html", type=click.Path(dir_okay=False, path_type=Path), help="The page to write.")
@click.option("--json", "as_json", is_flag=True, help="Print the weights as JSON Lines.")
@plugin_option
def explain(run: str, file: str, plugin: tuple[str, ...], out: Path | None, as_json: bool, **options: Any) -> None:
    """Show which sentences and words decided each rating."""
    if not (out or as_json) or (out and out.suffix.lower() not in (".html", ".htm")):
        raise click.UsageError("Give --out PAGE.html, --json, or both.")
    explained = _load(run, plugin, options).explain_file(file, out, **typed(options))
    if as_json:
        write_json_lines(explained, sys.stdout)
    else:
        click.echo(out)


@click.command(cls=Command)
@run_argument
@click.argument("out", metavar="DIR")
@plugin_option
def export(run: str, out: str, plugin: tuple[str, ...]) -> None:
    """Write a SavedModel that takes raw text."""
    _load(run, plugin, {}).export(out)
    click.echo(out)


COMMANDS = [evaluate, predict, explain, export]
