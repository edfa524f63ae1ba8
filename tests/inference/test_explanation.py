import json
import re
from html import unescape
from pathlib import Path

import pytest

import hdsa
from hdsa.data.review import Review
from hdsa.errors import HdsaError
from hdsa.inference.explanation import Explanations, explanations, write_page


@pytest.fixture(scope="module")
def model(tiny_run):
    return hdsa.load(tiny_run)


def explained(model, *reviews):
    return Explanations(model, explanations(model, reviews))


def test_the_true_label_is_shown_when_there_is_one(model):
    zero, unlabelled = rows = explained(model, Review("Bad.", label=0), Review("Good."))
    assert json.loads(json.dumps(zero))["label"] == 0 and "label" not in unlabelled
    assert re.findall("True label: <strong>(.*?)<", rows._repr_html_()) == ["0"]


def test_the_unread_middle_of_a_long_review_is_grey(model):
    text = " ".join(f"Dish{number}." for number in range(43))
    page = explained(model, Review(text))._repr_html_()
    assert re.findall('<span class="unread">(.*?)</span>', page) == [" Dish20. Dish21. Dish22. "]
    assert re.findall(r">(Dish\d+)</mark>", page) == [f"Dish{n}" for n in [*range(20), *range(23, 43)]]


def test_a_notebook_gets_text_as_text_and_keeps_its_own_style(model):
    text = '<p>Good</p> <script>alert(1)</script> <img src=x onerror="go()"> &amp; {{ 1 }}'
    rows = explained(model, Review(text, label="<i>"))
    for shown in (rows._repr_html_(), rows[0]._repr_html_()):
        assert not re.search("<(script|img|i|p|html|meta|title)[ >]", shown)
        words = "".join(re.findall('dir="auto">(.*?)</div>', shown, re.DOTALL))
        assert unescape(re.sub("<.*?>", "", words)).replace(" ", "") == text.replace(" ", "")
        (style,) = re.findall("<style>(.*?)</style>", shown, re.DOTALL)
        selectors = [each for rule in style.strip().splitlines() for each in rule.partition("{")[0].split(",")]
        assert all(selector.split()[0] == ".hdsa" for selector in selectors)


def test_a_notebook_says_how_many_it_leaves_out(model):
    shown = explained(model, *[Review("")] * 53)._repr_html_()
    assert shown.count("<article>") == 50 and "3 more" in shown


def test_a_page_without_an_expected_rating(model):
    (row,) = explained(model, Review("Good."))
    del row["expected_rating"]
    write_page(model, [row], Path("page.html"))
    assert "expected" not in Path("page.html").read_text(encoding="utf-8")


def test_a_page_replaces_an_earlier_page_but_never_its_own_input(model):
    Path("in.html").write_text("Good bread.\n")
    with pytest.raises(HdsaError, match=r"in\.html"):
        model.explain_file("in.html", out="in.html")
    assert Path("in.html").read_text() == "Good bread.\n"
    for text in ("First", "Second"):
        model.explain([text], out="page.html")
    assert "Second" in Path("page.html").read_text(encoding="utf-8")
