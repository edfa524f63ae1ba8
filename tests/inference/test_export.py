import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.inference.export import _in_pieces
from tests.helpers import CASES, lines_of, probabilities, quick_train

TEXTS = ["The food was good. We didn't wait (much)!", "", "zxqv", "Bad bread. " * 60, "good " * 80, "Café 😀\n\nsoup"]
TEXTS[2] += r" <p>it&#8217;s <i>good</i> &amp; \"bad\"\n好。 bread <3"
TEXTS[3] += "The food was good."
TEXTS[4] += "bad\nbread"
INPUTS = {
    "text": TEXTS,
    "user": ["u01", "u02", "new", "", "u03", "u04"],
    "product": ["p01", "new", "p02", "p03", "p04", "p05"],
}
INPUTS["features"] = [[1, 0], [0, 2], [float("nan"), 1], [9, 9], [0, 0], [2, 1]]
SERVE = """
import json, sys, tensorflow as tf
inputs, served = json.load(sys.stdin), {}
for folder in sys.argv[1:]:
    model = tf.saved_model.load(folder)
    serve = model.signatures["serving_default"]
    specs = serve.structured_input_signature[1]
    def call(rows):
        outputs = serve(**{name: tf.constant(inputs[name], spec.dtype)[rows] for name, spec in specs.items()})
        return {name: values.numpy().astype(str).tolist() for name, values in outputs.items()}
    served[folder] = [call(rows) for rows in (slice(0, 6), slice(1, 2), slice(0, 0))]
assert "hdsa" not in sys.modules
json.dump(served, sys.stdout)
"""


def test_exports_agree_with_predict_in_a_process_without_hdsa(tiny):
    table = CASES / "reviews" / "same" / "yelp.csv"
    Path("words.csv").write_text("text,label\n" + "".join(f"bread {n},{['neg', 'pos'][n % 2]}\n" for n in range(20)))
    runs = {
        "a": {"encoder": "huapa", "dataset": table, "features": ["useful", "funny"]},
        "b": {"encoder": "bow", "dataset": "words.csv", "target": table, "method": "daml"},
        "c": {"encoder": "han", "split_by_period": False, "max_sen_len": 6, "stride": 4, "max_doc_len": 5},
        "d": {"encoder": "nsc", "target": table, "method": "cdan", "long_text": "cut", "ngram_weight": 0.5},
    }
    expected = {}
    for name, settings in runs.items():
        quick_train(f"runs/{name}", **tiny | settings, lr=0.05, max_steps=1)
        model = hdsa.load(f"runs/{name}")
        model.model.peers[model.model.chosen].encoder.batch_tokens = 120  # several pieces
        model.export(name)
        expected[name] = model.predict(
            TEXTS, INPUTS["user"], INPUTS["product"], INPUTS["features"] if name == "a" else None
        )
    process = subprocess.run(
        [sys.executable, "-c", SERVE, *runs], input=json.dumps(INPUTS), capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    for name, batches in json.loads(process.stdout).items():
        for served, rows in zip(batches, (expected[name], expected[name][1:2], []), strict=True):
            np.testing.assert_allclose(np.array(served["probabilities"], float), probabilities(rows), atol=1e-5)
            assert served["rating"] == [str(row["rating"]) for row in rows]
            assert list(map(float, served["expected_rating"])) == pytest.approx(
                [row["expected_rating"] for row in rows], abs=1e-4
            )

    manifest = json.loads(Path("a/manifest.json").read_text())
    columns = {"text": "text", "user": "user_id", "product": "business_id", "features": ["useful", "funny"]}
    assert {each["name"]: each["column"] for each in manifest["inputs"]} == columns
    assert len(manifest["embeddings"]) == 3
    for each in manifest["embeddings"]:
        stored = tf.train.load_variable("a/variables/variables", each["variable"])
        assert list(stored.shape) == each["shape"] and len(lines_of(Path("a", each["vocabulary"]))) == len(stored)


def test_reviews_are_scored_in_bounded_pieces():
    pieces = []

    def score(rows):
        pieces.append((int(rows.start), int(rows.stop)))
        return tf.range(rows.start, rows.stop, dtype=tf.float32)[:, None]

    scores = _in_pieces(score, tf.constant([5, 5, 5, 30, 5, 5, 5]), budget=10, classes=1)
    assert pieces == [(0, 2), (2, 4), (4, 6), (6, 7)]
    assert scores.numpy().ravel().tolist() == list(range(7))


def test_half_stars_without_values_in_a_numbered_folder(tiny):
    quick_train("run", **tiny, encoder="bow", max_steps=1)
    model = hdsa.load("run")
    best = probabilities(model.predict(TEXTS)).argmax(1)
    stars = [0.5, 1, 1.5, 2, 2.5]
    model.schema = replace(model.schema, scale=SimpleNamespace(classes=stars, values=None))
    model.export("served/1")
    served = tf.saved_model.load("served/1")
    outputs = served.signatures["serving_default"](text=tf.constant(TEXTS))
    assert outputs.keys() == {"rating", "probabilities"}
    assert outputs["rating"].numpy().tolist() == [stars[each] for each in best]
    assert [path.name for path in Path("served").iterdir()] == ["1"]
