"""hdsa 0.1.0 adapted clean.ss to itself for four steps with a tiny BERT, and then predicted that file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from tests.helpers import CLEAN, lines_of, probabilities, quick_train, write_corpus

pytest.importorskip("tokenizers")


@pytest.fixture(autouse=True)
def _stored_files():
    shutil.copytree(Path(__file__).parent / "format-1-pretrained", ".", dirs_exist_ok=True)


def test_it_predicts_as_it_did_and_explains_by_sentence():
    shutil.rmtree("bert")
    model, then = hdsa.load("run"), probabilities(map(json.loads, lines_of("predictions.jsonl")))
    np.testing.assert_allclose(probabilities(model.predict_file(CLEAN)), then, atol=1e-5)
    (explained,) = model.explain(["The tea. It didn't help."], users=["u01"])
    assert [sentence["tokens"] for sentence in explained["sentences"]] == [
        ["the", "tea", "."],
        ["it", "did", "n't", "help", "."],
    ]


def test_it_resumes():
    write_corpus(Path("tiny"), lines_of(CLEAN))
    result = quick_train("run", resume=True, max_steps=None, epochs=2)
    assert (result["resumed_from_step"], result["steps"]) == (4, 6)
