import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.errors import HdsaError
from hdsa.inference.output import write_csv
from hdsa.runs.folder import RunFolder, load_arrays
from tests.helpers import CASES, CLEAN, lines_of, probabilities, quick_train, rated


@pytest.fixture(scope="module")
def model(tiny_run, tmp_path_factory):
    return hdsa.load(shutil.copytree(tiny_run, tmp_path_factory.mktemp("moved") / "run"))


def test_trap_11_raw_text_scores_as_its_tokenised_form_did_in_training(model, tiny_run):
    stored = load_arrays(RunFolder(tiny_run).scores("test"))["probabilities"]
    rows = [json.loads(line) for line in lines_of(CASES / "reviews" / "same" / "yelp.jsonl")]
    texts, users, products = ([row[name] for row in rows] for name in ("text", "user_id", "business_id"))
    np.testing.assert_allclose(probabilities(model.predict(texts, users, products)), stored, atol=1e-6)
    assert abs(probabilities(model.predict(texts)) - stored).max() > 2e-6, "users and products matter"


def test_trap_5_bulk_scores_equal_single_ones(model):
    rng = np.random.default_rng(0)
    words = [*model.schema.vocabulary.words[2:30], ".", "new"]
    texts = ["", *(" ".join(rng.choice(words, rng.integers(1, 60))) for _ in range(2500)), "good . " * 3000]
    bulk = probabilities(model.predict(texts))
    assert model.scorer._ladder, "the packed layout was used"
    for row in (0, 1, 1200, 2501):
        np.testing.assert_allclose(probabilities(model.predict([texts[row]]))[0], bulk[row], atol=1e-5)


@pytest.mark.parametrize("path", sorted((CASES / "reviews" / "odd").iterdir()), ids=lambda path: path.name)
def test_odd_files_get_a_finite_row_for_each_review(model, path):
    assert np.isfinite(probabilities(model.predict_file(path))).tolist() == [[True] * 5] * 3


def test_ids_vectors_and_inert_cells(model):
    Path("r.csv").write_text('id,text\n=SUM(1),Good\n-7,\n"@x",Bad\n')
    file = io.StringIO()
    write_csv(model.predict_file("r.csv", id_column="id", vectors=True, flat=True), file)
    header, *rows = (line.split(",") for line in file.getvalue().splitlines())
    assert (header[:4], header[-1]) == (["id", "rating", "expected_rating", "probability_1"], "vector_7")
    assert [row[0] for row in rows] == ["'=SUM(1)", "-7", "'@x"]
    assert float(rows[0][2]) == pytest.approx(np.array(rows[0][3:8], float) @ np.arange(1, 6))


def test_evaluate_agrees_with_the_result_and_minds_the_scale(model, tiny):
    expected = json.loads(model.folder.result.read_text())["test"]
    for data in (tiny["dataset"], CLEAN):
        scores = model.evaluate(data)
        assert all(scores[name] == expected[name] for name in ("accuracy", "rmse", "confusion", "n"))
    Path("ten.ss").write_text("".join(rated(lines_of(CLEAN), lambda rating: 2 * rating)), encoding="utf-8")
    assert model.evaluate("ten.ss")["confusion"] == expected["confusion"]
    Path("low.ss").write_text("".join(rated(lines_of(CLEAN), lambda rating: 1 + rating % 2)), encoding="utf-8")
    with pytest.raises(HdsaError, match=r"--scale 2 or .*--scale 5"):
        model.evaluate("low.ss")
    assert model.evaluate("low.ss", scale=5)["n"] == 12


def test_wrong_arguments(model):
    for arguments in [("one string",), (["a", "b"], ["one user"]), (["a"], None, None, [[1.0]])]:
        with pytest.raises(HdsaError):
            model.predict(*arguments)
    assert model.predict([]) == []


def test_explanations_align_with_the_original_spelling(model):
    text = "It DIDN\u2019T work (at all).\n\nThe \u201cquiet\u201d fan <b>!"
    explained, empty = model.explain([text, ""], out="page.html")
    spelled = [[text[slice(*span)] for span in sentence["spans"]] for sentence in explained["sentences"]]
    assert spelled[0] == ["It", "DID", "N\u2019T", "work", "(", "at", "all", ")", "."]
    assert spelled[1][:4] == ["The", "\u201c", "quiet", "\u201d"]
    assert explained["sentences"][0]["tokens"][2:5] == ["n't", "work", "-lrb-"]
    assert sum(sentence["weight"] for sentence in explained["sentences"]) == pytest.approx(1)
    assert sum(explained["sentences"][1]["token_weights"]) == pytest.approx(1)
    assert explained["probabilities"] == pytest.approx(model.predict([text])[0]["probabilities"], abs=1e-5)
    assert empty["sentences"] == []
    page = Path("page.html").read_text(encoding="utf-8")
    assert "DID" in page and "&lt;" in page and "<b>!" not in page


def test_without_attention_weights_are_gradient_times_input(tiny):
    quick_train("run", **tiny, encoder="nsc", lr=0.05)
    model = hdsa.load("run")
    (explained,) = model.explain(["good bread"])
    table, row = model.model.peers[0].encoder.word_embedding, model.schema.vocabulary.ids["good"]
    vector, margins = table[row].numpy(), []
    for factor in (1.05, 0.95):
        table[row].assign(vector * factor)
        logits = np.log(model.predict(["good bread"])[0]["probabilities"]) * float(model.model.temperature)
        margins.append(logits.max() - logits.mean())
    assert explained["measure"] == "gradient x input"
    assert explained["sentences"][0]["token_weights"][0] == pytest.approx((margins[0] - margins[1]) / 0.1, rel=0.02)


def test_a_teacher_is_no_surer_on_the_target_than_its_first_stage(tiny):
    settings = tiny | {"encoder": "bow", "target": CLEAN, "epochs": 2, "max_steps": None, "lr": 0.05}
    quick_train("naive", **settings, method="naive")
    quick_train("run", **settings)
    model = hdsa.load("run")
    before, after = (probabilities(each.predict_file(CLEAN)).max(1).mean() for each in (hdsa.load("naive"), model))
    untempered = load_arrays(model.folder.scores("test"))["probabilities"].max(1).mean()
    assert untempered - 0.01 > after == pytest.approx(before, abs=1e-3)
    on_its_source = json.loads(model.folder.result.read_text())["test"]["calibration_error"]
    assert model.evaluate(tiny["dataset"])["calibration_error"] == pytest.approx(on_its_source, abs=1e-5)
