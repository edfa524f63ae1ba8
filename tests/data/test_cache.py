import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hdsa
from hdsa.data.cache import cached
from tests.helpers import ROOT

DAMAGES = {
    "cut": lambda file: file.write_bytes(file.read_bytes()[:3]),
    "changed": lambda file: file.write_bytes(file.read_bytes().upper()),
    "deleted": Path.unlink,
    "folder deleted": lambda file: shutil.rmtree(file.parent),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_entry_is_built_again_once(damage):
    builds = []

    def entry(_=None):
        return cached("cache", "kind", 1, lambda folder: builds.append((folder / "words").write_text("good\nbad\n")))

    assert entry() == entry() and len(builds) == 1
    DAMAGES[damage](entry() / "words")
    with ThreadPoolExecutor(4) as pool:
        assert {(folder / "words").read_text() for folder in pool.map(entry, range(4))} == {"good\nbad\n"}
    assert len(builds) == 2


def test_cut_vocabulary_vectors_and_records_come_back_the_same(tiny):
    def contents():
        return {file: file.read_bytes() for file in Path("cache").glob("*/*")}

    settings = tiny | {"cache_dir": "cache"}
    prepared, whole = hdsa.prepare(**settings), contents()
    assert {"vocabulary.txt", "vectors.npy"} <= {file.name for file in whole}
    for file, content in whole.items():
        file.write_bytes(content[: len(content) // 2])
    assert hdsa.prepare(**settings) == prepared and contents() == whole


def test_a_change_to_the_tokenizer_outdates_the_entries():
    def entry():
        code = "from hdsa.data.cache import cached; print(cached('cache', 'kind', 1, id))"
        return subprocess.check_output([sys.executable, "-c", code])

    shutil.copytree(ROOT / "hdsa", "hdsa")
    before = entry()
    assert entry() == before
    with Path("hdsa/data/text/tokenizer.py").open("a") as source:
        source.write("# a new rule\n")
    assert entry() != before
