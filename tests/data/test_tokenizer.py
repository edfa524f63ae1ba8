import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdsa.data.review import Review
from hdsa.data.text.spans import spans_of, visible
from hdsa.data.text.tokenizer import cleaned, tokenised, unescape
from hdsa.data.text.vocabulary import words_of
from tests.helpers import CASES, lines_of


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


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "good soup\nslow waiter\r\nfair price": "good soup <sssss> slow waiter <sssss> fair price",
        "good soup<br>4.5 stars\n\n": "good soup <sssss> 4.5 stars",
        r"good soup\nslow waiter": "good soup <sssss> slow waiter",
        "The soup was\ngood. We left": "the soup was good . <sssss> we left",
        'It was\n"good."': "it was `` good . ''",
    }.items(),
)
def test_a_line_break_ends_a_sentence_where_the_text_has_no_other_sign(text, expected):
    assert tokens(text) == expected


PUBLIC = {
    "html.csv": [
        "salt & pepper in one jar .",
        "the `` steel '' blade is plastic .",
        "it does n't close , and i do n't know why .",
        "i prefer the green tea to this one .",
        "it is fine . <sssss> nothing `` special '' .",
    ],
    "escaped-newlines.csv": [
        "good soup . <sssss> great bread too .",
        "we waited an hour never again .",
        "the `` fresh '' fish was frozen .",
        "nice room . <sssss> friendly staff .",
        "pros : - cheap <sssss> cons : - slow",
    ],
    "chinese.csv": [
        "面 条 很 筋 道 \uff0c 汤 也 够 热 。 <sssss> 下 次 还 点 这 家 \uff01",
        "等 了 两 个 钟 头 才 到 。 <sssss> 饺 子 全 都 破 了 。",
        "包 装 很 严 实 。 <sssss> 老 板 还 多 送 了 一 份 小 菜 。",
        "米 饭 是 硬 的 \uff01 <sssss> 鸡 肉 也 没 有 熟 。",
        "价 格 公 道 \uff0c 分 量 比 想 象 的 多 。",
        "少 送 了 一 杯 豆 浆 \uff1f <sssss> 打 电 话 也 没 人 接 。",
    ],
}


@pytest.mark.parametrize("name", PUBLIC)
def test_texts_of_public_files(name):
    _, *rows = csv.reader(lines_of(CASES / "public" / name))
    assert tokenised([Review(text) for _, text in rows]) == PUBLIC[name]


def test_chinese_beside_other_text():
    assert tokens('iPhone很"好"。。。30元') == "iphone 很 '' 好 '' 。 。 。 <sssss> 30 元"


def test_text_that_only_looks_like_markup_survives():
    texts = ["I <3 it", "a < b > c", "a<b and c>d", "<sigh> Fine", "AT&T; R&B", "&#; &nope;", r"good\bad :\ ", ""]
    assert cleaned(texts) == texts


def test_cleaning_keeps_case_and_reads_every_kind_of_entity():
    texts = {
        "Caf&eacute; &Eacute; &#x1F600; &#039; &#146;": "Café É 😀 ' \u2019",
        "&amp;quot;Twice&amp;quot; &amp;amp;": '"Twice" &',
        "&lt;b&gt; &lt;3": "<b> <3",
        "&#xD800; &#9999999;": "\ufffd \ufffd",
        "<A HREF='x>y' target=_blank>Un<B>real</B></A><BR/>": "Unreal\n",
    }
    assert cleaned(list(texts)) == list(texts.values())
    assert cleaned([]) == []


def spelled(text):
    return [text[slice(*span)] for span in spans_of(text, words_of(tokens(text), sparse=False), raw=True)]


def test_spans_point_past_markup_into_the_text_as_written():
    text = r'<a href="tea">Tea</a> &amp; caf&eacute; doesn&#8217;t\nn \"go\" 好吃'
    assert spelled(text) == ["Tea", "&amp;", "caf&eacute;", "does", "n&#8217;t", "n", r"\"", "go", r"\"", "好", "吃"]


PARTS = ["<b>", "</p>", "<br>", "&amp;", "&#39;", "&quot;", "&lt;", r"\n", r"\"", "<", "&", "b", "Go", " ", ".", "好"]


@given(st.lists(st.sampled_from(PARTS), max_size=12).map("".join))
def test_spans_and_tokens_see_the_same_text(text):
    assert [visible(text)[0]] == cleaned([text])
    written = "".join(visible(piece)[0] for piece in spelled(text))
    assert written == "".join(cleaned([text])[0].split())
