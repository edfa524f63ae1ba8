"""The shapes of widely used files. tests/cases/public/README.md states each result."""

import logging
import shutil
from collections import Counter
from pathlib import Path

import pytest

import hdsa
from hdsa.config import DataSettings, Reading
from hdsa.data.corpus.sources import Sources
from hdsa.data.readers import Request, read_reviews
from hdsa.errors import HdsaError
from tests.helpers import CASES

PUBLIC = CASES / "public"
KETTLE = "The kettle boils in two minutes. I use it every morning."
FIVE, WORDS = [1, 2, 3, 4, 5], ["Terrible", "Poor", "Average", "Very good", "Excellent"]
# The classes, the reviews that training reads, all the reviews, and the start of the first text.
READ = {
    "review-is-the-title.csv": (FIVE, 10, 10, KETTLE),
    "html.csv": (FIVE, 5, 5, "Salt &amp; pepper"),
    "escaped-newlines.csv": (FIVE, 5, 5, r"Good soup.\n\nGreat"),
    "hidden-test-labels": ([0, 1], 16, 21, KETTLE),
    "star-glyphs.csv": (FIVE, 20, 20, KETTLE),
    "word-scale.csv": (WORDS, 20, 20, KETTLE),
    "zero-is-unrated.csv": ([0, *FIVE], 20, 20, KETTLE),
    "chinese.csv": ([0, 1], 6, 6, "面条"),
    "fasttext.txt": ([1, 2], 16, 16, f"Boils fast: {KETTLE}"),
    "blitzer-xml.review": (FIVE, 5, 5, KETTLE),
    "blitzer-processed.review": (["negative", "positive"], 6, 6, "the:1 kettle:1"),
    "missing-ratings.csv": (FIVE, 20, 20, KETTLE),
    "no-header.csv": (FIVE, 5, 5, r"Good soup.\n\nGreat"),
    "shards": ([0, 1, 2, 3, 4], 20, 20, KETTLE),
    "unlabelled-test": (FIVE, 20, 25, KETTLE),
    "class-folders": (["neg", "pos"], 17, 17, "The fan rattles"),
    "half-stars.csv": ([half / 2 for half in range(1, 11)], 20, 20, KETTLE),
    "labels-column.csv": ([0, 1, 2, 3, 4], 10, 10, KETTLE),
    "verified-reviews.tsv": (FIVE, 10, 10, KETTLE),
    "array.json": (FIVE, 10, 10, KETTLE),
    "one-csv.zip": (FIVE, 10, 10, KETTLE),
}
COLUMNS = {"review-is-the-title.csv": "Summary", "verified-reviews.tsv": "verified_reviews"}


def opened(dataset, **settings):
    return Sources.open(DataSettings.parse({"dataset": dataset, **settings}))


def read(name, labelled=True, **reading):
    return list(read_reviews(PUBLIC / name, Request(Reading.parse(reading), labelled=labelled)))


def labels(corpus):
    return {name: Counter(review.label for review in split.reviews()) for name, split in corpus.splits.items()}


def test_every_case_is_listed():
    assert {path.name for path in PUBLIC.iterdir()} == {*READ, "README.md"}


@pytest.mark.parametrize("name", READ)
def test_as_a_source_as_a_target_and_for_prediction(name):
    classes, trained, total, first = READ[name]
    sources = opened(PUBLIC / name, target=PUBLIC / name, text_column=COLUMNS.get(name))
    sizes = [counts.total() for counts in labels(sources.sources[0].corpus).values()]
    assert (sources.scale.classes, sum(sizes), len(sizes), min(sizes) > 0) == (classes, trained, 3, True)
    target = [review for split in sources.target.splits.values() for review in split.reviews()]
    predicted = read(name, labelled=False, text_column=COLUMNS.get(name))
    assert (len(target), len(predicted)) == (trained, total)
    assert target[0].text == predicted[0].text
    assert target[0].text.startswith(first)
    assert labels(sources.target)["train"].keys() == {None}


@pytest.mark.parametrize("name", sorted(READ.keys() - {"blitzer-processed.review"}))
def test_import_keeps_each_split_and_label(name):
    hdsa.import_reviews(PUBLIC / name, "imported", text_column=COLUMNS.get(name))
    original, imported = opened(PUBLIC / name, text_column=COLUMNS.get(name)), opened("imported")
    assert labels(imported.sources[0].corpus) == labels(original.sources[0].corpus)
    assert imported.scale == original.scale


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "star-glyphs.csv": dict.fromkeys(FIVE, 4),
        "fasttext.txt": {1: 8, 2: 8},
        "missing-ratings.csv": {1: 3, 2: 4, 3: 4, 4: 3, 5: 4, None: 2},
        "class-folders": {"neg": 8, "pos": 8, None: 1},
    }.items(),
)
def test_label_counts(name, expected):
    assert Counter(review.label for review in read(name)) == expected


def test_bags_of_words_have_no_text_to_import():
    with pytest.raises(HdsaError, match="Give the file to --dataset as it is"):
        hdsa.import_reviews(PUBLIC / "blitzer-processed.review", "imported")


def test_labels_in_order():
    assert [review.label for review in read("blitzer-xml.review")] == [5, 1, 4, 2, 5]
    assert [review.label for review in read("no-header.csv")] == [5, 1, 2, 4, 3]
    assert read("no-header.csv", text_column="2", label_column="1") == read("no-header.csv")


@pytest.mark.parametrize(
    ("name", "message"),
    {
        "review-is-the-title.csv": "Review and Summary could each be the text.*{0} Review or {0} Summary",
        "verified-reviews.tsv": "no text column.*as in {0} verified_reviews",
    }.items(),
)
def test_an_unclear_text_column_is_asked_for(name, message):
    with pytest.raises(HdsaError, match=message.format("--text-column")):
        opened(PUBLIC / name)
    with pytest.raises(HdsaError, match=message.format("--target-text-column")):
        opened(PUBLIC / "array.json", target=PUBLIC / name)
    target = opened(PUBLIC / "array.json", target=PUBLIC / name, target_text_column=COLUMNS[name]).target
    assert next(target.splits["train"].reviews()).text == KETTLE


def test_a_title_is_joined_to_its_body():
    assert read("review-is-the-title.csv", text_column=["Review", "Summary"])[0].text == f"Super\n\n{KETTLE}"


@pytest.mark.parametrize(
    ("name", "said"),
    {
        "zero-is-unrated.csv": "0: 3; ",
        "missing-ratings.csv": "2 with no rating",
        "unlabelled-test": "The test file is not scored",
        "hidden-test-labels": "every label is -1",
    }.items(),
)
def test_what_the_log_says(name, said, caplog):
    with caplog.at_level(logging.INFO):
        opened(PUBLIC / name).describe()
    assert said in caplog.text


def test_unrated_reviews_stay_with_the_training_text():
    found = labels(opened(PUBLIC / "missing-ratings.csv").sources[0].corpus)
    assert [counts[None] for counts in found.values()] == [2, 0, 0]


def test_a_target_is_scored_on_the_splits_that_have_labels():
    sources = opened(PUBLIC / "chinese.csv", target=PUBLIC / "hidden-test-labels")
    assert list(sources.target_splits()[0]) == ["dev"]
    assert [Path(file).name for file in sources.findings()["unused_files"]] == ["test-00000-of-00001.parquet"]


def test_shards_make_one_split_and_none_may_be_missing():
    target = opened(PUBLIC / "array.json", target=PUBLIC / "shards").target
    assert [counts.total() for counts in labels(target).values()] == [14, 6]
    shutil.copytree(PUBLIC / "shards", "part", ignore=shutil.ignore_patterns("train-00001*"))
    with pytest.raises(HdsaError, match="1 of the 2 shards of train"):
        opened("part")


def test_class_folders_need_no_split_folder():
    sources = opened(PUBLIC / "class-folders" / "train")
    assert (sources.scale.classes, str(sources.sources[0].corpus.counts())) == (
        ["neg", "pos"],
        "neg: 6; pos: 6; 1 with no rating",
    )


def test_a_folder_of_blitzers_files_is_a_corpus():
    Path("books").mkdir()
    for name, rating in {"positive": 5.0, "negative": 1.0, "unlabeled": 4.0}.items():
        reviews = (
            f"<review>\n<rating>\n{rating}\n</rating>\n<review_text>\n{name} & <b>{number}\n</review_text>\n</review>\n"
            for number in range(5)
        )
        Path(f"books/{name}.review").write_text("".join(reviews))
    corpus = opened("books").sources[0].corpus
    assert str(corpus.counts()) == "1: 5; 5: 5; 5 with no rating"
    assert "unlabeled & <b>0" in [review.text for review in corpus.splits["train"].reviews()]


def test_an_import_of_format_1_opens():
    Path("old").mkdir()
    Path("old/corpus.json").write_text('{"format": 1, "labels": ["neg", "pos"]}')
    Path("old/train.ss").write_text("".join(f"unknown\t\tunknown\t\t{1 + n % 2}\t\tno {n}\n" for n in range(10)))
    sources = opened("old")
    assert (sources.scale.classes, sources.findings()["unused_files"]) == (["neg", "pos"], [])
