"""Commands that keep running, and their streams."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from hdsa.data.readers import Request
from hdsa.errors import HdsaError
from hdsa.inference import streams
from tests.helpers import command

PATIENCE = 120


@contextmanager
def started(*args):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(args, text=True, bufsize=1, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_pipe_is_answered_line_by_line_and_sigterm_ends_it(tiny_run):
    with started(*command("predict", tiny_run, "-", "--counts")) as process:
        for words in (1, 2, 3):
            print("good " * words, file=process.stdin)
            assert json.loads(process.stdout.readline())["tokens"] == words
        process.terminate()
        assert (process.wait(PATIENCE), process.stderr.read()) == (-signal.SIGTERM, "")


def test_a_reader_that_leaves_ends_predict_quietly(tiny_run):
    with started(*command("predict", tiny_run, "-")) as process:
        process.stdout.close()
        print("good", file=process.stdin)
        assert (process.wait(PATIENCE), process.stderr.read()) == (1, "")


def test_a_closed_standard_output_is_refused(tiny_run):
    with started("sh", "-c", '"$@" >&-', "sh", *command("predict", tiny_run, "-")) as process:
        assert process.wait(PATIENCE) == 1 and process.stderr.read().startswith("Error: Standard output is closed")


def test_a_full_pipe_is_one_burst_and_a_bad_line_comes_after_the_good_ones(monkeypatch):
    monkeypatch.setattr(streams, "is_live", lambda path: True)
    monkeypatch.setattr(streams, "FIRST_SECONDS", PATIENCE)
    monkeypatch.setattr(streams, "MOST_SECONDS", PATIENCE)
    Path("r.ss").write_text("u\t\tp\t\t5\t\tgood\n" * 1000 + "bad\n")
    bursts = iter(streams.read_bursts(Path("r.ss"), Request()))
    assert len(list(next(bursts))) == 1000
    with pytest.raises(HdsaError, match="line 1001"):
        next(bursts)


def test_serve_listens_on_loopback_until_sigterm(tiny_run):
    with started(*command("serve", tiny_run, "--port", 0)) as process:
        address = re.search(r"http://127\.0\.0\.1:\d+", process.stderr.readline())[0]
        with httpx.Client(base_url=address, timeout=PATIENCE, trust_env=False) as client:
            assert client.get("/health").json() == {"status": "ok", "classes": [1, 2, 3, 4, 5], "features": []}
            (row,) = client.post("/predict", json={"texts": ["Good."]}).json()["predictions"]
            assert sum(row["probabilities"]) == pytest.approx(1) and "openapi.json" in client.get("/docs").text
        process.terminate()
        assert (process.wait(PATIENCE), process.stderr.read()) == (0, "Stopped.\n")
