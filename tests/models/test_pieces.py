"""From a review to windows of a backbone's word pieces, and back to its words."""

from itertools import chain
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdsa.data.review import Review
from hdsa.data.text.pieces import Pieces, _as_written
from hdsa.data.text.windows import windows
from hdsa.registry import Registry


@pytest.fixture(scope="module")
def pieces(backbone):
    return Pieces(Path(backbone))


def limits(**settings):
    return Registry().resolve({"encoder": "pretrained"} | settings)


def spelled(pieces, texts):
    """Each window, without its two marks."""
    split = np.split(texts.tokens, np.cumsum(texts.sentence_lengths)[:-1])
    assert {(pieces.words[window[0]], pieces.words[window[-1]]) for window in split} == {("[CLS]", "[SEP]")}
    return [" ".join(pieces.words[piece] for piece in window[1:-1]).replace(" ##", "") for window in split]


def test_case_and_other_scripts_reach_the_backbone(pieces):
    texts = pieces.read([Review("The tea<br />好吃。")], limits()).texts
    assert spelled(pieces, texts) == ["The tea 好 吃 。"]


def test_tokens_are_joined_up_again():
    tokens = "we did n't say `` no '' -lrb- it 's $ 5 , or 10 % -rrb- . <sssss> fine !!"
    assert _as_written([Review(tokens, "tokens")]) == ["we didn't say \"no\" (it's $ 5, or 10%). fine!!"]


def test_windows_hold_whole_sentences_and_a_long_review_loses_its_middle(pieces):
    reviews = [Review("a b. c. d e f. g h. i j k. l. m."), Review(" "), Review("abcdefg Z")]
    indexed = pieces.read(reviews, limits(max_sen_len=7, max_doc_len=3))
    assert spelled(pieces, indexed.texts) == ["a b . c .", "d e f .", "l . m .", "abcde", "##fg [UNK]"]
    assert indexed.texts.review_lengths.tolist() == [3, 0, 2]
    assert [counts.tolist() for counts in indexed[1:]] == [[20, 0, 8], [0, 0, 1], [7, 0, 0]]


@given(st.lists(st.integers(1, 12), max_size=12), st.integers(1, 8), st.integers(1, 5))
def test_windows_keep_order_and_limits(sentences, room, most):
    length = sum(sentences)
    kept = windows(np.cumsum(sentences).tolist(), length, room, most)
    places = list(chain(*kept))
    assert len(kept) <= most and all(0 < len(window) <= room for window in kept)
    assert places == sorted(set(places))
    assert len(kept) == most or places == list(range(length))
    assert not length or (places[0] == 0 and (most == 1 or places[-1] == length - 1))


@pytest.mark.parametrize(
    ("review", "shaded"),
    [
        (Review("The  ox isn't 好吃"), ["The"] * 4 + ["ox"] * 2 + ["isn't"] * 5 + ["好", "吃", "吃"]),
        (Review("is n't <sssss> -lrb- the", "tokens"), ["is"] * 3 + ["n't"] * 3 + ["-lrb-", "the", "the"]),
    ],
)
def test_each_piece_points_at_its_word_in_the_text(pieces, review, shaded):
    alignment = pieces.align([Review(""), review], limits())
    assert [review.text[slice(*alignment.spans[word])] for word in alignment.word_of_token] == shaded
