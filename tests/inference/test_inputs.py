import io
import json
import logging
import pydoc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hdsa
from hdsa.backend import tf
from hdsa.errors import HdsaError
from hdsa.inference.output import write_csv, write_json_lines
from tests.helpers import CLEAN, probabilities

TEXTS = ["The bread was good.", "Never again!", ""]


@pytest.fixture(scope="module")
def model(tiny_run):
    return hdsa.load(tiny_run)


@pytest.fixture
def logged(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("hdsa"), "propagate", True)  # the command line turns it off
    return caplog


def test_every_container_of_the_same_texts_scores_alike(model):
    expected = model.predict(TEXTS)
    frame = pd.DataFrame({"Review Text": [*TEXTS[:2], None], "other": [1, 2, 3]}, index=[5, 3, 9])
    lists = [tuple(TEXTS), iter(TEXTS), np.array(TEXTS), pd.Series(TEXTS, [2, 1, 0]), pa.chunked_array([TEXTS])]
    for texts in [*lists, frame, pa.Table.from_pandas(frame), {"text": TEXTS}, frame.to_dict("records")]:
        assert model.predict(texts) == expected
    assert model.predict(pd.DataFrame({"odd": TEXTS}), text_column="odd") == expected
    assert model.predict(frame[:0]) == []


def test_a_table_brings_its_users_and_products(model):
    users, products = [model.schema.users[-1]] * 3, [model.schema.products[-1]] * 3
    table = {"text": TEXTS, "user_id": users, "asin": products}
    assert model.predict(table) == model.predict(TEXTS, pd.Series(users), np.array(products)) != model.predict(TEXTS)
    with pytest.raises(HdsaError, match="brings its own users"):
        model.predict(table, users)


def test_what_is_not_text_is_refused(model):
    entries = [b"Good", 5, 1.5, None, ["Good"], ("Good", 5), tf.constant("Good"), Path("r.csv")]
    tables = [{"first": "Good", "second": "Bad"}, pd.DataFrame({"a": ["Good"]}), {"text": [5]}, {"text": [b"Good"]}]
    wholes = [b"Good", 5, None, {"Good"}, tf.constant(TEXTS), tf.constant("Good"), np.array([TEXTS]), np.array([b"a"])]
    for texts in [*(["Fine", entry] for entry in entries), *tables, *wholes]:
        for method in (model.predict, model.explain):
            with pytest.raises(HdsaError):
                method(texts)


def test_what_was_cut_or_unknown_is_reported(model, logged):
    limit = model.settings.max_doc_len * model.settings.max_sen_len
    texts = ["good good", "good qqq zzz", "qqq", "good " * (limit + 50)]
    rows = model.predict(texts, counts=True)
    counts = [[row[name] for name in ("tokens", "unknown_tokens", "cut_tokens")] for row in rows]
    assert counts == [[2, 0, 0], [3, 2, 0], [1, 1, 0], [limit + 50, 0, 50]]
    (record,) = logged.records
    assert record.levelname == "WARNING" and "1 of 4 reviews were too long for it: 50 tokens were cut" in record.message
    coverage = {"reviews": 4, "tokens": limit + 56, "unknown_tokens": 3, "cut_tokens": 50}
    assert model.evaluate(texts, labels=[1, 2, 4, 5])["coverage"] == coverage | {"cut_reviews": 1, "unread_reviews": 1}
    logged.clear()
    assert list(model.predict(texts[:1])[0]) == ["rating", "expected_rating", "probabilities"] and not logged.records


def test_kept_columns_are_never_replaced(model):
    Path("r.csv").write_text('=id,rating,text,predicted_rating\n007,five,"Good, ""very""\ngood",x\n')
    file = io.StringIO()
    write_csv(model.predict_file("r.csv", keep_columns=True, flat=True), file)
    (row,) = pd.read_csv(io.StringIO(file.getvalue()), dtype=str).to_dict("records")
    own = {"'=id": "007", "rating": "five", "text": 'Good, "very"\ngood', "predicted_rating": "x"}
    assert list(row.items())[:4] == list(own.items())
    assert int(row["predicted_predicted_rating"]) == model.predict([own["text"]])[0]["rating"]
    assert list(row)[5:7] == ["expected_rating", "probability_1"]


def test_kept_json_fields_may_be_missing_or_nested(model):
    rows = model.predict(
        [{"text": "a\rb"}, {"text": "b", "tags": ["x"], "price": np.nan}], keep_columns=True, flat=True
    )
    lines, table = io.StringIO(), io.StringIO()
    write_json_lines(rows, lines)
    write_csv(rows, table)
    assert [json.loads(line)["price"] for line in lines.getvalue().splitlines()] == [None, None]
    assert [line[:14] for line in table.getvalue().split("\n")[::2]] == [
        "text,tags,pric",
        'b,"[""x""]",,' + str(rows[1]["rating"]),
    ]
    assert '\n"a\rb",,,' in table.getvalue()


def test_explanations_show_labels_where_there_are_some(model):
    table = pd.DataFrame({"text": TEXTS, "stars": [4, None, 1]})
    for explained in (model.explain(table), model.explain(TEXTS, labels=table["stars"])):
        assert [row.get("label") for row in explained] == [4, None, 1] and "bread" in explained._repr_html_()
    assert all("label" in row for row in model.explain_file(CLEAN))
    Path("means.csv").write_text("text,rating\nGood,4\nBad,1.37\n")
    assert [row.get("label") for row in model.explain_file("means.csv")] == [None, None]


def test_bfloat16_is_close_and_only_on_request(model, tiny_run):
    texts = ["the bread was good . " * 30] * 450
    rounded = hdsa.load(tiny_run, precision="bfloat16", threads=1)
    assert 0 < abs(probabilities(rounded.predict(texts)) - probabilities(model.predict(texts[:1]))).max() < 0.02
    assert (model.scorer.dtype, rounded.scorer.dtype, rounded.scorer.threads) == (tf.float32, tf.bfloat16, 1)
    with pytest.raises(HdsaError, match="--precision 'half'"):
        hdsa.load(tiny_run, precision="half")


def test_dir_and_help_show_the_api():

    assert {"train", "load", "Classifier", "Settings"} <= set(dir(hdsa)) and "import_module" not in dir(hdsa)
    shown = pydoc.plain(pydoc.render_doc(hdsa))
    assert "class Classifier" in shown and "Loads a run's best model" in shown
