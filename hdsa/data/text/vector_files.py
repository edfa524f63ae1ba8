"""Word vectors that users bring: word2vec text or binary, and GloVe."""

from collections.abc import Container, Iterator
from pathlib import Path

import numpy as np

from hdsa.data.readers.lines import DAMAGED_GZIP, read_lines, suffix
from hdsa.errors import bad_file


def _is_number(text: str) -> bool:
    return text.lstrip("+-").replace(".", "", 1)[:1].isdigit() and not text.strip("0123456789+-.eE")


def _text_rows(path: Path) -> Iterator[tuple[int, str, np.ndarray]]:
    promised, width, found, number = None, 0, 0, 0
    for number, line in enumerate(read_lines(path, what="vectors"), 1):
        word, _, rest = line.rstrip("\n").replace("\t", " ").partition(" ")
        cells = rest.split()
        if not word and not cells:
            continue
        if not width and len(cells) == 1 and word.isdecimal() and cells[0].isdecimal():
            promised, width = int(word), int(cells[0])
            continue
        width = width or len(cells)
        found += 1
        if len(cells) > width and not _is_number(cells[-width - 1]):
            continue  # GloVe has a few keys with spaces in them, which no token can match
        if len(cells) != width or not width:
            raise bad_file(path, number, f"{len(cells)} values, {width or 'some'} expected. Mend or remove the line.")
        try:
            yield number, word, np.array(cells, np.float32)
        except ValueError:
            raise bad_file(path, number, "a value is not a number. A binary file must end in .bin.") from None
    if promised is not None and promised != found:
        raise bad_file(path, number, f"the header promises {promised} words, {found} found. Download the file again.")


def _binary_rows(path: Path) -> Iterator[tuple[int, str, np.ndarray]]:
    from gensim.models import KeyedVectors

    try:
        loaded = KeyedVectors.load_word2vec_format(str(path), binary=True, unicode_errors="replace")
    except (ValueError, *DAMAGED_GZIP):
        raise bad_file(path, None, "this is not a whole binary word2vec file. Download it again.") from None
    return ((index + 2, word, loaded.vectors[index]) for word, index in loaded.key_to_index.items())


def read_vectors(path: Path, wanted: Container[str]) -> dict[str, np.ndarray]:
    """Checks the whole file and returns the `wanted` words' vectors. A lower-case key wins over a cased one."""
    exact: dict[str, np.ndarray] = {}
    cased: dict[str, np.ndarray] = {}
    for number, word, vector in _binary_rows(path) if suffix(path) == ".bin" else _text_rows(path):
        if not np.isfinite(vector).all():
            raise bad_file(path, number, f"a value of {word!r} is not finite. Mend or remove the line.")
        if word in wanted:
            exact.setdefault(word, vector)
        elif word and word.lower() in wanted:
            cased.setdefault(word.lower(), vector)
    if not exact and not cased:
        raise bad_file(path, None, "it has a vector for none of the training words. Check that it is the right file.")
    return cased | exact
