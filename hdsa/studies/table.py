"""A table of results, and its formats."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from tabulate import SEPARATING_LINE, tabulate

from hdsa.files import inert
from hdsa.scoring.metrics import METRICS

LEGEND = "Mean ± standard deviation over n seeds, then the 95% interval that the number of test reviews allows."
_LATEX = {"±": r"$\pm$", "→": r"$\rightarrow$", "†": r"$^\dagger$", "‡": r"$^\ddagger$", "\\": r"\textbackslash{}"}
_LATEX |= {"~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "*": "{*}"}
_LATEX |= {sign: f"${sign}$" for sign in "<>|"} | {sign: f"\\{sign}" for sign in "&%$#_{}"}


@dataclass
class Cell:
    mean: float
    interval: Sequence[float]  # the mean of the runs' own
    commonest: float  # the score of always answering the commonest label
    deviation: float | None = None  # of the sample of seeds
    n: int | None = None
    split: str = ""
    reviews: int | None = None
    folded: bool = False
    beats_commonest: bool = True  # in every run
    oracle: bool = False
    difference: tuple[float, ...] = ()  # from the baseline: the estimate, and its interval's ends


class Entry(NamedTuple):
    """What stands at one place of the table."""

    head: str
    spread: str = ""
    details: Sequence[str] = ()
    best: bool = False

    def __str__(self) -> str:
        return " ".join(" ".join([self.head, self.spread, *self.details]).split())


def _markdown(text: object) -> str:
    return re.sub(r"[\\`*_|<>&]|\](?=\()", r"\\\g<0>", str(text))


def _latex(entry: Entry) -> str:
    texts = entry.head, entry.spread, " ".join(entry.details)
    head, spread, details = (" ".join(text.split()).translate(str.maketrans(_LATEX)) for text in texts)
    details = re.sub(r"-(?=\d)", "$-$", details).replace(" to ", "--")
    parts = rf"\textbf{{{head}}}" if entry.best else head, spread, details and rf"{{\scriptsize {details}}}"
    return " ".join(filter(None, parts))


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
            cells = [self.cells[row, column] for column in self.columns if (row, column) in self.cells]
            if len(cells) == len(self.columns) > 1:
                self.cells[row, self.MEAN] = Cell(
                    fmean(cell.mean for cell in cells),
                    [fmean(cell.interval[end] for cell in cells) for end in (0, 1)],
                    fmean(cell.commonest for cell in cells),
                    oracle=cells[0].oracle,
                )

    def _number(self, value: float, sign: str = "") -> str:
        return f"{100 * value:{sign}.1f}" if METRICS[self.metric].percent else f"{value:{sign}.3f}"

    def _down(self, column: str) -> list[Cell]:
        return [self.cells[row, column] for row in self.rows if (row, column) in self.cells]

    def _entry(self, row: str, column: str) -> Entry:
        if not (cell := self.cells.get((row, column))):
            return Entry("-")
        head, spread = self._number(cell.mean), "" if cell.deviation is None else f"± {self._number(cell.deviation)}"
        details = [f"(n={cell.n}) " * bool(cell.n) + "({} to {})".format(*map(self._number, cell.interval))]
        details[0] += " †" * cell.folded + " ‡" * (not cell.beats_commonest)
        if cell.difference:
            details.append("[{}: {}, {}]".format(*(self._number(value, "+") for value in cell.difference)))
        rivals = [each.mean for each in self._down(column) if not each.oracle]
        best = min if METRICS[self.metric].lower_is_better else max
        return Entry(head, spread, details, len(rivals) > 1 and not cell.oracle and head == self._number(best(rivals)))

    def parts(self) -> tuple[list[Entry], list[list[Entry]], list[list[Entry]]]:
        """The header, the rows, and the lines that say what each column was scored on."""
        columns = self.columns + [self.MEAN] * bool(self._down(self.MEAN))
        metric = METRICS[self.metric]
        facts: dict[str, Callable[[Cell], str]] = {
            "commonest label": lambda cell: self._number(cell.commonest),
            "split": lambda cell: cell.split,
            "reviews": lambda cell: f"{cell.reviews:,}" if cell.reviews else "",
        }
        footer = [
            [Entry(name), *(Entry(" / ".join(dict.fromkeys(map(fact, self._down(column))))) for column in columns)]
            for name, fact in facts.items()
        ]
        body = [[Entry(row), *(self._entry(row, column) for column in columns)] for row in self.rows]
        return [Entry(f"test {metric.title}{' %' * metric.percent}"), *map(Entry, columns)], body, footer

    def text(self, form: str = "terminal") -> str:
        """`form` is terminal, markdown, latex or csv."""
        if form == "csv":
            return self._csv()
        forms: dict[str, tuple[Callable[[Entry], str], str, str]] = {
            "terminal": (str, "simple", ""),
            "markdown": (_markdown, "github", "- "),
            "latex": (_latex, "plain", "% "),
        }
        write, style, note_lead = forms[form]
        header, body, footer = self.parts()
        top, rows, bottom = ([list(map(write, line)) for line in part] for part in ([header], body, footer))
        if form == "latex":
            table = _booktabs(top, rows, bottom)
        else:
            rule = [SEPARATING_LINE] * (form == "terminal")
            table = tabulate([*rows, *rule, *bottom], top[0], style, disable_numparse=True)
        notes = map(str if form == "latex" else write, map(Entry, [LEGEND, *self.notes]))
        return "\n".join([table, "", *(note_lead + note for note in notes)])

    def _csv(self) -> str:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        header = "row column metric mean deviation n folded difference low high"
        writer.writerow(f"{header} mean_low mean_high commonest beats_commonest split reviews".split())
        for (row, column), cell in sorted(self.cells.items()):
            spread = cell.mean, cell.deviation, cell.n, cell.folded, *(cell.difference or [None] * 3)
            context = *cell.interval, cell.commonest, cell.beats_commonest, cell.split, cell.reviews
            writer.writerow([inert(row), inert(column), self.metric, *spread, *context])
        return buffer.getvalue().strip()

    def __str__(self) -> str:
        return self.text()


def _booktabs(*parts: list[list[str]]) -> str:
    blocks = ["".join(" & ".join(line) + " \\\\\n" for line in part) for part in parts]
    alignment = "l" + "c" * (len(parts[0][0]) - 1)
    return (
        f"\\begin{{tabular}}{{{alignment}}}\n\\toprule\n" + "\\midrule\n".join(blocks) + "\\bottomrule\n\\end{tabular}"
    )
