"""Follows docs/tutorial.md. Commands run in this process, since each new one would load TensorFlow again."""

import csv
import json
import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

from click.testing import CliRunner

from hdsa.cli import main
from tests.helpers import FULL_BUCKETS, ROOT, command

PAGE = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
PORT = "8000"


class Reader:
    def __init__(self, stack):
        self.stack, self.port, self.names, self.printed = stack, None, {}, {}

    def follow(self, language, block):
        if language == "python":
            exec(block, self.names)
        elif block.startswith("hdsa serve"):
            self.serve(shlex.split(block.replace(PORT, "0"))[1:])
        elif block.startswith("hdsa"):
            self.hdsa(*block.strip().split(" > "))
        else:
            self.shell(block.replace(PORT, self.port) if block.startswith("curl") else block)

    def hdsa(self, line, file=None):
        args = shlex.split(line)[1:]
        done = CliRunner().invoke(main, args, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        self.printed[args[0]] = done.output
        if file:
            Path(file).write_text(done.stdout, encoding="utf-8")

    def serve(self, args):
        server = self.stack.enter_context(subprocess.Popen(command(*args), stderr=subprocess.PIPE, text=True))
        self.stack.callback(server.terminate)
        log = ""
        for line in server.stderr:
            if announced := re.match(r"Serving run on http://127\.0\.0\.1:(\d+)", line):
                self.port = announced[1]
                return
            log += line
        raise AssertionError(f"The server did not start:\n{log}")

    def shell(self, block):
        direct = os.environ | {"no_proxy": "*"}
        done = subprocess.run(["sh", "-ec", block], capture_output=True, text=True, env=direct, timeout=60)
        assert done.returncode == 0, done.stderr
        self.printed[block.split()[0]] = done.stdout


def test_the_tutorial(monkeypatch):
    monkeypatch.setattr("hdsa.models.ngrams.BIGRAM_BUCKETS", FULL_BUCKETS)  # as the server has
    install, *steps = re.findall(r"```(sh|python)\n(.*?)```", PAGE, re.DOTALL)
    assert install[1].startswith("pip install")
    with ExitStack() as stack:
        reader = Reader(stack)
        for step in steps:
            reader.follow(*step)

    shown = re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)
    assert set(shown[1].split()) - {"..."} <= set(reader.printed["prepare"].split())
    assert json.loads(Path("run/result.json").read_text())["test"]["accuracy"] > 0.6
    assert reader.printed["evaluate"].count(", predicted ") == 3
    praise, complaint = csv.DictReader(Path("rated.csv").read_text().splitlines())
    assert praise["order"] == "17" and float(praise["expected_rating"]) > 3 > float(complaint["expected_rating"])
    assert "burnt" in Path("why.html").read_text(encoding="utf-8")
    (served,) = json.loads(reader.printed["curl"])["predictions"]
    assert served.keys() == json.loads(shown[-1])["predictions"][0].keys()
    assert reader.names["answer"]["rating"].numpy().tolist() == [served["rating"]]
