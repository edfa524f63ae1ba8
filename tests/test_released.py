"""What a release stored opens in every later one. Each run adapted clean.ss to itself, and then predicted that file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from tests.helpers import CASES, CLEAN, lines_of, probabilities, quick_train, write_corpus


@pytest.mark.parametrize("stored", sorted((CASES / "released").glob("format-?")), ids=lambda path: path.name)
def test_a_released_run_predicts_reports_and_resumes(stored):
    run = shutil.copytree(stored / "run", Path("runs/old"))
    then = probabilities(map(json.loads, lines_of(stored / "predictions.jsonl")))
    np.testing.assert_allclose(probabilities(hdsa.load(run).predict_file(CLEAN)), then, atol=1e-5)
    assert hdsa.report("runs").rows == ["nscla teacher"]
    write_corpus(Path("tiny"), lines_of(CLEAN))
    result = quick_train(run, resume=True, max_steps=None, epochs=2)
    assert (result["resumed_from_step"], result["steps"]) == (4, 6)
