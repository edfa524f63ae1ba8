"""JSON, Parquet and TFRecords: formats whose rows name their own fields."""

import json
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from hdsa.data.readers.archives import open_bytes
from hdsa.data.readers.columns import Rows, knows
from hdsa.data.readers.request import Request
from hdsa.errors import bad_file


def read_json(path: Path, lines: Iterator[str], request: Request) -> Rows:
    """One object on each line, which stream, or an array of objects, which is held in memory."""
    filled: Iterator[tuple[int, str]] = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    for number, line in islice(filled, 1):
        if line.lstrip().startswith("[") or line.strip() == "{":
            yield from _array_rows(path, _document(path, number, line + "".join(lines)), request)
            return
        first = _json_row(path, number, line)
        if _arrays_in(first, request) or _holds_columns(first):
            following = list(islice(filled, 1))
            if not following:
                yield from _array_rows(path, first, request)
                return
            filled = chain(following, filled)
        yield number, first
    yield from ((number, _json_row(path, number, line)) for number, line in filled)


def _json_row(path: Path, number: int, line: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except ValueError, RecursionError:
        row = None
    if not isinstance(row, dict):
        raise bad_file(path, number, "this is not a whole JSON object. Write one on each line, or one array of them.")
    return row


def _document(path: Path, first_line: int, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        cause = "this is not valid JSON. Write one array of objects, or one whole object on each line."
        raise bad_file(path, first_line - 1 + getattr(error, "lineno", 1), cause) from None


def _arrays_in(outer: dict[str, Any], request: Request) -> list[list[Any]]:
    """The arrays of objects in an object that is no review itself, such as `{"count": 2, "reviews": [...]}`."""
    if knows("text", [name for name, value in outer.items() if isinstance(value, str)], request):
        return []
    return [value for value in outer.values() if value and isinstance(value, list) and isinstance(value[0], dict)]


def _holds_columns(document: Any) -> bool:
    """As pandas writes a table by default: `{"text": {"0": "Good."}, "rating": {"0": 5}}`."""
    return isinstance(document, dict) and {type(value) for value in document.values()} == {dict}


def _array_rows(path: Path, document: Any, request: Request) -> Rows:
    if _holds_columns(document):
        cause = 'it is not an array of reviews. Write it as one, as pandas does with to_json(orient="records").'
        raise bad_file(path, None, cause)
    rows, *others = (_arrays_in(document, request) or [[document]]) if isinstance(document, dict) else [document]
    if others:
        raise bad_file(path, None, "it holds several arrays of objects. Save the array of reviews alone.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise bad_file(path, None, f'item {number} is not an object. Write each review as {{"text": "..."}}.')
        yield number, row


def _decoded(cell: Any) -> Any:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def arrow_cells(column: Any) -> list[Any]:
    """Python has no nanoseconds and no year past 9999, so times are read as text."""
    import pyarrow

    try:
        readable = column.cast("string") if pyarrow.types.is_temporal(column.type) else column
        return list(map(_decoded, readable.to_pylist()))
    except ValueError, OverflowError:  # such a time, inside a list or a struct
        return [column.slice(row, 1).to_string() for row in range(len(column))]


def arrow_rows(batch: Any) -> Iterator[dict[str, Any]]:
    """The rows of an Arrow table or record batch."""
    names = batch.schema.names
    return (dict(zip(names, cells, strict=True)) for cells in zip(*map(arrow_cells, batch.columns), strict=True))


def read_parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    with open_bytes(path) as file:
        try:
            batches = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(1024)
            yield from enumerate(chain.from_iterable(map(arrow_rows, batches)), 1)
        except (pyarrow.ArrowException, OSError) as error:
            raise bad_file(path, None, f"this is not a whole Parquet file ({error}). Write it again.") from None


def read_examples(path: Path) -> Rows:
    from google.protobuf.message import DecodeError

    from hdsa.backend import tf

    def cell(feature: Any) -> Any:
        kind = feature.WhichOneof("kind")
        values = getattr(feature, kind).value if kind else []
        cells = list(map(_decoded, values))
        return cells[0] if len(cells) == 1 else cells or None

    records = tf.data.TFRecordDataset(str(path), "GZIP" if path.suffix == ".gz" else "").batch(256)
    try:
        for number, record in enumerate((record for batch in records.as_numpy_iterator() for record in batch), 1):
            features = tf.train.Example.FromString(record).features.feature
            yield number, {name: cell(feature) for name, feature in features.items()}
    except tf.errors.OpError, DecodeError:
        cause = "this is not a whole TFRecord file of tf.train.Example. A gzipped one must end in .gz."
        raise bad_file(path, None, cause) from None
