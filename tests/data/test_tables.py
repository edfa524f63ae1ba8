import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from hdsa.data.tables import as_files, rows_of
from hdsa.errors import HdsaError
from tests.helpers import lines_of

ROWS = [{"text": "Good soup.", "label": 5}, {"text": "Caf\u00e9\nwas cold.", "label": 1}]
COLUMNS = {name: [row[name] for row in ROWS] for name in ROWS[0]}


class Dataset:
    """What hdsa uses of a Hugging Face dataset."""

    column_names = ("text", "label")

    def with_format(self, kind):
        return self

    def iter(self, batch_size):
        yield COLUMNS


def stored(path):
    return list(map(json.loads, lines_of(path)))


def test_every_kind_of_table_becomes_the_same_file():
    pairs = list(zip(*COLUMNS.values(), strict=True))
    arrays = {name: np.array(column) for name, column in COLUMNS.items()}
    frame = pd.DataFrame(ROWS, index=[7, 0]).convert_dtypes()
    tables = [ROWS, COLUMNS, arrays, pairs, iter(pairs), frame, pa.table(COLUMNS), Dataset()]
    (path,) = {as_files({"dataset": table, "cache_dir": "c"})["dataset"] for table in tables}
    assert stored(path) == ROWS and Path(path).is_relative_to("c")
    assert as_files({"dataset": ROWS[:1], "cache_dir": "c"})["dataset"] != path


def test_long_tables_keep_every_row():
    texts = [f"text {number}" for number in range(9000)]
    for table in (pd.DataFrame({"text": texts}), pa.table({"text": texts})):
        assert [row["text"] for row in rows_of(table)] == texts


def test_names_stay_and_tables_mix_with_them():
    names = {"dataset": ["a.csv", Path("b")], "target": "elc", "extra_text": (), "epochs": 2}
    assert as_files(names) == names | {"extra_text": []} and not list(Path().iterdir())
    name, first, second = as_files({"dataset": ["a.csv", COLUMNS, ROWS]})["dataset"]
    assert name == "a.csv" and stored(first) == stored(second) == ROWS


def test_a_dict_of_splits_becomes_a_folder():
    folder = Path(as_files({"dataset": {"train": ROWS, "validation": pa.table(COLUMNS)[:1]}})["dataset"])
    assert {file.name: stored(file) for file in folder.glob("*.jsonl")} == {"train.jsonl": ROWS, "dev.jsonl": ROWS[:1]}


def test_a_list_of_strings_is_texts_only_where_it_cannot_be_files():
    texts = [{"text": text} for text in COLUMNS["text"]]
    assert stored(as_files({"target": COLUMNS["text"]})["target"]) == texts
    assert stored(as_files({"extra_text": pd.Series(COLUMNS["text"])})["extra_text"]) == texts
    with pytest.raises(HdsaError, match="a list of strings names files"):
        as_files({"extra_text": COLUMNS["text"]})
    with pytest.raises(HdsaError, match="no list around it"):
        as_files({"target": ["books.csv"]})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"text": ["a", "b"], "label": [1]}, "text has 2, label has 1"),
        ({"text": "Good", "label": 5}, "the column text as a list"),
        (pd.DataFrame([["a", "b"]], columns=["text", "text"]), "Two columns"),
        ([("Good", 5), (b"Bad", 1)], "review 2 is of type bytes"),
        ({"train": ROWS, "unsupervised": ROWS}, "The splits are called"),
        (5, "not as int"),
    ],
)
def test_what_is_no_table_is_refused(table, message):
    with pytest.raises(HdsaError, match=message):
        as_files({"dataset": table})


def test_arrow_times_that_python_cannot_hold_do_not_stop_a_table():
    times = {"far": pa.array([0, 2**40], pa.timestamp("s")), "fine": pa.array([1, 2], pa.timestamp("ns"))}
    assert [row["text"] for row in rows_of(pa.table(COLUMNS | times))] == COLUMNS["text"]
