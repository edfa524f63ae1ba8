"""Prints docs/settings.md."""

from itertools import groupby

from hdsa.cli.options import value_name
from hdsa.config import Settings, option

INTRODUCTION = """# Settings

Each is an option of `train` and `prepare`, a key of a `--config` or sweep file, and a keyword of `hdsa.train`.
Names take `-` or `_`; in Python, `lambda` is `lambda_`. `--unlabeled-dataset` is another name for `--target`.
This page is generated from `hdsa/config.py`."""


def settings_page() -> str:
    lines = [INTRODUCTION]
    for section, names in groupby(Settings.declared(), Settings.section):
        lines += ["", f"## {section}", "", "| Setting | Default | |", "|---|---|---|"]
        for name in names:
            field = Settings.declared()[name]
            value = "" if field.annotation is bool else " " + value_name(Settings, name).replace("|", r"\|")
            default = "" if field.default in (None, ()) else field.default
            lines.append(f"| `{option(name)}{value}` | {default} | {field.description} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(settings_page())
