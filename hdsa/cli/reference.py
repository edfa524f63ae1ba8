"""Prints docs/settings.md."""

from itertools import groupby

from hdsa.cli.options import shown_default, value_name
from hdsa.config import option
from hdsa.registry import Registry

INTRODUCTION = """# Settings

Each is an option of `train` and `prepare`, a key of a `--config` or sweep file, and a keyword of `hdsa.train`.
Names take `-` or `_`; in Python, `lambda` is `lambda_`. `--unlabeled-dataset` is another name for `--target`.
This page is generated from the settings' declarations."""


def settings_page() -> str:
    lines, settings = [INTRODUCTION], Registry().settings
    for section, names in groupby(settings.declared(), settings.section):
        lines += ["", f"## {section}", "", "| Setting | Default | |", "|---|---|---|"]
        for name in names:
            field = settings.declared()[name]
            value = "" if field.annotation is bool else " " + value_name(settings, name).replace("|", r"\|")
            default = shown_default(field)
            lines.append(f"| `{option(name)}{value}` | {default} | {field.description} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(settings_page())
