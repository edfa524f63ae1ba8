import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hdsa.cli import main
from tests.helpers import CASES, CLEAN, PLUGIN, lines_of, options, run, uncompiled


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
        (["--target", "a", "--unlabeled_dataset=b"], "--target is given 2 times"),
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
    assert "Epoch" in trained.stderr and not re.search(r"(?i)tensorflow|absl|cuda|warning|\r|\x1b", trained.stderr)
    predicted = run("predict", result["run"], "-", input="Good.\n\nGood qqq.\n")
    lost = "1 of 5 tokens are unknown to the model. 1 of 3 reviews have no word that the model knows.\n"
    assert (len(predicted.stdout.splitlines()), predicted.stderr) == (3, lost)


def test_each_command(tiny, tiny_run):
    table = CASES / "reviews" / "same" / "yelp.csv"
    assert "10 train, 1 dev, 1 test" in invoke("import", table, "--out", "c", "--features", "useful", "funny").stdout
    assert "10 train" in invoke("import", "--text-column", "text", table, "--out", "d").stdout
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


@pytest.mark.parametrize(
    "args",
    [
        ["--split-by-period", "--no-split-by-period"],
        ["train", "--out", "a", "--out", "b"],
        ["predict", "run", "-", "--id-column", "a", "--id_column=b"],
        ["report", ".", "--metric", "rmse", "--metric", "mae"],
    ],
)
def test_a_second_value_for_an_option_is_refused(args):
    assert "is given 2 times, but takes one value" in invoke(*args).stderr


def test_error_analysis(tiny_run):
    table = CASES / "reviews" / "same" / "yelp.csv"
    compared = invoke("evaluate", tiny_run, tiny_run, table, "--errors", 2, "--precision", "float32", "--threads", 2)
    assert compared.stdout.count(": labelled ") == 2 and "+0.0000 to +0.0000  unclear" in compared.stdout
    assert invoke("evaluate", tiny_run, table, "--against", tiny_run, "--errors", 2).stdout == compared.stdout
    assert "one run or two" in invoke("evaluate", tiny_run, tiny_run, table, "--against", tiny_run).stderr
    kept = invoke("predict", tiny_run, table, "--keep-columns", "--format", "csv").stdout
    assert kept.startswith(f"{lines_of(table)[0].strip()},rating,expected_rating,probability_1,")
