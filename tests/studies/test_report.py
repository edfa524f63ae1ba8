"""The run folders here are made up, so that each figure can be worked out on paper."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import hdsa
from hdsa.cli import main
from hdsa.data.corpus.ratings import Comparison
from hdsa.runs.folder import RunFolder, save_arrays
from hdsa.scoring.metrics import score
from hdsa.studies.page import write_report
from hdsa.studies.plots import proxy_a_distance
from tests.helpers import CLEAN, lines_of, quick_train, rated, write_corpus

SIZE = 400


@pytest.fixture
def add_run(tiny_run):
    def add(name, dev, test, result=(), size=SIZE, source=(), **settings):
        """The first `test` share of the test reviews is right. The five ratings are equally common."""
        folder = RunFolder(shutil.copytree(tiny_run, Path("runs", name)))
        manifest, stored = json.loads(folder.manifest.read_text()), json.loads(folder.result.read_text())
        manifest["settings"] |= settings
        truth = np.arange(size) % 5
        guesses = np.eye(5)[(truth + (np.arange(size) >= round(test * size))) % 5]
        stored["dev"]["accuracy"], stored["test"] = dev, score(truth, guesses, Comparison({}, [1, 2, 3, 4, 5]))
        stored["data"]["source"] |= source
        folder.manifest.write_text(json.dumps(manifest))
        folder.result.write_text(json.dumps(stored | dict(result)))
        save_arrays(folder.scores("test"), {"label": truth, "probabilities": guesses})

    return add


def test_figures_against_values_worked_out_on_paper(add_run):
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
    assert table.text("markdown").startswith("| test accuracy %")
    assert table.text("csv").splitlines()[2].startswith("naive,tiny,accuracy,0.6,")
    assert hdsa.report("runs", by="lr").cells["dann lr=0.2", "tiny"].mean == pytest.approx(0.99)


def test_latex_has_booktabs_rules_and_the_best_in_bold(add_run):
    add_run("a", 0.5, 0.5, method="my_own")
    add_run("b", 0.5, 0.6, method="other")
    assert hdsa.report("runs").text("latex").splitlines()[:12] == [
        r"\begin{tabular}{lc}",
        r"\toprule",
        r"test accuracy \% & tiny \\",
        r"\midrule",
        r"my\_own & 50.0 {\scriptsize (n=1) (45.1--54.9)} \\",
        r"other & \textbf{60.0} {\scriptsize (n=1) (55.1--64.7)} \\",
        r"\midrule",
        r"commonest label & 20.0 \\",
        r"split & test \\",
        r"reviews & 400 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]
    assert r"other & \textbf{0.640}" in hdsa.report("runs", metric="mae").text("latex")


def test_a_model_no_better_than_the_commonest_label_is_called_that(add_run):
    add_run("a", 0.5, 0.2, method="constant")
    add_run("b", 0.5, 0.21, {"not_adapted": True}, method="learns")
    assert hdsa.report("runs").notes == [
        "‡ constant on tiny: no better than the commonest label, in 1 of 1 runs.",
        "NOT ADAPTED: the model of b never trained on its target.",
    ]


@pytest.mark.parametrize(
    ("paths", "columns"),
    [
        (["/data/books/reviews.csv", "/data/dvd/reviews.csv"], r"books/reviews.csv dvd/reviews.csv"),
        (["reviews.csv", "reviews.csv"], r"reviews #\w{6} reviews #\w{6}"),
    ],
)
def test_corpora_of_one_name_are_separate_columns(add_run, paths, columns):
    for path, size in zip(paths, (400, 200), strict=True):
        source = {"name": "reviews", "checksums": {"train": "same", "test": str(size)}}
        add_run(f"a{size}", 0.5, 0.5, size=size, source=source, dataset=[path], method="naive")
        add_run(f"b{size}", 0.5, 0.6, size=size, source=source, dataset=[path], method="dann")
    table = hdsa.report("runs", baseline="naive")
    assert re.fullmatch(columns, " ".join(table.columns))
    assert [table.cells["dann", column].n for column in table.columns] == [1, 1]
    assert table.cells["dann", "mean"].difference[0] == pytest.approx(0.1)


def test_runs_on_other_reviews_get_no_paired_difference(add_run):
    add_run("a", 0.5, 0.5, split_seed=0)
    add_run("b", 0.5, 0.6, split_seed=1)
    table = hdsa.report("runs", baseline="nscupa naive split_seed=0")
    assert not any(cell.difference for cell in table.cells.values()) and "different reviews" in table.text()


def test_the_page_never_replaces_a_users_file(tiny_run):
    Path("reviews.csv").write_text("text,label\n")
    result = CliRunner().invoke(main, ["report", str(tiny_run), "--html", "reviews.csv"])
    assert result.exit_code == 1 and "not a page that hdsa wrote" in result.output
    assert Path("reviews.csv").read_text() == "text,label\n"


def test_other_code_is_named_and_names_stay_text(add_run):
    add_run("a", 0.5, 0.5, method="=1+1<script>")
    add_run("b", 0.5, 0.5, {"code": "other"})
    table = hdsa.report("runs")
    assert any("MIXED: a and b differ in code" in note for note in table.notes)
    assert "\n'=1+1" in table.text("csv")
    write_report(table, "page.html")
    assert "<script>" not in Path("page.html").read_text(encoding="utf-8")


def test_oracles_and_folds_are_marked_and_the_page_has_every_plot(tiny):
    target = write_corpus(Path("ten"), rated(lines_of(CLEAN), lambda rating: 2 * rating))
    for select in ("dev", "target-dev"):
        quick_train(f"runs/{select}", **tiny, encoder="bow", target=target, method="dann", select=select)
    table = hdsa.report("runs")
    assert table.rows == ["bow dann", "bow dann (oracle)"]
    assert "† tiny → ten: labels folded from 10 to 5 classes." in table.notes
    write_report(table, "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("<img") == 3 + 2 + 1 + 2 and "proxy A-distance" in page
    assert "<td>target test" in page and "<dt>hidden-size</dt> <dd>8</dd>" in page and "<td>target-dev</td>" in page


def test_proxy_a_distance():
    source, target = np.random.default_rng(0).normal(size=(2, 500, 3))
    assert proxy_a_distance(source, target) < 0.2
    assert proxy_a_distance(source, target + 10) == 2
