"""Results, as people read them."""

from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

SCORES = {"accuracy": "accuracy", "rmse": "RMSE", "mae": "MAE", "macro_f1": "macro-F1", "roc_auc": "ROC-AUC"}
SCORES |= {"pr_auc": "PR-AUC", "calibration_error": "calibration error"}


def corpus_title(record: Mapping[str, Any]) -> str:
    notes = {True: " (the published files)", False: " (not the published files)", None: ""}
    return record["name"] + (" (synthetic)" if record["synthetic"] else notes[record["matches_published"]])


def _corpora(data: Mapping[str, Any]) -> str:
    return " to ".join(corpus_title(data[side]) for side in ("source", "target") if data[side])


def scores_table(splits: Mapping[str, Mapping[str, Any]], confusion_of: str) -> str:
    shown = [name for name in SCORES if any(name in scores for scores in splits.values())]
    rows = [[split, scores["n"], *map(scores.get, shown)] for split, scores in splits.items()]
    notes = [f"{split}: {scores['folded']}" for split, scores in splits.items() if scores["folded"]]
    scores = splits[confusion_of]
    confusion = tabulate(scores["confusion"], scores["classes"], showindex=scores["classes"])
    table = tabulate(rows, ["", "reviews", *map(SCORES.__getitem__, shown)], floatfmt=".4f")
    return "\n".join([table, *notes, "", f"Confusion on {confusion_of} (rows: true, columns: predicted)", confusion])


def result_text(result: Mapping[str, Any]) -> str:
    splits = {name: result[name] for name in ("dev", "test", "target_dev", "target_test") if result.get(name)}
    lines = [
        f"{_corpora(result['data'])}: best epoch {result['best_epoch']} of {result['epochs']}",
        "ORACLE: the epoch was chosen with the target's dev labels." if result["oracle"] else "",
        scores_table(splits, "target_test" if "target_test" in splits else "test"),
        f"No target score. {result['target_unscored']}" if result["target_unscored"] else "",
        f"{result['seconds']:.0f} s, training at {result['train_docs_per_s']:,.0f} reviews/s. Saved in {result['run']}",
    ]
    return "\n\n".join(filter(None, lines))


def statistics_text(prepared: Mapping[str, Any]) -> str:
    counts = ["reviews", "sentences", "tokens", "empty_reviews"]
    rows = [
        [name, *map(split.get, counts), f"{split['unknown_share']:.2%}", f"{split['cut_share']:.2%}"]
        for name, split in prepared["splits"].items()
    ]
    table = tabulate(rows, ["", "reviews", "sentences", "tokens", "empty", "unknown", "cut off"], intfmt=",")
    labels = ", ".join(f"{label}: {count:,}" for label, count in prepared["splits"]["train"]["labels"].items())
    return f"{_corpora(prepared['data'])}: {prepared['words']:,} words\n\n{table}\n\nTraining labels: {labels}"
