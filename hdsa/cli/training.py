"""train, prepare, import and inspect."""

import json
from typing import Any

import click
from tabulate import tabulate

import hdsa
from hdsa.cli.options import Command, ReadingCommand, SettingsCommand, typed
from hdsa.cli.printing import result_text, statistics_text

config_option = click.option("--config", metavar="FILE", help="A TOML file of settings. Options win over it.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.command(cls=SettingsCommand)
@click.option("--out", metavar="RUN", help="The run folder.  [default: a new one under checkpoints/]")
@click.option("--resume", is_flag=True, help="Go on with a stopped run, or start it if there is none.")
@config_option
@json_option
def train(as_json: bool, **options: Any) -> None:
    """Prepare what is missing, train, and score."""
    result = hdsa.train(**typed(options))
    click.echo(json.dumps(result) if as_json else result_text(result))


@click.command(cls=SettingsCommand)
@config_option
@json_option
def prepare(as_json: bool, **options: Any) -> None:
    """Build the vocabulary, vectors and TFRecords, and print their statistics."""
    prepared = hdsa.prepare(**typed(options))
    click.echo(json.dumps(prepared) if as_json else statistics_text(prepared))


def _shares(text: str) -> list[float]:
    return [float(share) for share in text.split(",")]


@click.command("import", cls=ReadingCommand)
@click.argument("file")
@click.option("--out", metavar="DIR", required=True, help="A new folder for the corpus.")
@click.option(
    "--split", type=_shares, default="0.8,0.1,0.1", metavar="TRAIN,DEV,TEST", show_default=True, help="Shares."
)
@click.option("--seed", default=0, show_default=True, help="Seeds the split.")
def import_(**options: Any) -> None:
    """Turn any review file into train.ss, dev.ss and test.ss."""
    counts = hdsa.import_reviews(**typed(options))
    click.echo(f"{options['out']}: " + ", ".join(f"{count:,} {split}" for split, count in counts.items()))


@click.command(cls=Command)
@click.argument("path")
def inspect(path: str) -> None:
    """List the variables of a run, or of any TensorFlow checkpoint."""
    from hdsa.runs.weights import Weights

    rows = [[name, list(array.shape), array.dtype.name] for name, array in Weights.open(path).arrays.items()]
    click.echo(tabulate(rows, ["name", "shape", "type"]))


COMMANDS = [train, prepare, import_, inspect]
