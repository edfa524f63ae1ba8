"""Results, as people read them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from tabulate import tabulate

from hdsa.scoring.metrics import METRICS, completed

Scores = Mapping[str, Any]
MEASURED = ("score", "95% interval", "commonest label")


def corpus_title(record: Mapping[str, Any]) -> str:
    notes = {True: " (the published files)", False: " (not the published files)", None: ""}
    return record["name"] + (" (synthetic)" if record["synthetic"] else notes[record["matches_published"]])


def _corpora(data: Mapping[str, Any]) -> str:
    return " to ".join(corpus_title(data[side]) for side in ("source", "target") if data[side])


def _table(rows: Iterable[Sequence[Any]], headers: Sequence[str]) -> str:
    return tabulate(rows, headers, disable_numparse=True)


def _interval(ends: Sequence[float]) -> str:
    return "{:.4f} to {:.4f}".format(*ends)


def _measured(scores: Scores, name: str) -> list[str]:
    """A score, its interval, and the commonest label's score."""
    interval = _interval(scores["intervals"][name]) if name in scores["intervals"] else ""
    return [f"{scores[name]:.4f}", interval, f"{scores['commonest'][name]:.4f}"]


def _remarks(split: str, scores: Scores) -> Iterator[str]:
    if scores["folded"]:
        yield f"{split}: {scores['folded']}"
    if not scores["beats_commonest"]:
        yield f"{split}: the model is no better than always answering the commonest label."
    elif scores["intervals"]["accuracy"][0] <= scores["commonest"]["accuracy"]:
        yield f"{split}: the model's lead over the commonest label is small enough to be chance."


def scores_table(splits: Mapping[str, Scores], confusion_of: str, repeats: Mapping[str, int] | None = None) -> str:
    splits = {split: completed(scores) for split, scores in splits.items()}
    blocks = []
    for split, scores in splits.items():
        rows = [[metric.title, *_measured(scores, name)] for name, metric in METRICS.items() if name in scores]
        seen = f" ({repeats[split]:,} seen in training)" if repeats and repeats.get(split) else ""
        table = _table(rows, [f"{split}, {scores['n']:,} reviews{seen}", *MEASURED])
        blocks.append("\n".join([table, *_remarks(split, scores)]))
    scores = splits[confusion_of]
    confusion = tabulate(scores["confusion"], scores["classes"], showindex=scores["classes"])
    return "\n\n".join([*blocks, f"Confusion on {confusion_of} (rows: true, columns: predicted)\n{confusion}"])


def _accuracies(title: str, scored: Mapping[str, Scores]) -> str:
    rows = [[name, f"{scores['n']:,}", *_measured(completed(scores), "accuracy")] for name, scores in scored.items()]
    return _table(rows, [title, "reviews", *MEASURED])


def _stages(result: Mapping[str, Any], split: str) -> str:
    """The first stage is the baseline of those that follow it. The last one's scores are the run's own."""
    if len(stages := result.get("stages", ())) < 2:
        return ""
    scored, remarks = {}, []
    for number, stage in enumerate(stages, 1):
        name = f"{number}. {stage['name']}" + " (baseline)" * (number == 1)
        if scores := stage.get(split) or (stage["kept"] and number == len(stages) and result[split]):
            scored[name] = scores
        if not stage["kept"]:
            remarks.append(f"The model of {name} was not kept.")
        if gain := stage.get("gain_since", {}).get(split):
            figures = "{difference:+.4f} (95% interval {low:+.4f} to {high:+.4f})".format(**gain["accuracy"])
            remarks.append(f"The run's gain over {name}: {figures}.")
    return "\n".join([_accuracies(f"{split} accuracy by stage", scored)] * bool(scored) + remarks)


def _estimate(estimate: Mapping[str, Any]) -> str:
    rows = [
        [name, f"{each['n']:,}", f"{each['accuracy']:.4f}", _interval(each["interval"]), f"{each['commonest']:.4f}"]
        for name, each in {"before refining": estimate["before"], f"after, {estimate['method']}": estimate}.items()
    ]
    table = _table(rows, ["estimated target accuracy", "labels", *MEASURED])
    unclear = estimate["interval"][0] <= estimate["commonest"]
    return table + "\nThese labels do not show that the model beats the commonest label." * unclear


def _predicted_shares(shares: Mapping[str, Sequence[float]], classes: Sequence[Any]) -> str:
    titles = {
        "before": "rating given, before adapting",
        "after": "rating given, after adapting",
        "mean_probability": "mean probability, after adapting",
    }
    rows = [[title, *(f"{share:.1%}" for share in shares[name])] for name, title in titles.items() if name in shares]
    return _table(rows, ["shares on the target", *map(str, classes)])


def _findings(result: Mapping[str, Any]) -> Iterator[str]:
    """What was found in the files is logged when they are read, and is not said again."""
    if result["oracle"]:
        yield "ORACLE: the epoch was chosen with the target's dev labels."
    yield from result.get("notes", ())


def result_text(result: Mapping[str, Any]) -> str:
    splits = {name: result[name] for name in ("dev", "test", "target_dev", "target_test") if result.get(name)}
    shown = "target_test" if "target_test" in splits else "test"
    lines = [
        f"{_corpora(result['data'])}: best epoch {result['best_epoch']} of {result['epochs']}",
        "dev and test are the source's reviews. They do not tell how good the model is on the target."
        * bool(result["data"]["target"]),
        scores_table(splits, shown, result.get("repeats")),
        _accuracies("dev accuracy by source", result["dev_by_source"]) if result.get("dev_by_source") else "",
        _stages(result, shown),
        _predicted_shares(shares, result["dev"]["classes"]) if (shares := result.get("predicted_shares")) else "",
        _estimate(result["target_estimate"]) if result.get("target_estimate") else "",
        "\n".join(_findings(result)),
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
