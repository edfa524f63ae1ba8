"""What a release stored opens in every later one. Each run adapted clean.ss to itself, and then predicted that file."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.errors import HdsaError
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


def test_a_format_1_run_resumes_with_its_upgraded_plugin_but_with_no_new_setting():
    run = shutil.copytree(CASES / "released" / "format-1" / "run", Path("old"))
    write_corpus(Path("tiny"), lines_of(CLEAN))
    manifest = json.loads((run / "run.json").read_text("utf-8"))
    manifest["provenance"]["plugins"] = {"mine.py": "0" * 64}
    (run / "run.json").write_text(json.dumps(manifest))
    Path("mine.py").write_text("from hdsa.models.methods.naive import Naive\nHOOKS = []")
    with pytest.raises(HdsaError, match=r"line 1.*Import from hdsa\.plugin"):
        hdsa.train(out=run, resume=True, plugin="mine.py")
    Path("mine.py").write_text("from hdsa.plugin import Naive\nHOOKS = []")
    assert hdsa.train(out=run, resume=True, plugin="mine.py")["steps"] == 4
    with pytest.raises(HdsaError, match=r"teacher_every \(32, then 2\)"):
        hdsa.train(out=run, resume=True, plugin="mine.py", teacher_every=2)
