"""The run folders here are made up, so that each figure can be worked out on paper."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hdsa
from hdsa.runs.folder import RunFolder, save_arrays
from hdsa.studies.page import proxy_a_distance, write_page
from tests.helpers import CLEAN, lines_of, quick_train, rated, write_corpus

SIZE = 400


@pytest.fixture
def add_run(tiny_run):
    def add(name, dev, test, result=(), **settings):
        """The first `test` share of the test reviews is right."""
        folder = RunFolder(shutil.copytree(tiny_run, Path("runs", name)))
        manifest, stored = folder.read_manifest(), json.loads(folder.result.read_text())
        manifest["settings"] |= settings
        stored["dev"]["accuracy"], stored["test"]["accuracy"] = dev, test
        folder.manifest.write_text(json.dumps(manifest))
        folder.result.write_text(json.dumps(stored | dict(result)))
        guesses = np.eye(5)[(np.arange(SIZE) >= round(test * SIZE)).astype(int)]
        save_arrays(folder.scores("test"), {"label": np.zeros(SIZE, int), "probabilities": guesses})

    return add


def test_figures_against_values_worked_out_by_hand(add_run):
    for seed, test in enumerate([0.50, 0.60, 0.70]):
        add_run(f"plain{seed}", 0.5, test, seed=seed, method="naive")
        add_run(f"best_on_dev{seed}", 0.7, test + 0.1, seed=seed, method="dann", lr=0.1)
        add_run(f"best_on_test{seed}", 0.6, 0.99, seed=seed, method="dann", lr=0.2)
    table = hdsa.report("runs", baseline="naive")
    naive, dann = table.cells["naive", "tiny"], table.cells["dann", "tiny"]
    assert (naive.mean, naive.deviation, naive.n, dann.mean) == pytest.approx((0.6, 0.1, 3, 0.7))
    # Averaged over seeds, 30% of the reviews gain 1/3 and the rest nothing.
    margin = 1.96 * (0.3 * 0.7 / SIZE) ** 0.5 / 3
    assert dann.difference == pytest.approx((0.1, 0.1 - margin, 0.1 + margin), abs=0.002)
    assert "60.0 ± 10.0 (n=3)" in table.text() and "picked lr=0.1 on dev" in table.text()
    assert r"60.0 $\pm$ 10.0" in table.text("latex") and r"accuracy \%" in table.text("latex")
    assert table.text("markdown").startswith("| test accuracy %")
    assert table.text("csv").splitlines()[2].startswith("naive,tiny,accuracy,0.6,")
    assert hdsa.report("runs", by="lr").cells["dann lr=0.2", "tiny"].mean == pytest.approx(0.99)


def test_other_code_is_named_and_names_stay_text(add_run):
    add_run("a", 0.5, 0.5, method="=1+1<script>")
    add_run("b", 0.5, 0.5, {"code": "other"})
    table = hdsa.report("runs")
    assert any("MIXED: a and b differ in code" in note for note in table.notes)
    assert "\n'=1+1" in table.text("csv")
    write_page(table, "page.html")
    assert "<script>" not in Path("page.html").read_text(encoding="utf-8")


def test_oracles_and_folds_are_marked_and_the_page_has_every_plot(tiny):
    target = write_corpus(Path("ten"), rated(lines_of(CLEAN), lambda rating: 2 * rating))
    for select in ("dev", "target-dev"):
        quick_train(f"runs/{select}", **tiny, encoder="bow", target=target, method="dann", select=select)
    table = hdsa.report("runs")
    assert table.rows == ["bow dann", "bow dann (oracle)"]
    assert "† tiny → ten: labels folded from 10 to 5 classes." in table.notes
    write_page(table, "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 1 + 2 + 1 + 2 and "proxy A-distance" in page


def test_proxy_a_distance():
    source, target = np.random.default_rng(0).normal(size=(2, 500, 3))
    assert proxy_a_distance(source, target) < 0.2
    assert proxy_a_distance(source, target + 10) == 2
