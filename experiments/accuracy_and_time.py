"""Measures accuracy against training time, and draws docs/accuracy_and_time.png.

    python experiments/accuracy_and_time.py CORPUS_FOLDER [MODEL ...]    # adds to accuracy_and_time.csv, and draws
    python experiments/accuracy_and_time.py                              # only draws

Each model runs on one thread, from a cold cache. Its time is the CPU time of its whole process.
"PyTorch e5" runs only when named. Run it from the environment that torch_transformer.py needs, with matplotlib added.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt

HERE = Path(__file__).parent
TABLE, PICTURE = HERE / "accuracy_and_time.csv", HERE.parent / "docs" / "accuracy_and_time.png"
HDSA = [HERE.parent / "run.py", "--json", "--threads=1"]
MODELS = {
    "TF-IDF": [HERE / "linear_peers.py", "tfidf"],
    "fastText": [HERE / "linear_peers.py", "fasttext"],
    "PyTorch e5": [HERE / "torch_transformer.py", "--threads=1"],
    **{f"hdsa {name}": [*HDSA, f"--encoder={name}", "--dataset"] for name in ("bow", "nscla", "pretrained")},
}


def measure(corpus: Path, model: str) -> None:
    before = os.times()
    with tempfile.TemporaryDirectory() as empty:
        command, one_thread = [sys.executable, *MODELS[model], corpus], os.environ | {"OMP_NUM_THREADS": "1"}
        output = subprocess.run(command, cwd=empty, env=one_thread, stdout=subprocess.PIPE, check=True).stdout
    seconds, scores = sum(os.times()[2:4]) - sum(before[2:4]), json.loads(output)["test"]
    with TABLE.open("a", newline="") as file:
        figures = [round(seconds), f"{100 * scores['accuracy']:.1f}", f"{scores['rmse']:.3f}"]
        csv.writer(file, lineterminator="\n").writerow([corpus.name, model, *figures])


def draw() -> None:
    with TABLE.open(newline="") as file:
        rows = list(csv.DictReader(file))
    corpora = list(dict.fromkeys(row["corpus"] for row in rows))
    figure, (panels,) = plt.subplots(1, len(corpora), figsize=(5 * len(corpora), 3.8), sharex=True, squeeze=False)
    for corpus, panel in zip(corpora, panels, strict=True):
        panel.set(title=corpus, xscale="log", xlabel="CPU seconds", ylabel="test accuracy, %")
        panel.xaxis.set_major_formatter("{x:,.0f}")
        panel.margins(0.22, 0.15)
        for row in (row for row in rows if row["corpus"] == corpus):
            point, ours = (float(row["seconds"]), float(row["accuracy"])), row["model"].startswith("hdsa")
            panel.plot(*point, "o" if ours else "s", color="tab:blue" if ours else "gray")
            panel.annotate(row["model"], point, (0, 7 if ours else -14), textcoords="offset points", ha="center")
    figure.tight_layout()
    figure.savefig(PICTURE, dpi=110)


if __name__ == "__main__":
    for name in sys.argv[2:] or [name for name in MODELS if name != "PyTorch e5" and sys.argv[1:]]:
        measure(Path(sys.argv[1]).absolute(), name)
    draw()
