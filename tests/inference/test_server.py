import asyncio
import json
import pickle

import httpx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdsa
from hdsa.errors import HdsaError
from hdsa.inference import server, small_batches
from tests.helpers import CASES, PLUGIN, probabilities, quick_train, uncompiled

TEXTS = ["The bread was good.", "", "Never again!", "good . " * 30]


def exchange(app, *bodies):
    """Sends the requests together, with no socket."""

    async def send():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://127.0.0.1") as client:
            contents = (body if isinstance(body, bytes) else json.dumps(body) for body in bodies)
            headers = {"Content-Type": "application/json"}
            return await asyncio.gather(*(client.post("/predict", content=each, headers=headers) for each in contents))

    return asyncio.run(send())


@pytest.fixture(scope="module")
def model(tiny_run):
    return hdsa.load(tiny_run)


@pytest.fixture(scope="module")
def app(model):
    return server.application(model)


def test_requests_that_arrive_together_are_one_batch_and_each_gets_its_own_rows(model, app, monkeypatch):
    batches, answers = [], model.answers
    monkeypatch.setattr(
        model, "answers", lambda reviews, **how: batches.append(len(reviews)) or answers(reviews, **how)
    )
    queries = [
        {"texts": TEXTS[:1], "users": model.schema.users[-1:], "products": [7]},
        {"texts": []},
        {"texts": TEXTS[1:], "vectors": True},
        {"texts": TEXTS[:1], "counts": True},
    ]
    for query, response in zip(queries, exchange(app, *queries), strict=True):
        rows, expected = response.json()["predictions"], model.predict(**query)
        assert list(map(list, rows)) == list(map(list, expected))
        np.testing.assert_allclose(probabilities(rows), probabilities(expected), atol=1e-5)
    assert batches == [5]


def test_fixed_shapes_give_predicts_probabilities_for_any_size(model, tiny_run, monkeypatch):
    monkeypatch.setattr(small_batches, "WORD_LANES", [2])
    served = hdsa.load(tiny_run)
    served.scorer = small_batches.SmallBatchScorer(served)
    texts = [*TEXTS, "good " * 500, *TEXTS[::-1]]
    np.testing.assert_allclose(probabilities(served.predict(texts)), probabilities(model.predict(texts)), atol=1e-5)
    assert served.scorer._packed.experimental_get_tracing_count() == 1


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 422, "Send a JSON object"),
        (b'{"texts": ["\xff"]}', 400, "parsing the body"),
        ({"text": ["Good"]}, 422, "texts: Field required"),
        ({"texts": "Good"}, 422, "valid list"),
        ({"texts": ["Good", 5]}, 422, "texts.1: Input should be a valid string"),
        ({"texts": ["Good"], "users": []}, 422, "users has 0 entries for 1 texts"),
        ({"texts": ["Good"], "features": [[1]]}, 422, "features: Extra inputs"),
        ({"texts": [""] * 1001}, 422, "at most 1000"),
        ({"texts": ["a" * 900_000] * 5}, 413, "Too Large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_its_cause_and_spares_its_neighbour(app, body, status, cause):
    bad, good = exchange(app, body, {"texts": ["Good"]})
    assert (bad.status_code, good.status_code) == (status, 200) and cause in bad.text


STRINGS = st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | STRINGS, st.lists, max_leaves=3)


@given(
    st.dictionaries(st.sampled_from(["users", "products", "counts", "\ud800"]), VALUES, max_size=1), st.lists(STRINGS)
)
def test_no_request_is_a_server_error(app, fields, texts):
    assert exchange(app, {"texts": texts} | fields)[0].status_code in (200, 422)


def test_a_plugins_model_with_features_is_served(tiny):
    table = CASES / "reviews" / "same" / "yelp.csv"
    quick_train("run", **tiny | {"dataset": table}, encoder="bow", features=["useful", "funny"], plugin=PLUGIN)
    model = hdsa.load("run", PLUGIN)
    app = server.application(model)
    by_place, by_name, none, short, huge = exchange(
        app,
        {"texts": ["Good"], "features": [[3, None]]},
        {"texts": ["Good"], "features": [{"funny": None, "useful": 3}]},
        {"texts": ["Good"]},
        {"texts": ["Good"], "features": [[3]]},
        {"texts": ["Good"], "features": [[1e300, 0]]},
    )
    expected = probabilities(model.predict(["Good"], features=[[3, np.nan]]))
    for response in (by_place, by_name):
        np.testing.assert_allclose(probabilities(response.json()["predictions"]), expected, atol=1e-5)
    assert none.status_code == short.status_code == huge.status_code == 422 and "useful, funny" in short.text
    assert "features" in app.openapi()["components"]["schemas"]["Query"]["required"]


def test_a_taken_port_is_explained():
    with server.listen("127.0.0.1", 0) as taken, pytest.raises(HdsaError, match="Change --host or --port"):
        server.listen(*taken.getsockname())


def test_a_classifier_with_a_backbone_is_pickled_and_served(backbone):
    with uncompiled():
        classifier = hdsa.Classifier(encoder="pretrained", backbone=backbone, max_steps=1)
        classifier.fit([f"{text} {number}" for number in range(5) for text in TEXTS], [1, 2] * 10)
    (response,) = exchange(server.application(pickle.loads(pickle.dumps(classifier)).model_), {"texts": TEXTS})
    served = probabilities(response.json()["predictions"])
    np.testing.assert_allclose(served, classifier.predict_proba(TEXTS), atol=1e-5)
