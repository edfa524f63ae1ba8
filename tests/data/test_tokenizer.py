import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdsa.data.review import Review
from hdsa.data.text.tokenizer import tokenised, unescape
from hdsa.data.text.vocabulary import words_of


def tokens(text):
    return tokenised([Review(text)])[0]


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "I can't (really).": "i ca n't -lrb- really -rrb- .",
        "It\u2019s \u201cfine\u201d!!! We'll see": "it 's `` fine '' !!! <sssss> we 'll see",
        "bad.really": "bad . <sssss> really",
        "Paid $3.50 at 5:30, 4/5 stars :)": "paid $ 3.50 at 5:30 , 4/5 stars : -rrb-",
        "See http://a.example/b?c=1. Mr. Lee agrees": "see http://a.example/b?c=1 . <sssss> mr. lee agrees",
        "Title\r\n\r\nwrapped\nline<br /><br />end": "title <sssss> wrapped line <sssss> end",
        'He said "no." Then... nothing': "he said `` no . '' <sssss> then ... nothing",
        "a <sssss> b": "a < sssss > b",
        " \n": "",
    }.items(),
)
def test_penn_treebank_style(text, expected):
    assert tokens(text) == expected


def test_tokenised_text_is_left_alone():
    assert tokenised([Review("did n't -lrb- ``", "tokens")]) == ["did n't -lrb- ``"]


@given(st.text(st.sampled_from("aZn't\"()[].,!?-:/ \n\té😀1"), max_size=40))
def test_no_character_is_lost_or_invented(text):
    rebuilt = "".join(map(unescape, words_of(tokens(text), sparse=False)))
    assert rebuilt.replace("''", '"').replace('"', "''") == "".join(text.lower().split()).replace('"', "''")


@given(st.text(max_size=40))
def test_any_text_gives_one_line_without_empty_sentences(text):
    line = tokens(text)
    assert line == " ".join(line.split())
    assert not line or all(sentence.strip() for sentence in line.split("<sssss>"))
