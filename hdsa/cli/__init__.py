"""Thin click commands over the Python API. TensorFlow is imported only once a command's arguments are sound."""

import errno
import io
import logging
import os
import signal
import sys
from typing import Any

import click

from hdsa.cli import inference, studies, training
from hdsa.errors import HdsaError


class Program(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        trains = not args or (args[0].startswith("-") and args[0] not in ("-h", "--help", "--version"))
        return super().parse_args(ctx, ["train", *args] if trains else args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HdsaError as error:
            raise click.ClickException(str(error)) from None
        except KeyboardInterrupt:
            click.echo("Stopped. --resume goes on with a run, and a sweep goes on when it is run again.", err=True)
            sys.exit(130)
        except OSError as error:
            if error.errno == errno.EPIPE:
                raise
            remedy = "Free some space, then run again, with --resume." if error.errno == errno.ENOSPC else ""
            place = f"{error.filename}: " if error.filename else ""
            raise click.ClickException(f"{place}{error.strerror or error}. {remedy}".strip()) from None


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120})
@click.version_option(package_name="hdsa")
def main() -> None:
    """Hierarchical document sentiment. With no command it trains: see `train --help` for the settings."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    log = logging.getLogger("hdsa")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    if os.name == "posix":
        signal.signal(signal.SIGTERM, signal.default_int_handler)


for module in (training, inference, studies):
    for command in module.COMMANDS:
        main.add_command(command)
