import json

from hdsa.cli.printing import result_text
from tests.helpers import CASES


def lines(**added):
    result = json.loads((CASES / "released" / "format-1" / "run" / "result.json").read_text())
    return [" ".join(line.split()) for line in result_text(result | {"run": "here"} | added).splitlines()]


def scores(right):
    return {"accuracy": right / 100, "n": 100, "confusion": [[right - 40, 100 - right], [0, 40]]}


def test_a_constant_predictor_of_format_1_is_called_that():
    assert "accuracy 0.2500 0.0889 to 0.5323 0.2500" in lines()
    assert "test: the model is no better than always answering the commonest label." in lines()


def test_a_lead_within_the_interval_is_called_chance():
    def remarked(right):
        printed = lines(dev=scores(right) | {"folded": None})
        return "dev: the model's lead over the commonest label is small enough to be chance." in printed

    assert remarked(65) and not remarked(75)


def test_stages_sources_shares_and_findings_are_printed():
    gain = {"accuracy": {"difference": -0.45, "low": -0.6, "high": -0.3}}
    printed = lines(
        stages=[
            {"name": "naive", "kept": True, "target_test": scores(70), "gain_since": {"target_test": gain}},
            {"name": "failed", "kept": False},
            {"name": "adapt", "kept": True},
        ],
        dev_by_source={"books": scores(90), "1.50": scores(50)},
        predicted_shares={"before": [0.5, 0.5, 0, 0, 0], "after": [0.2] * 5},
        repeats={"dev": 0, "test": 7},
        unused_files=["eval.csv"],
        notes=["A note."],
    )
    assert set(printed) >= {
        "1. naive (baseline) 100 0.7000 0.6042 to 0.7811 0.6000",
        "3. adapt 12 0.2500 0.0889 to 0.5323 0.2500",
        "The model of 2. failed was not kept.",
        "The run's gain over 1. naive (baseline): -0.4500 (95% interval -0.6000 to -0.3000).",
        "1.50 100 0.5000 0.4038 to 0.5962 0.6000",
        "rating given, before adapting 50.0% 50.0% 0.0% 0.0% 0.0%",
        "test, 12 reviews (7 seen in training) score 95% interval commonest label",
        "A note.",
    }
    assert "eval.csv" not in "".join(printed)  # the log has named it
