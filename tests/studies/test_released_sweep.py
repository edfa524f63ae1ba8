"""A grid and a search of one run each, as format 1 stored them, less their weights and logs."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import hdsa
from hdsa.errors import HdsaError
from tests.helpers import CASES, CLEAN, lines_of, write_corpus


@pytest.fixture(autouse=True)
def _released(tmp_path):
    shutil.copytree(CASES / "released" / "format-1-sweep", tmp_path, dirs_exist_ok=True)
    write_corpus(tmp_path / "tiny", lines_of(CLEAN))
    with closing(sqlite3.connect(tmp_path / "search" / "study.db")) as study:
        study.executescript((tmp_path / "search" / "study.sql").read_text())


def edit(file, old, new):
    Path(file).write_text(Path(file).read_text().replace(old, new))


def test_it_is_reported_with_intervals_and_the_commonest_label():
    cell = hdsa.report("grid").cells["nsc naive", "tiny"]
    assert (cell.commonest, cell.reviews, cell.beats_commonest) == (0.25, 12, cell.mean > 0.25)
    for metric in ("accuracy", "rmse"):
        cell = hdsa.report("grid", metric=metric).cells["nsc naive", "tiny"]
        assert cell.interval[0] < cell.mean < cell.interval[1]


def test_only_the_settings_that_the_file_gives_are_compared():
    manifest = Path("grid/lr=0.1,seed=0/run.json")
    stored = json.loads(manifest.read_text())
    stored["settings"] |= {"dropout": 0.123, "patience": 1}  # as if these had been the defaults
    manifest.write_text(json.dumps(stored))
    assert hdsa.sweep("grid.toml", "grid", allow_mixed=True) == {"lr=0.1,seed=0": "done"}
    with pytest.raises(HdsaError, match=r"other settings.*dropout"):
        hdsa.sweep("grid.toml", "grid", allow_mixed=True, dropout=0.5)


@pytest.mark.parametrize(
    ("kind", "old", "new"), [("grid", "lr = [0.1]", "lr = [0.1, 0.2]"), ("search", "trials = 1", "trials = 2")]
)
def test_it_goes_on(kind, old, new):
    edit(f"{kind}.toml", old, new)
    with pytest.raises(HdsaError, match="--allow-mixed"):
        hdsa.sweep(f"{kind}.toml", kind)
    assert [state[:4] for state in hdsa.sweep(f"{kind}.toml", kind, allow_mixed=True).values()] == ["done"] * 2
    assert len(list(Path(kind, "logs").iterdir())) == 1, "only the new run was trained"
    table = hdsa.report(kind)
    assert (len(table.runs), table.columns) == (2, ["tiny"])
