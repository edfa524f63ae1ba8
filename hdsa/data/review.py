"""One review, as every reader yields it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

SEPARATOR = "<sssss>"
NO_ID = "unknown"
MAX_CHARACTERS = 1_000_000
TOO_LONG = f"a review is limited to {MAX_CHARACTERS:,} characters. Shorten it, or check the file's format."

type Label = int | float | str  # a float is a half star


@dataclass(slots=True)
class Review:
    text: str
    # raw: as a person wrote it. tokens: Penn Treebank tokens and separators. sparse: libsvm's index:value pairs.
    form: Literal["raw", "tokens", "sparse"] = "raw"
    label: Label | None = None
    user: str = NO_ID
    product: str = NO_ID
    features: tuple[float, ...] = ()
    id: str | None = None
    columns: Mapping[str, str | None] | None = None  # of a table: which one holds the text, label, user and product
    file: Path | None = None
    line: int | None = None  # or the row, in a format that has no lines
    row: Mapping[str, Any] | None = None  # every cell as it was read, if the request keeps rows


def chunks(reviews: Iterable[Review], most: int = 4096, characters: int = 4_000_000) -> Iterator[list[Review]]:
    """Cuts a stream into lists of bounded size, however long its reviews are."""
    chunk: list[Review] = []
    size = 0
    for review in reviews:
        chunk.append(review)
        size += len(review.text)
        if len(chunk) == most or size >= characters:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
