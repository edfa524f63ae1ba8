"""Against a loopback server whose small files stand in for the published ones."""

import hashlib
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import hdsa
from hdsa.config import Settings
from hdsa.data.corpus import fetching, published
from hdsa.data.corpus.splits import open_labelled
from hdsa.errors import HdsaError
from tests.helpers import CASES, CLEAN, lines_of

BIG = bytes(range(256)) * 2048
PIECE = 2**16
FILES = {f"yelp13/{split}.ss": CLEAN.read_bytes() for split in ("train", "dev", "test")}
FILES |= {published.VECTORS: (CASES / "vectors" / "clean.txt").read_bytes(), "big": BIG}


class Mirror(BaseHTTPRequestHandler):
    """Commits the server's `faults`, one for each request, and then behaves."""

    def do_GET(self):
        fault = self.server.faults.pop(0) if self.server.faults else None
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        self.server.starts.append(start)
        start *= fault != "no ranges"
        body = FILES[self.path.removeprefix("/data/")][start:]
        if isinstance(fault, int) or not body:
            self.send_response(fault or 416)
            self.send_header("Retry-After", "7" if fault == 429 else "")
            return self.end_headers()
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut": body[:PIECE], "stall": body[:PIECE], "changed": body[::-1]}.get(fault, body))
        if fault == "stall":
            self.rfile.read()  # until the client gives up

    def log_message(self, *_):
        pass


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setattr(published, "checksums", lambda: {n: hashlib.sha256(b).hexdigest() for n, b in FILES.items()})
    with ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.faults, server.starts, server.waits = [], [], []
        monkeypatch.setattr(fetching, "sleep", server.waits.append)
        monkeypatch.setenv("HDSA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def download_big(_=None):
    published.download(["big"], Path("data"))
    assert Path("data/big").read_bytes() == BIG


def test_every_published_file_has_a_checksum():
    names = {f"{corpus}/{split}.ss" for corpus in published.CORPORA for split in ("train", "dev", "test")}
    assert published.checksums().keys() == names | {published.VECTORS}


def test_download_then_use_from_disk(mirror):
    prepared = hdsa.prepare("yelp13", embeddings="published")
    assert prepared["data"]["source"]["matches_published"] is prepared["vectors"]["matches_published"] is True
    Path("data/yelp13/dev.ss").write_text("".join(lines_of(CLEAN)[:3]), encoding="utf-8")
    assert hdsa.prepare("yelp13", embeddings="published")["data"]["source"]["matches_published"] is False
    assert len(mirror.starts) == 4


def test_a_download_is_completed_but_a_users_own_files_are_not(mirror):
    Path("data/yelp13").mkdir(parents=True)
    Path("data/yelp13/train.ss").write_text("".join(lines_of(CLEAN)[:10]), encoding="utf-8")
    assert not open_labelled("yelp13", Settings()).record()["matches_published"] and not mirror.starts
    Path("data/yelp13/train.ss").write_bytes(CLEAN.read_bytes())
    assert open_labelled("yelp13", Settings()).record()["matches_published"]


@pytest.mark.parametrize(
    ("faults", "pieces", "waits"),
    [
        ([503, 502, 429], [0, 0, 0, 0], [0.5, 1, 7]),
        (["cut"] * 7, [0, 1, 2, 3, 4, 5, 6, 7], [0.5] * 7),
        (["cut", "no ranges"], [0, 1], [0.5]),
        (["cut", "changed"], [0, 1, 0], [0.5]),
    ],
)
def test_it_retries_from_where_it_broke_off(mirror, faults, pieces, waits):
    mirror.faults += faults
    download_big()
    assert (mirror.starts, mirror.waits) == ([PIECE * piece for piece in pieces], waits)
    assert not list(Path("data").glob(".download-*"))


def test_it_outlasts_a_stall(mirror, monkeypatch):
    monkeypatch.setattr(fetching, "TIMEOUT_SECONDS", 1)
    mirror.faults += ["stall"]
    download_big()
    assert mirror.starts[-1] == PIECE


def test_a_later_command_goes_on(mirror):
    mirror.faults += ["cut", *[503] * 5]
    with pytest.raises(HdsaError, match=r"HTTP 503.*65,536 bytes so far are kept"):
        download_big()
    download_big()
    assert mirror.starts[-1] == PIECE


def test_two_commands_fetch_once_and_the_file_has_the_usual_mode(mirror):
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(download_big, range(2)))
    Path("usual").touch()
    assert mirror.starts == [0] and Path("data/big").stat().st_mode == Path("usual").stat().st_mode


@pytest.mark.parametrize(
    ("faults", "cause"), [(["changed"] * 2, "published checksum"), ([403], "HTTP 403"), ([], "ConnectionError")]
)
def test_a_failed_download_says_why_and_what_to_do(mirror, faults, cause):
    mirror.faults += faults
    if not faults:
        mirror.shutdown()
        mirror.server_close()
    advice = r"github.com/SleepyBag/DAML.*github.com/thunlp/NSC.*data/yelp13/test.ss.*--dataset demo"
    with pytest.raises(HdsaError, match=f"(?s){cause}.*{advice}"):
        hdsa.prepare("yelp13")
    assert len(mirror.starts) == len(faults) and not Path("data/yelp13").exists()
