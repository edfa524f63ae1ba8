"""Thin click commands over the Python API. TensorFlow is imported only once a command's arguments are sound."""

import errno
import io
import logging
import os
import signal
import sys

import click

from hdsa.cli import inference, studies, training
from hdsa.errors import HdsaError

WAYS_ON: dict[str | None, str] = {"train": " --resume goes on with the run.", "sweep": " Run it again to go on."}


class Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        trains = not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"))
        return super().parse_args(ctx, ["train", *args] if trains else args)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
            if sys.stdout:
                sys.stdout.flush()  # now, while a reader that has left or a full disk can be told apart
        except HdsaError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo(f"Stopped.{WAYS_ON.get(ctx.invoked_subcommand, '')}", err=True)
            sys.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            remedy = f"Free some space.{WAYS_ON.get(ctx.invoked_subcommand, '')}" if error.errno == errno.ENOSPC else ""
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}. {remedy}".strip()) from None


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="hdsa")
def main() -> None:
    """Hierarchical document sentiment. With no command it trains: see `train --help` for the settings."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    sys.stderr = sys.stderr or io.StringIO()  # it was closed
    log = logging.getLogger("hdsa")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if os.name == "posix":
        signal.signal(signal.SIGTERM, signal.default_int_handler)


for module in (training, inference, studies):
    for command in module.COMMANDS:
        main.add_command(command)
