"""A table of results, and its formats."""

import csv
import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, stdev

from tabulate import tabulate

from hdsa.files import inert

IN_PERCENT = ("accuracy", "macro_f1", "roc_auc", "pr_auc")
_LATEX = {
    "±": r"$\pm$",
    "→": r"$\rightarrow$",
    "†": r"$^\dagger$",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
}
_LATEX |= {"^": r"\textasciicircum{}", "<": "$<$", ">": "$>$", **{sign: f"\\{sign}" for sign in "&%$#_{}"}}


@dataclass
class Cell:
    mean: float
    deviation: float | None = None  # of the sample of seeds
    n: int | None = None
    folded: bool = False
    difference: tuple[float, ...] = ()  # from the baseline: the estimate, and its interval's ends

    @classmethod
    def of(cls, values: Sequence[float], folded: bool) -> "Cell":
        return cls(fmean(values), stdev(values) if len(values) > 1 else None, len(values), folded)

    def text(self, percent: bool) -> str:
        def number(value: float, sign: str = "") -> str:
            return f"{100 * value:{sign}.1f}" if percent else f"{value:{sign}.3f}"

        text = number(self.mean) + ("" if self.deviation is None else f" ± {number(self.deviation)}")
        text += (f" (n={self.n})" if self.n else "") + " †" * self.folded
        return text + (
            " [{}: {}, {}]".format(*(number(value, "+") for value in self.difference)) if self.difference else ""
        )


@dataclass
class Table:
    MEAN = "mean"

    metric: str
    cells: dict[tuple[str, str], Cell] = field(default_factory=dict)  # by row and column
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[str]:
        return sorted({row for row, _ in self.cells})

    @property
    def columns(self) -> list[str]:
        return sorted({column for _, column in self.cells} - {self.MEAN})

    def add_means(self) -> None:
        for row in self.rows:
            if len(self.columns) > 1 and all((row, column) in self.cells for column in self.columns):
                self.cells[row, self.MEAN] = Cell(fmean(self.cells[row, column].mean for column in self.columns))

    def grid(self) -> list[list[str]]:
        """The header, then the rows."""
        percent = self.metric in IN_PERCENT
        columns = self.columns + [self.MEAN] * any(column == self.MEAN for _, column in self.cells)
        texts = {place: cell.text(percent) for place, cell in self.cells.items()}
        body = [[row, *(texts.get((row, column), "-") for column in columns)] for row in self.rows]
        return [[f"test {self.metric}{' %' * percent}", *columns], *body]

    def text(self, form: str = "terminal") -> str:
        """`form` is terminal, markdown, latex or csv."""
        if form == "csv":
            return self._csv()
        escape, style, note_lead = {
            "terminal": (str, "simple", ""),
            "markdown": (lambda text: re.sub(r"[\\`*_|<>&]|\](?=\()", r"\\\g<0>", text), "github", "- "),
            "latex": (lambda text: text.translate(str.maketrans(_LATEX)), "latex_raw", "% "),
        }[form]
        header, *body = [[escape(" ".join(text.split())) for text in line] for line in self.grid()]
        notes = [note_lead + escape(" ".join(note.split())) for note in self.notes]
        return "\n".join([tabulate(body, header, style, disable_numparse=True), "", *notes]).strip()

    def _csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerow(["row", "column", "metric", "mean", "deviation", "n", "folded", "difference", "low", "high"])
        for (row, column), cell in sorted(self.cells.items()):
            spread = cell.mean, cell.deviation, cell.n, cell.folded, *(cell.difference or [None] * 3)
            writer.writerow([inert(row), inert(column), self.metric, *spread])
        return buffer.getvalue().strip()

    def __str__(self) -> str:
        return self.text()
