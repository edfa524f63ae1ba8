"""Which column of a table holds what."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from hdsa.data.readers.cells import is_number, parse_feature, parse_id, parse_label, parse_text
from hdsa.data.readers.request import NoLabels, Request
from hdsa.data.review import NO_ID, Review
from hdsa.errors import HdsaError, bad_file

type Row = Mapping[str, Any]
type Rows = Iterator[tuple[int, Row]]  # with their line numbers

# In order of preference.
USUAL_NAMES = {
    "text": ("text", "reviewtext", "reviewbody", "review", "reviews", "body", "content", "comment", "sentence"),
    "label": (
        *("rating", "stars", "overall", "starrating", "label", "score", "sentiment", "polarity"),
        *("reviewrating", "reviewscore", "overallrating"),
    ),
    "user": ("user", "userid", "reviewerid", "customerid", "reviewer", "author"),
    "product": ("product", "productid", "businessid", "asin", "clothingid", "itemid", "item", "movieid"),
}
_SURELY_BODY = re.compile("text|body")
_PERHAPS_BODY = re.compile("text|body|review|comment|content|summary|description")
MOST_TITLE_WORDS = 4


class Table(NamedTuple):
    rows: Rows
    header: list[str] | None = None  # without one, the first rows together name the columns
    line: int | None = None  # of the header


def plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def find_column(names: Sequence[str], header: Sequence[str]) -> str | None:
    for name in names:
        if name in header:
            return name
        if alike := [column for column in header if plain(column) == plain(name) != ""]:
            return alike[0]
    return None


def _stems(name: str) -> set[str]:
    """`reviews.ratings` -> `reviewrating` and `rating`."""
    return {plain(re.sub(r"s(?![a-z])", "", part)) for part in (name.lower(), re.split("[./]", name.lower())[-1])}


def usual_columns(role: str, header: Sequence[str]) -> list[str]:
    """The column with the most usual name. Dotted and plural names come last, and several of them may tie."""
    if column := find_column(USUAL_NAMES[role], header):
        return [column]
    stems = {column: _stems(column) for column in header}
    ties = ([column for column in stems if stems[column] & _stems(name)] for name in USUAL_NAMES[role])
    return next(filter(None, ties), [])


def knows(role: str, header: Sequence[str], request: Request) -> bool:
    """Whether one of these names stands for `role`. Column numbers do not count."""
    given = [name for name in request.named(role) + request.hinted(role) if not name.isdecimal()]
    return bool(find_column(given, header) or usual_columns(role, header))


def numbered(width: int) -> list[str]:
    """The names of the columns of a table that has no header."""
    return [str(number) for number in range(1, width + 1)]


class Columns:
    """Turns the rows under one header into reviews. `head` is its first rows."""

    def __init__(self, path: Path, line: int | None, header: list[str], head: list[Row], request: Request) -> None:
        self.path, self.line, self.header, self.head, self.request = path, line, header, head, request
        self.texts = self._choose("text")
        if not self.texts:
            wordiest = max(header, key=self._words, default="")
            example = f", as in {request.option('text')} {_quoted(wordiest)}" if self._words(wordiest) > 2 else ""
            raise self._missing("text column", f"Name it with {request.option('text')}{example}.")
        labels = self._choose("label") if request.labelled else []
        if request.labelled and not labels:
            raise NoLabels(str(self._missing("label column", f"Name it with {request.option('label')}.")))
        self.label, self.user, self.product = (
            next(iter(found), None) for found in (labels, self._choose("user"), self._choose("product"))
        )
        self.features = [self._named(name, "feature", "Add it to the file.") for name in request.reading.features]
        self.id = request.id_column and self._named(request.id_column, "id", "Correct --id-column.")
        self.roles = {"text": " + ".join(self.texts), "label": self.label, "user": self.user, "product": self.product}
        for name in filter(None, [*self.texts, self.label, self.user, self.product, *self.features]):
            if f"{name} (2)" in header:
                raise bad_file(path, line, f"two columns are called {name}. Rename one.")
        if header != numbered(len(header)):
            self._require_true_header()

    def _require_true_header(self) -> None:
        """A short review on the first line of a file would else be lost as its header."""
        if self.label and any(row.get(self.label) == self.label for row in self.head):
            cause = "this line looks like a review. Put a header above it, such as label,text."
            raise bad_file(self.path, self.line, cause)
        names_text = knows("text", self.header, self.request) or self.texts == self.request.named("text")
        if not (self.label or names_text or any(usual_columns(role, self.header) for role in USUAL_NAMES)):
            by_name = " ".join(f"{self.request.option('text')} {_quoted(name)}" for name in self.texts)
            cause = f"this line may be a review or the header. If it is the header, give {by_name}. If not, add one."
            raise bad_file(self.path, self.line, cause)

    def _missing(self, what: str, remedy: str) -> HdsaError:
        found = ", ".join(name[:40] for name in self.header[:40])
        return bad_file(self.path, self.line, f"there is no {what}. The columns are: {found}. {remedy}")

    def _find(self, name: str) -> str | None:
        """By name or, failing that, by number from 1."""
        by_number = dict(zip(numbered(len(self.header)), self.header, strict=True))
        return find_column([name], self.header) or by_number.get(name)

    def _named(self, name: str, what: str, remedy: str) -> str:
        if (column := self._find(name)) is None:
            raise self._missing(f"{what} column {name}", remedy)
        return column

    def _choose(self, role: str) -> list[str]:
        option = self.request.option(role)
        if named := self.request.named(role):
            if role == "label" and self._find(named[0]) is None:
                raise NoLabels(str(self._missing(f"label column {named[0]}", f"Correct {option}.")))
            return [self._named(name, role, f"Correct {option}.") for name in named]
        hinted = [find_column([name], self.header) for name in self.request.hinted(role)]
        if hinted and all(hinted):
            return list(filter(None, hinted))
        found = usual_columns(role, self.header) or self._by_content(role)
        if role == "text" and len(found) == 1:
            found += self._longer_texts(found[0])
        if len(found) > 1 and role in ("text", "label"):
            first, second = (f"{option} {_quoted(name)}" for name in found[:2])
            both = ", or give both to join them" if role == "text" else ""
            cause = f"{found[0]} and {found[1]} could each be the {role}. Choose {first} or {second}{both}."
            raise bad_file(self.path, self.line, cause)
        return found[:1]

    def _by_content(self, role: str) -> list[str]:
        """With no header, a column of numbers beside one of words are the label and the text."""
        if self.header != numbered(2) or role not in ("text", "label"):
            return []
        numbers = [name for name in self.header if self.head and is_number(str(self.head[0].get(name)))]
        return [name for name in self.header if (name in numbers) == (role == "label")] if len(numbers) == 1 else []

    def _words(self, column: str) -> float:
        cells = [cell for row in self.head if isinstance(cell := row.get(column), str) and cell]
        return fmean(len(cell.split()) for cell in cells) if cells else 0

    def _longer_texts(self, column: str) -> list[str]:
        """A column called `Review` may hold only titles, beside one with the real text."""
        if _SURELY_BODY.search(plain(column)) or (words := self._words(column)) > MOST_TITLE_WORDS:
            return []
        others = [name for name in self.header if _PERHAPS_BODY.search(plain(name))]
        return [name for name in others if self._words(name) > 2 * max(words, 1)]

    def review(self, line: int, row: Row) -> Review:
        texts = self.texts
        # A blank line ends a sentence, so a title stays apart from its body.
        text = row.get(texts[0]) if len(texts) == 1 else "\n\n".join(filter(None, map(parse_text, map(row.get, texts))))
        return Review(
            parse_text(text),
            label=None if self.label is None else parse_label(row.get(self.label)),
            user=NO_ID if self.user is None else parse_id(row.get(self.user)),
            product=NO_ID if self.product is None else parse_id(row.get(self.product)),
            features=tuple([parse_feature(name, row.get(name)) for name in self.features]),
            id=None if self.id is None else parse_text(row.get(self.id)),
            columns=self.roles,
            line=line,
            row=row if self.request.keep_row else None,
        )


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[\w./-]+", name) else f'"{name}"'
