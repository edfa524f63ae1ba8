import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hdsa.cli import main
from tests.helpers import CASES, CLEAN, PLUGIN, options, run, uncompiled


def invoke(*args, **how):
    with uncompiled():
        return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False, **how)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--help"], "predict"),
        (["train", "--help"], "--embedding-lr"),
        (["--learning-rate", "1"], "No such option"),
        (["--batch_size", "0"], "--batch-size '0'"),
        (["--config", "typo.toml"], "Did you mean --epochs?"),
        (["--dataset", "yelp31"], "Did you mean yelp13?"),
        (["--method", "dann"], "--target"),
        (["--schedule", "lamda=ramp"], "--schedule names lamda"),
        (["predict", "nowhere", "typo.toml"], "not a run folder"),
        (["--dataset", CASES / "reviews" / "refused" / "rating-word.ss"], "line 3"),
    ],
)
def test_trap_12_help_and_mistakes_are_answered_without_tensorflow(args, message):
    Path("typo.toml").write_text("epoch = 3")
    code = "import sys; sys.modules['tensorflow'] = None; from hdsa.cli import main; main()"
    process = subprocess.run([sys.executable, "-c", code, *map(str, args)], capture_output=True, text=True)
    assert message in process.stdout + process.stderr and "Traceback" not in process.stderr
    assert bool(process.returncode) != ("--help" in args)
    assert not list(Path("checkpoints").glob("*"))


def test_trap_12_no_terminal_is_needed_and_the_streams_are_clean(tiny):
    Path("c.toml").write_text('epochs = 5\nencoder = "bow"\nembedding-lr = 0.5')
    trained = run(*options(tiny), "--config", "c.toml", "--epochs", 1, "--json", stdin=subprocess.DEVNULL)
    result = json.loads(trained.stdout)
    assert (result["epochs"], result["run"]) == (1, str(Path("checkpoints/tiny-bow-naive")))
    assert all(
        line.startswith(("Corpus", "train", "dev", "test", "Training", "Epoch")) for line in trained.stderr.splitlines()
    )
    predicted = run("predict", result["run"], "-", input="Good.\n\nBad.\n")
    assert (len(predicted.stdout.splitlines()), predicted.stderr) == (3, "")


def test_each_command(tiny, tiny_run):
    table = CASES / "reviews" / "same" / "yelp.csv"
    assert "10 train, 1 dev, 1 test" in invoke("import", table, "--out", "c", "--features", "useful", "funny").stdout
    assert "cut off" in invoke("prepare", *options(tiny), "--split_by_period", "false").stdout
    assert json.loads(invoke("evaluate", tiny_run, tiny["dataset"], "--split", "dev", "--json").stdout)["n"] == 12
    assert "Confusion" in invoke("evaluate", tiny_run, CLEAN).stdout
    assert (
        invoke("predict", tiny_run, table, "--format", "csv", "--id-column", "review_id").stdout.split()[1][:4]
        == "r01,"
    )
    assert "peer0/encoder/words/rnn/forward/kernel" in invoke("inspect", tiny_run).stdout
    explained = invoke("explain", tiny_run, CASES / "reviews" / "odd" / "script-tag.ss", "--out", "p.html", "--json")
    assert len(explained.stdout.splitlines()) == 3
    assert "&lt;script&gt;alert(1)" in Path("p.html").read_text(encoding="utf-8")
    assert "nscupa naive" in invoke("report", tiny_run, "--format", "markdown").stdout


def test_a_plugins_settings_become_options():
    assert "--entropy-weight" in invoke("train", "--plugin", PLUGIN, "--help").stdout
    assert "--entropy-weight '-1'" in invoke("--plugin", PLUGIN, "--entropy-weight=-1").stderr
