"""evaluate, predict, explain, export and serve."""

import io
import json
import os
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

import hdsa
from hdsa.bars import Bar
from hdsa.cli.evaluation import evaluation_text
from hdsa.cli.options import Command, reading_options, setting_options, typed
from hdsa.config import Reading, Settings
from hdsa.errors import HdsaError
from hdsa.inference.output import write_csv, write_json_lines

if TYPE_CHECKING:
    from hdsa.inference.model import Model

run_argument = click.argument("run")
file_argument = click.argument("file", type=click.Path(exists=True, allow_dash=True))
plugin_option = click.option(
    "--plugin", multiple=True, metavar="FILE.py", help="A plugin that the model was built with."
)
precision_option = click.option(
    "--precision",
    type=click.Choice(["float32", "bfloat16"]),
    help="Of matrix products in bulk work. bfloat16 is faster where the CPU has it.  [default: float32]",
)
threads_option = click.option("--threads", type=click.IntRange(1), help="CPU threads.  [default: all]")


def _load(options: dict[str, Any], *runs: str) -> list[Model]:
    """Takes the options of `hdsa.load` out of `options`."""
    from hdsa.runs.folder import RunFolder

    # These fail without waiting for TensorFlow.
    for run in runs:
        RunFolder(run).read_manifest()
    Reading.parse({name: value for name, value in typed(options).items() if name in Reading.declared()})
    loading = typed({name: options.pop(name, None) for name in ("plugin", "precision", "threads")})
    return [hdsa.load(run, **loading) for run in runs]


def _output() -> TextIO:
    """For a command that only prints. It has nothing to save, so SIGTERM ends it at once."""
    if sys.stdout is None:
        raise HdsaError("Standard output is closed, so the results would be lost. Send it to a file or a pipe.")
    if os.name == "posix":
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
    return sys.stdout


def _row_output(file: str) -> TextIO:
    """Whoever feeds a pipe may be waiting for each answer."""
    from hdsa.data.readers.lines import is_live

    if isinstance(output := _output(), io.TextIOWrapper) and is_live(Path(file)):
        output.reconfigure(line_buffering=True)
    return output


@click.command(cls=Command, params=[*setting_options(Settings, ["data_dir", "cache_dir"]), *reading_options()])
@run_argument
@click.argument("rest", nargs=-1, metavar="[OTHER_RUN] FILE_OR_CORPUS")
@click.option("--split", type=click.Choice(["train", "dev", "test"]), help="[default: test, or all of a file]")
@click.option("--scale", metavar="N|LOW-HIGH", help="These reviews' rating scale, such as 5 or 0-4, if it is unclear.")
@click.option("--label-map", metavar="GROUPS", help="Groups these reviews' labels into the model's classes: 1-2,4-5.")
@click.option("--errors", type=click.IntRange(1), metavar="N", help="Show the N worst mistakes.")
@click.option("--against", metavar="OTHER_RUN", help="Also give the difference from this run, with a 95% interval.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@precision_option
@threads_option
@plugin_option
def evaluate(run: str, rest: tuple[str, ...], against: str | None, as_json: bool, **options: Any) -> None:
    """Score a run on labelled reviews, or compare two runs on them."""
    runs = [run, *rest[:-1], *filter(None, [against])]
    if not rest or len(runs) > 2:
        raise click.UsageError("Give one run or two, and then one file or corpus.")
    output = _output()
    model, *others = _load(options, *runs)
    scores = model.evaluate(rest[-1], against=others[0] if others else None, **typed(options))
    click.echo(json.dumps(scores) if as_json else evaluation_text(scores, runs, rest[-1]), output)


@click.command(cls=Command, params=reading_options())
@run_argument
@file_argument
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl", show_default=True)
@click.option("--id-column", help="A column to carry through, as `id`.")
@click.option("--keep-columns", is_flag=True, help="Print the table's own columns too.")
@click.option("--counts", is_flag=True, help="Add each review's tokens, and how many were unknown or cut.")
@click.option("--vectors", is_flag=True, help="Add each review's vector.")
@precision_option
@threads_option
@plugin_option
def predict(run: str, form: str, **options: Any) -> None:
    """Print one row for each review of FILE, in order. - is standard input."""
    output = _row_output(options["file"])
    (model,) = _load(options, run)
    rows = model.predict_file(flat=form == "csv", **typed(options))
    write = write_csv if form == "csv" else write_json_lines
    write(Bar(rows, unit=" reviews", leave=False, disable=output.isatty() or None), output)


@click.command(cls=Command, params=reading_options())
@run_argument
@file_argument
@click.option("--out", metavar="PAGE.html", type=click.Path(dir_okay=False, path_type=Path), help="The page to write.")
@click.option("--json", "as_json", is_flag=True, help="Print the weights as JSON Lines.")
@plugin_option
def explain(run: str, file: str, out: Path | None, as_json: bool, **options: Any) -> None:
    """Show which sentences and words decided each rating."""
    if not (out or as_json) or (out and out.suffix.lower() not in (".html", ".htm")):
        raise click.UsageError("Give --out PAGE.html, --json, or both.")
    output = _row_output(file) if as_json else None
    (model,) = _load(options, run)
    explained = model.explain_file(file, out, **typed(options))
    if output:
        write_json_lines(explained, output)
    else:
        click.echo(out)


@click.command(cls=Command)
@run_argument
@click.argument("out", metavar="DIR")
@plugin_option
def export(run: str, out: str, **options: Any) -> None:
    """Write a SavedModel that takes raw text."""
    _load(options, run)[0].export(out)
    click.echo(out)


@click.command(cls=Command)
@run_argument
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on. No client is checked.")
@threads_option
@plugin_option
def serve(run: str, host: str, port: int, **options: Any) -> None:
    """Answer POST /predict over HTTP."""
    try:
        from hdsa.inference import server
    except ModuleNotFoundError as error:
        raise HdsaError(f'serve needs {error.name}. In the clone, run: pip install ".[serve]"') from None
    with server.listen(host, port) as listener:
        try:
            server.serve(_load(options, run)[0], listener)
        except KeyboardInterrupt:  # how a server is meant to end
            click.echo("Stopped.", err=True)


COMMANDS = [evaluate, predict, explain, export, serve]
