import logging
from pathlib import Path

import pytest

from hdsa.config import DataSettings
from hdsa.data.corpus.ratings import DROPPED, IncomparableScales
from hdsa.data.corpus.sources import Sources
from hdsa.errors import HdsaError
from hdsa.files import file_checksum

FIVE = [1, 2, 3, 4, 5]


def table(path, labels, texts=None):
    texts = texts or [f"{path} review {number}" for number in range(len(labels))]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("text,label\n" + "".join(f"{text},{n}\n" for text, n in zip(texts, labels, strict=True)))
    return path


def corpus(name, labels, **other):
    for split in ("train", "dev", "test"):
        table(f"{name}/{split}.csv", other.get(split, labels))
    return name


def opened(dataset, **settings):
    return Sources.open(DataSettings.parse({"dataset": dataset, **settings}))


def texts(sources, split):
    return [review.text for review in sources.sources[0].corpus.splits[split].reviews()]


@pytest.mark.parametrize(("split", "stray"), [("train", 99), ("train", -1), ("train", 6), ("test", 99), ("dev", 0)])
def test_a_stray_label_is_named_and_the_advice_keeps_the_scale(split, stray):
    corpus("c", FIVE * 40, **{split: [*FIVE * 40, stray]})
    with pytest.raises(HdsaError, match=rf"{split}.csv, line 202: the label {stray} .*--label-map 1,2,3,4,5\."):
        opened("c")
    sources = opened("c", label_map="1,2,3,4,5")
    assert sources.scale.labels == sources.scale.classes == FIVE
    assert sources.sources[0].comparison.truth([5, stray]).tolist() == [4, DROPPED]


@pytest.mark.parametrize(("labels", "classes"), [([0, 1] * 50 + [2], [0, 1, 2]), (FIVE * 20 + [0], [0, *FIVE])])
def test_the_advice_keeps_a_rare_label_in_its_place(labels, classes):
    with pytest.raises(HdsaError) as refusal:
        opened(table("r.csv", labels))
    advised = str(refusal.value).split("To keep it as a class, give --label-map ")[1].rstrip(".")
    assert opened("r.csv", label_map=advised).scale.classes == classes


def test_a_cached_survey_names_the_file_that_was_given():
    for name in ("a.csv", "b.csv"):
        with pytest.raises(HdsaError, match=f"{name}, line 12"):
            opened(table(name, [*FIVE * 2, 99], list("abcdefghijk")))


@pytest.mark.parametrize(("labels", "label_map"), [([5], None), ([1], None), (["pos"], None), ([3, 5], "1-2,4-5")])
def test_one_class_is_refused(labels, label_map):
    with pytest.raises(HdsaError, match="Every training review is of one class"):
        opened(table("r.csv", labels * 20), label_map=label_map)


def test_a_column_with_no_text_is_refused():
    table("c/train.csv", [0, 1], ["", " "])
    with pytest.raises(HdsaError, match=r"every text is empty\. Check --target-text-column"):
        opened(corpus("source", [0, 1]), target="c")


def test_a_binary_model_is_scored_on_stars_by_the_targets_own_map():
    source, target = corpus("source", [0, 1]), corpus("target", FIVE)
    with pytest.raises(IncomparableScales, match="--target-label-map 1-2,4-5"):
        opened(source, target=target).target_splits()
    splits, comparison = opened(source, target=target, target_label_map="1-2,4-5").target_splits()
    assert list(splits) == ["dev", "test"]
    assert (comparison.truth(FIVE).tolist(), comparison.classes) == ([0, 0, DROPPED, 1, 1], [0, 1])
    with pytest.raises(HdsaError, match="--target-label-map has 3 groups"):
        opened(source, target=target, target_label_map="1-2,3,4-5")
    with pytest.raises(HdsaError, match="go in --target-label-map"):
        opened(source, target=target, label_map="1-2,4-5")


@pytest.mark.parametrize("labels", [[1, 2, 3, 4], [0, *FIVE]])
def test_three_stars_never_count_as_positive_unasked(labels):
    with pytest.raises(IncomparableScales, match="--target-label-map"):
        opened(corpus("source", [0, 1]), target=corpus("target", labels)).target_splits()


@pytest.mark.parametrize("name", ["train_val.csv", "train_test.csv", "dev_test.csv"])
def test_a_file_is_one_split(name):
    table(f"c/{name}", FIVE * 4)
    with pytest.raises(HdsaError, match=f"{name}: its name fits both"):
        opened("c")


def test_a_run_says_what_it_read_and_what_it_left(caplog):
    for name in ("train", "testing", "devset", "eval"):
        table(f"c/{name}.csv", [0, 1, 1, ""])
    Path("c/README.md").write_text("About")
    sources = opened("c")
    with caplog.at_level(logging.INFO):
        sources.describe()
    assert [split.path.stem for split in sources.sources[0].corpus.splits.values()] == ["train", "devset", "testing"]
    assert sources.findings() == {"repeats": {"dev": 0, "test": 0}, "unused_files": ["c/eval.csv"], "unrated": 3}
    assert "text = text, label = label" in caplog.text
    assert "c train (train.csv): 4 reviews. Labels 0: 1; 1: 2; 1 with no rating" in caplog.text
    assert "Not used in c: eval.csv" in caplog.text


def test_reviews_that_repeat_training_text_are_counted(caplog):
    table("c/train.csv", [0, 1], ["Too salty", "Lovely"])
    table("c/dev.csv", [0, 1], ["Cold", "Warm"])
    table("c/test.csv", [0, 1, 1], ["too  SALTY", "Lovely", "New"])
    table("t/train.csv", [0], ["Flimsy"])
    table("t/test.csv", [0, 1, 1], ["Flimsy", "Sturdy", "Warm"])
    sources = opened("c", target="t")
    sources.describe()
    assert sources.findings()["repeats"] == {"dev": 0, "test": 2, "target_test": 1}
    assert "2 in test, 1 in target_test" in caplog.text


@pytest.mark.parametrize("seed", [0, 6])
def test_a_common_text_does_not_swamp_a_split(seed):
    file = table("r.csv", [0, 1] * 1000 + [1] * 300, [*map("review {}".format, range(2000)), *["Good"] * 300])
    sources = opened(file, split_seed=seed)
    assert [len(texts(sources, split)) for split in ("dev", "test")] == [200, 200]
    assert texts(sources, "train").count("Good") == 300


def test_sources_on_different_scales_share_the_coarser():
    sources = opened([corpus("ten", range(1, 11)), corpus("stars", FIVE), corpus("zero", range(5))])
    ten, _, zero = (source.comparison for source in sources.sources)
    assert sources.scale.classes == ten.classes == zero.classes == FIVE
    assert (ten.truth([1, 2, 3, 10]).tolist(), zero.truth([0, 4]).tolist()) == ([0, 0, 1, 4], [0, 4])


@pytest.mark.parametrize("binary", [[0, 1], [1, 2], ["neg", "pos"]])
def test_sources_that_do_not_match_are_refused_and_the_advice_works(binary):
    both = [corpus("binary", binary), corpus("stars", FIVE)]
    with pytest.raises(HdsaError, match=r"stars has 1 to 5.*--label-map 1-2,4-5"):
        opened(both)
    first, second = (source.comparison for source in opened(both, label_map="1-2,4-5").sources)
    assert (first.truth(binary).tolist(), second.truth(FIVE).tolist()) == ([0, 1], [0, 0, DROPPED, 1, 1])


def test_sources_are_told_apart_and_recorded():
    books, dvd = table("books/reviews.csv", FIVE * 4), table("dvd/reviews.csv", FIVE * 4)
    assert opened(books).record()["source"] == {
        "name": "reviews.csv",
        "synthetic": False,
        "checksums": dict.fromkeys(["train", "dev", "test"], file_checksum(Path(books))),
        "matches_published": None,
    }
    record = opened([books, dvd]).record()["source"]
    assert record["name"] == "books/reviews.csv + dvd/reviews.csv"
    assert set(record["checksums"].values()) == {file_checksum(Path(books)), file_checksum(Path(dvd))}
    with pytest.raises(HdsaError, match="same reviews twice"):
        opened([books, f"dvd/../{books}"])
