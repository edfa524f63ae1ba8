"""What `evaluate` prints for people."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from hdsa.cli.printing import scores_table

SHOWN_CHARACTERS = 400


def _printable(text: str) -> str:
    """A review must not steer the terminal."""
    return " ".join("".join(character if character.isprintable() else " " for character in text).split())


def _mistakes(errors: Sequence[Mapping[str, Any]]) -> str:
    def entry(error: Mapping[str, Any]) -> str:
        text = _printable(error["text"])
        text = text if len(text) <= SHOWN_CHARACTERS else f"{text[:SHOWN_CHARACTERS]} ..."
        verdict = f"labelled {error['label']}, predicted {error['rating']} with probability {error['confidence']:.2f}"
        body = textwrap.fill(text or "(no text)", 120, initial_indent="    ", subsequent_indent="    ")
        return f"Review {error['review']:,}: {_printable(verdict)}\n{body}"

    return "\n".join(["The worst mistakes", *map(entry, errors)]) if errors else "No review was rated wrongly."


def _differences(differences: Mapping[str, Mapping[str, float]], runs: Sequence[str]) -> str:
    from hdsa.scoring.metrics import METRICS

    def row(name: str, difference: float, low: float, high: float) -> list[str]:
        better = runs[(difference > 0) == METRICS[name].lower_is_better] if low > 0 or high < 0 else "unclear"
        return [METRICS[name].title, f"{difference:+.4f}", f"{low:+.4f} to {high:+.4f}", better]

    rows = [row(name, **each) for name, each in differences.items()]
    table = tabulate(rows, ["", "difference", "95% interval", "better"], disable_numparse=True)
    return f"{runs[0]} minus {runs[1]}, on the same reviews\n{table}"


def evaluation_text(scores: Mapping[str, Any], runs: Sequence[str], data: str) -> str:
    name = Path(data).name + (" (synthetic)" if scores["synthetic"] else "")
    if "against" in scores:
        first, second = runs if runs[0] != runs[1] else (runs[0], f"{runs[1]} again")
        table = scores_table({first: scores, second: scores["against"]}, first)
        parts = [f"On {name}", table, _differences(scores["difference"], runs)]
    else:
        parts = [scores_table({name: scores}, name)]
    if scores["dropped"]:
        parts.append(f"--label-map left out {scores['dropped']:,} reviews.")
    if scores["unrated"]:
        parts.append(f"{scores['unrated']:,} reviews have no rating, and were not scored.")
    return "\n\n".join([*parts, *([_mistakes(scores["errors"])] if "errors" in scores else [])])
