import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hdsa
from hdsa.config import DataSettings
from hdsa.data.review import Review
from hdsa.data.text.texts import Texts, cut
from hdsa.data.text.vocabulary import RESERVED, Vocabulary
from tests.helpers import probabilities

VOCABULARY = Vocabulary([*RESERVED, *"abcdefg.", "good", "bad"])


def read(text, **settings):
    """The sentences that a model reads, and how many tokens it does not."""
    indexed = VOCABULARY.read([Review(text)], DataSettings(**settings))
    sentences = np.split(indexed.texts.tokens, np.cumsum(indexed.texts.sentence_lengths)[:-1])
    return [" ".join(VOCABULARY.words[token] for token in sentence) for sentence in sentences], indexed.cut[0]


def test_a_long_sentence_goes_on_in_the_next():
    assert read("a b c d e f g", max_sen_len=3) == (["a b c", "d e f", "g"], 0)
    assert read("a " * 54 + "good") == ([" ".join("a" * 50), "a a a a good"], 0)


def test_a_long_review_keeps_its_start_and_its_end():
    assert read("good. " + "a b . " * 60 + "bad.") == (["good .", *["a b ."] * 38, "bad ."], 22 * 3)
    assert read("a b c d e f g", max_sen_len=1, max_doc_len=3, split_by_period=False) == (["a", "b", "g"], 4)


def test_the_papers_cut_keeps_only_the_starts():
    assert read("a b c . d . e", max_sen_len=2, max_doc_len=2, long_text="cut") == (["a b", "d ."], 3)
    assert read("a b c d e", max_sen_len=2, max_doc_len=2, long_text="cut", split_by_period=False) == (
        ["a b", "c d"],
        1,
    )


@pytest.mark.parametrize("opening", ["the " * 54, "The food. " * 45, "the food\n" * 45])
def test_a_late_verdict_counts(tiny_run, opening):
    praise, abuse = probabilities(hdsa.load(tiny_run).predict([opening + "good", opening + "bad"]))
    assert abs(praise - abuse).max() > 1e-5


@pytest.mark.parametrize("long_text", ["wrap", "cut"])
@pytest.mark.parametrize("stride", [None, 2, 3])
@given(st.lists(st.lists(st.integers(1, 9), max_size=6), max_size=4))
def test_the_limits_agree_with_plain_lists(long_text, stride, reviews):
    def parts(run):
        return [run[:3]] + (parts(run[stride or 3 :]) if len(run) > 3 and (stride or long_text == "wrap") else [])

    expected, total = [], 0
    for lengths in reviews:
        kept = []
        for length in [sum(lengths)] if stride and lengths else lengths:
            kept += parts(list(range(total, total + length)))
            total += length
        expected.append(kept[:3] + kept[-2:] if long_text == "wrap" and len(kept) > 5 else kept[:5])
    whole = Texts(np.arange(total), np.array([n for r in reviews for n in r], int), np.array([*map(len, reviews)], int))
    settings = DataSettings(
        max_sen_len=3, max_doc_len=5, stride=stride, split_by_period=not stride, long_text=long_text
    )
    texts, _ = cut(whole, settings)
    assert texts.review_lengths.tolist() == list(map(len, expected))
    assert texts.sentence_lengths.tolist() == [len(part) for review in expected for part in review]
    assert texts.tokens.tolist() == [token for review in expected for part in review for token in part]
