import csv
import gzip
import io
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from hdsa.backend import tf
from hdsa.config import Reading
from hdsa.data.readers import Request, archives, read_reviews, reviews_of_rows
from hdsa.data.readers.formats import FORMATS
from hdsa.data.review import MAX_CHARACTERS
from hdsa.data.text.tokenizer import tokenised
from hdsa.data.text.vocabulary import words_of
from hdsa.errors import HdsaError
from tests.helpers import CASES, CLEAN

REVIEWS = CASES / "reviews"


def read(path, labelled=True, **reading):
    return list(read_reviews(Path(path), Request(Reading.parse(reading), labelled=labelled)))


def contents(path):
    reviews = read(path)
    return [(r.user, r.product, r.label, text) for r, text in zip(reviews, tokenised(reviews), strict=True)]


def written(name, text):
    Path(name).write_text(text, encoding="utf-8", newline="")
    return name


def test_clean_file():
    users, products, labels, texts = zip(*contents(CLEAN), strict=True)
    assert (len(users), len(set(users)), len(set(products)), set(labels)) == (12, 6, 5, {1, 2, 3, 4, 5})
    assert sum(text.count("<sssss>") + 1 for text in texts) == 19
    assert {"null", "nan", "café", "😀", "``"} <= set(" ".join(texts).split())


@pytest.mark.parametrize("path", sorted((REVIEWS / "same").iterdir()), ids=lambda path: path.name)
def test_files_as_people_save_them_read_like_the_clean_one(path):
    assert contents(path) == contents(CLEAN)


@pytest.mark.parametrize(
    ("name", "tokens"),
    {
        "empty-text.ss": "",
        "only-separator.ss": "",
        "unknown-words.ss": "zxqv blorptik wuzzgrel",
        "unicode-line-breaks.ss": "the food was cold .",
        "bare-quote.ss": '" the 12 " pizza was " good .',
        "text-is-null.ss": "null",
        "formula.ss": "=SUM(1,2) was printed on the bill .",
        "script-tag.ss": "the label read <script>alert(1)</script> in red .",
        "mcauley-missing-text.json": "",
        "clothing.csv": "",
    }.items(),
)
def test_odd_files(name, tokens):
    rows = contents(REVIEWS / "odd" / name)
    assert [row[2] for row in rows] == [5, 3, 1]
    assert words_of(rows[1][3], sparse=False) == tokens.split()


def test_an_index_column_is_not_a_user():
    assert contents(REVIEWS / "odd" / "clothing.csv")[0][:2] == ("unknown", "101")


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "missing-field.ss": ", line 3: 3 fields, 4 expected",
        "rating-word.ss": ", line 3: the rating 'five' is not a number",
        "rating-fraction.ss": ", line 3: the rating 3.5 is not a whole number",
        "lfs-pointer.ss": ", line 1: .*git lfs pull",
        "html-page.ss": ", line 1: this is a web page",
        "truncated.ss.gz": ": the gzip file is cut off",
        "empty.ss": ": there are no reviews",
        "no-text-column.csv": ", line 1: there is no text column.*user_id, business_id, stars, date",
        "windows-1252.ss": ", line 3: this is not UTF-8.*--encoding",
    }.items(),
)
def test_refused_files(name, message):
    with pytest.raises(HdsaError, match=re.escape(name) + message):
        read(REVIEWS / "refused" / name)


def test_another_encoding():
    reviews = read(REVIEWS / "refused" / "windows-1252.ss", encoding="cp1252")
    assert len(reviews) == 4
    assert "é" in reviews[2].text


@pytest.mark.parametrize("name", ["r.parquet", "r.tfrecord", "r.tfrecord.gz", "r.jsonl.gz"])
def test_binary_formats(name):
    rows = [json.loads(line) for line in (REVIEWS / "same" / "yelp.jsonl").read_text(encoding="utf-8").splitlines()]
    if "parquet" in name:
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), name)
    elif "jsonl" in name:
        Path(name).write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    else:
        with tf.io.TFRecordWriter(name, "GZIP" if name.endswith("gz") else "") as writer:
            for row in rows:
                example = tf.train.Example()
                example.features.feature["stars"].float_list.value.append(row["stars"])
                for column in ("text", "user_id", "business_id"):
                    example.features.feature[column].bytes_list.value.append(row[column].encode())
                writer.write(example.SerializeToString())
    assert contents(name) == contents(CLEAN)
    Path(name).write_bytes(Path(name).read_bytes()[:-60])
    with pytest.raises(HdsaError, match=name):
        read(name)


def test_only_ss_content_counts_as_tokenised():
    assert read(written("train.txt", CLEAN.read_text(encoding="utf-8")))[0].form == "tokens"
    plain = read(written("plain.txt", "Great, review it!\n\nBad.\n"), labelled=False)
    assert [(review.form, review.text) for review in plain] == [
        ("raw", "Great, review it!"),
        ("raw", ""),
        ("raw", "Bad."),
    ]


def test_unquoted_tsv_keeps_quotes_and_rows():
    texts = ['"Great" place', '"never closed', "plain", 'it is 12"']
    tsv = written("r.tsv", "label\ttext\n" + "".join(f"1\t{text}\n" for text in texts))
    assert [review.text for review in read(tsv)] == texts


def test_named_columns_and_features():
    path = written("r.csv", "what,grade,votes\nFine,pos,3\nPoor,neg,\n")
    first, second = read(path, text_column="what", label_column="grade", features=["votes"])
    assert (first.text, first.label, first.features) == ("Fine", "pos", (3.0,))
    assert str(second.features) == "(nan,)"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("text,label\na,4\nb,pos\n", "line 3: the labels mix numbers and words"),
        ("text,label\na,pos\nb,Pos\n", "line 3: .*one spelling"),
        ("text,label\na,4\nb,3.7\n", "line 3: the rating 3.7 is not a whole or half number"),
        ("text,label\na,\nb,\n", "none of its reviews has a rating"),
        ("text,shop.rating,reviews.ratings\na,4,5\n", "could each be the label"),
        ("5,Boils fast,A good kettle\n", "no text column. The columns are: 1, 2, 3"),
        ("text,label\na, b,4\n", "line 2: 3 fields, 2 expected"),
        ('text,label\na,1\n"cut off,4\n', "line 3: a quoted text is not closed"),
        ("user,text,label\nu,a,4\nTotal,,4\n", "line 3: .*total"),
        ("text,text,label\na,b,4\n", "line 1: two columns are called text"),
        pytest.param("text,label\n" + "a" * MAX_CHARACTERS + "a,4\n", "line 2: a review is limited", id="long"),
    ],
)
def test_ambiguous_tables_are_refused(text, message):
    with pytest.raises(HdsaError, match=message):
        read(written("r.csv", text))


def test_libsvm():
    reviews = read(written("r.svmlight", "+1 3:1 7:0.5 # note\n-1\n"))
    assert [(review.label, review.text) for review in reviews] == [(1, "3:1 7:0.5"), (-1, "")]
    with pytest.raises(HdsaError, match="line 2: this is not a libsvm line"):
        read(written("r.svm", "1 3:1\n0 3:x\n"))


def test_a_label_that_is_an_object_is_refused():
    with pytest.raises(HdsaError, match="line 1: the label is a list or an object"):
        read(written("r.jsonl", '{"text": "a", "label": {"value": 4}}\n'))


def test_ratings_as_sites_write_them():
    cells = ["★★★½☆", "⭐️⭐️", "4.0 out of 5 stars", "1 star", "3/5", '"2,5"', "N/A"]
    reviews = read(written("r.csv", "text,rating\n" + "".join(f"a,{cell}\n" for cell in cells)))
    assert [review.label for review in reviews] == [3.5, 2, 4, 1, 3, 2.5, None]


def test_parquet_with_nanosecond_times():
    times = pyarrow.array([1], pyarrow.timestamp("ns"))
    columns = {"text": ["a"], "label": [4], "at": times, "edits": pyarrow.ListArray.from_arrays([0, 1], times)}
    pyarrow.parquet.write_table(pyarrow.table(columns), "r.parquet")
    (review,) = read_reviews(Path("r.parquet"), Request(labelled=True, id_column="at"))
    assert (review.text, review.label, review.id) == ("a", 4, "1970-01-01 00:00:00.000000001")


def test_a_workbook_reads_like_its_csv():
    book = openpyxl.Workbook()
    book.active.append(["About this export"])
    sheet = book.create_sheet("Reviews")
    with (REVIEWS / "same" / "yelp.csv").open(encoding="utf-8", newline="") as file:
        for cells in [["Reviews of 2024"], [], *csv.reader(file)]:
            sheet.append([int(cell) if cell.isdecimal() else cell for cell in cells])
    book.save("r.xlsx")
    assert contents("r.xlsx") == contents(CLEAN)
    assert read("r.xlsx")[0].line == 4
    book.copy_worksheet(sheet)
    book.save("r.xlsx")
    with pytest.raises(HdsaError, match="several sheets may hold reviews: Reviews, Reviews Copy"):
        read("r.xlsx")


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrapped", [False, True])
def test_json_arrays(indent, wrapped):
    rows = [{"text": "a" * (MAX_CHARACTERS // 2), "stars": stars} for stars in (1, float("nan"), 5)]
    text = json.dumps({"count": 3, "reviews": rows} if wrapped else rows, indent=indent)
    assert [review.label for review in read(written("r.json", text))] == [1, None, 5]


@pytest.mark.parametrize(
    ("name", "content"),
    [("r.md", b"# Notes"), ("r.pkl", b"\x80\x04\x00"), ("r.xls", b"\xd0\xcf"), ("r.txt", b"<?xml version='1.0'?>")],
)
def test_a_file_of_an_unknown_kind_is_not_one_review_a_line(name, content):
    Path(name).write_bytes(content)
    with pytest.raises(HdsaError, match="this kind of file is not read"):
        read(name, labelled=False)


def test_archives_hold_one_file_and_expand_within_a_limit(monkeypatch):
    text = "text,label\n" + "a,1\n" * 50_000
    Path("r.csv.gz").write_bytes(gzip.compress(text.encode()))
    with ZipFile("r.zip", "w", ZIP_DEFLATED) as archive:
        archive.writestr("data/r.csv", text)
        archive.writestr("__MACOSX/._r.csv", "")
    assert next(read_reviews(Path("r.zip"), Request())).text == "a"
    monkeypatch.setattr(archives, "ALWAYS_ALLOWED_BYTES", 1000)
    for name in ("r.zip", "r.csv.gz"):
        with pytest.raises(HdsaError, match="expands to over 100 times"):
            read(name)
    with ZipFile("r.zip", "a") as archive:
        archive.writestr("other.csv", "")
    with pytest.raises(HdsaError, match="holds 2 files"):
        read("r.zip")


def test_a_review_is_never_taken_for_the_header():
    with pytest.raises(HdsaError, match="line 1: this line looks like a review"):
        read(written("r.csv", "pos,Nice\nneg,Poor\npos,Fine\n"), text_column="2", label_column="1")
    survey = written("r.csv", "What did you think of your stay?,Grade\nNice,5\n")
    assert [review.text for review in read(survey, text_column="1", label_column="2")] == ["Nice"]


def test_rows_are_kept_whole_on_request():
    file = Path(written("r.csv", "note,text,note\nx,Fine,007\n"))
    assert next(read_reviews(file, Request(keep_row=True))).row == {"note": "x", "text": "Fine", "note (2)": "007"}
    assert next(read_reviews(file, Request())).row is None


def test_rows_in_memory():
    rows = [{"Review Text": "Fine", "stars": 4.0}, {"Review Text": float("nan"), "stars": None}]
    reviews = reviews_of_rows("The table", rows, Request(labelled=True))
    assert [(review.text, review.label) for review in reviews] == [("Fine", 4), ("", None)]
    with pytest.raises(HdsaError, match="The table, line 1: the text is a bytes"):
        list(reviews_of_rows("The table", [{"text": b"Fine"}], Request()))


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{}\n"),
        ("", '{{"text": "{}"}}\n'),
        ("", "u\t\tp\t\t1\t\t{}\n"),
        ("", "__label__1 {}\n"),
        ("", '"5","{}"\n'),
        ("id,text\n", "1,{}\n"),
        ("id\ttext\n", '1\t"{}"\n'),
    ],
)
def test_standard_input_is_never_read_ahead(header, line, monkeypatch):
    arrived = [header.encode()] if header else []

    class Pipe(io.RawIOBase):
        def readable(self):
            return True

        def readinto(self, buffer):
            data = arrived.pop(0)  # fails if the reader waits for a line that has not come
            buffer[: len(data)] = data
            return len(data)

    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BufferedReader(Pipe())))
    reviews = read_reviews(Path("-"), Request())
    for text in ("a", "Second one", "Third one"):
        arrived.append(line.format(text).encode())
        assert next(reviews).text == text


awkward = st.text(st.sampled_from('ab ,;\t"\n|é😀=\\'), max_size=12)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(awkward, st.integers(0, 10)), min_size=1, max_size=5), st.sampled_from([",", ";", "\t", ""]))
def test_what_a_standard_writer_writes_comes_back(rows, delimiter):
    # In TSV, a quoted text with both a tab and a line break cannot be told from two unquoted rows.
    assume(delimiter != "\t" or not any("\t" in text and "\n" in text for text, _ in rows))
    path = Path("r.csv" if delimiter else "r.jsonl")
    with path.open("w", encoding="utf-8", newline="") as file:
        if delimiter:
            csv.writer(file, delimiter=delimiter).writerows([("text", "stars"), *rows])
        else:
            file.writelines(json.dumps({"text": text, "stars": stars}) + "\n" for text, stars in rows)
    assert [(review.text.strip(), review.label) for review in read(path)] == [(text.strip(), n) for text, n in rows]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.binary(max_size=40), st.sampled_from([*FORMATS, ".txt", ".ss.gz", ".zip", ".csv.xz", ".csv.bz2", ".pdf"]))
def test_any_bytes_give_reviews_or_a_message(content, suffix):
    assume("tfrecord" not in suffix)
    Path("r" + suffix).write_bytes(content)
    try:
        assert read("r" + suffix)
    except HdsaError as error:
        assert str(error).startswith("r" + suffix)


def test_a_short_first_review_is_never_dropped_as_a_header():
    with pytest.raises(HdsaError, match=r"may be a review or the header.* give --text-column Great"):
        read(written("r.csv", "pos,Great\nneg,Awful\n"), labelled=False, text_column="2")
    for header, column in [("n,opinion", "opinion"), ("user,opinion", "2"), ("n,text", "2")]:
        (review,) = read(written("r.csv", f"{header}\na,Awful\n"), labelled=False, text_column=column)
        assert review.text == "Awful"


def test_json_of_columns_is_refused_with_the_way_to_write_rows():
    with pytest.raises(HdsaError, match='orient="records"'):
        read(written("r.json", '{"text": {"0": "Good."}, "rating": {"0": 5}}'))
