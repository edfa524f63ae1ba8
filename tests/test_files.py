import errno
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import hdsa
from hdsa.errors import HdsaError
from hdsa.files import atomic, write_page
from tests.helpers import ROOT

WRITER = """
import pathlib, sys
from hdsa.files import atomic
with atomic(pathlib.Path(sys.argv[1])) as scratch:
    scratch.mkdir()
    (scratch / "half").touch()
    print(scratch, flush=True)
    input()
"""


def listing():
    return sorted(path.name for path in Path().iterdir())


def test_a_killed_writers_partial_folder_is_removed_but_not_a_live_ones():
    out, pipes = Path("out[1]").absolute(), {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER, out], cwd=ROOT, text=True, **pipes) as writer:
        partial = Path(writer.stdout.readline().strip())
        with atomic(out) as scratch:
            scratch.mkdir()
        assert (partial / "half").exists()
        writer.kill()
    Path(".partial-0123abcd-out[1]").mkdir()  # as format 1 left them, with no lock
    Path(".partial-0123abcd-other").mkdir()
    with atomic(out) as scratch:
        scratch.mkdir()
    assert listing() == [".partial-0123abcd-other", "out[1]"]


@pytest.mark.parametrize("kind", [OSError, RuntimeError])
def test_a_full_disk_is_explained_whichever_library_meets_it(kind):
    Path("out").write_text("earlier")
    with pytest.raises(HdsaError, match=r"out: No space left.*Free some space"), atomic(Path("out")) as scratch:
        scratch.write_text("half")
        raise kind(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert listing() == ["out"] and Path("out").read_text() == "earlier"


def test_a_folder_that_filled_meanwhile_is_kept():
    with pytest.raises(HdsaError, match="already exists"), atomic(Path("out")) as scratch:
        scratch.mkdir()
        Path("out/theirs").mkdir(parents=True)
    assert listing() == ["out"] and Path("out/theirs").exists()


def test_a_page_replaces_only_a_page_of_ours():
    released = "<!doctype html>\n<meta content=\"default-src 'none'\">\n<title>hdsa report</title>"
    Path("page.html").write_text(released)
    for text in ("first", "second"):
        write_page("page.html", text)
        assert Path("page.html").read_text().startswith(text)
    Path("mine.html").write_text("<!doctype html><title>Mine</title>")
    for path in ("mine.html", "."):
        with pytest.raises(HdsaError, match="not a page that hdsa wrote"):
            write_page(path, "new")
    assert Path("mine.html").read_text() == "<!doctype html><title>Mine</title>"


@pytest.mark.parametrize("use", [hdsa.train, hdsa.load, lambda path: hdsa.import_reviews(path, "out")])
def test_a_file_behind_a_closed_folder_is_not_called_missing(monkeypatch, use):
    stat = os.stat

    def closed(path, **how):  # modes do not bind root, who may run the tests
        if "closed" in Path(str(path)).parts[:-1]:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return stat(path, **how)

    monkeypatch.setattr(os, "stat", closed)
    with pytest.raises(HdsaError, match=r"closed/reviews.*: permission denied"):
        use("closed/reviews")


def test_a_damaged_zstandard_zip_is_named():
    with zipfile.ZipFile("r.zip", "w", zipfile.ZIP_ZSTANDARD) as archive:
        archive.writestr("r.csv", "text,label\n" + "good,5\nbad,1\n" * 50)
    Path("r.zip").write_bytes(Path("r.zip").read_bytes().replace(b"\x28\xb5\x2f\xfd", b"oops"))
    with pytest.raises(HdsaError, match="cut off or damaged"):
        hdsa.import_reviews("r.zip", "out")
