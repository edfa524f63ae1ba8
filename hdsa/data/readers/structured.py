"""JSON Lines, Parquet and TFRecords: formats whose rows name their own fields."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hdsa.data.readers.columns import Rows
from hdsa.data.readers.lines import DAMAGED_GZIP
from hdsa.errors import bad_file


def read_json_lines(path: Path, lines: Iterator[str]) -> Rows:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            cause = "this is not a whole JSON object. Write one on each line (`jq -c '.[]'` converts an array)."
            raise bad_file(path, number, cause)
        yield number, row


def _decoded(cell: Any) -> Any:
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


def read_parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet
    import smart_open

    try:
        with smart_open.open(path, "rb") as file:
            batches = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False).iter_batches(1024)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield number, {name: _decoded(cell) for name, cell in row.items()}
    except (pyarrow.ArrowException, *DAMAGED_GZIP) as error:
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
    except (tf.errors.OpError, DecodeError):
        cause = "this is not a whole TFRecord file of tf.train.Example. A gzipped one must end in .gz."
        raise bad_file(path, None, cause) from None
