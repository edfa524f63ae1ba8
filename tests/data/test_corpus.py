from pathlib import Path

import pytest

import hdsa
from hdsa.config import Reading, Settings
from hdsa.data.corpus.splits import open_labelled
from hdsa.data.readers import Request
from hdsa.errors import HdsaError
from tests.helpers import CASES, CLEAN, lines_of


@pytest.mark.parametrize("pattern", ["yelp-2013-seg-20-20.{}.ss", "imdb.{}.txt.ss", "{}.txt"])
def test_published_file_names(pattern):
    Path("data/mine").mkdir(parents=True)
    for size, split in enumerate(["train", "dev", "test"], 2):
        Path("data/mine", pattern.format(split)).write_text("".join(lines_of(CLEAN)[:size]), encoding="utf-8")
    assert [len(list(split.reviews())) for split in open_labelled("mine", Settings()).splits.values()] == [2, 3, 4]


def test_one_file_is_split_by_seed_and_repeats_stay_together():
    rows = [f"{case(f'review {n}')},{n % 2}\n" for n in range(100) for case in (str.lower, str.upper)]
    Path("r.csv").write_text("text,label\n" + "".join(rows))

    def texts(seed):
        splits = open_labelled("r.csv", Settings(split_seed=seed)).splits.values()
        return [{review.text.lower() for review in split.reviews()} for split in splits]

    assert [len(split) for split in texts(0)] == [80, 10, 10]
    assert len(set.union(*texts(0))) == 100
    assert texts(0) == texts(0) != texts(1)


@pytest.mark.parametrize("labels", [["pos", "neg", "neutral"], [0, 1, 3], [-1, 1, 1]])
def test_import_keeps_labels_and_features(labels):
    Path("r.csv").write_text("text,label,votes\n" + "".join(f"It's no. {n},{labels[n % 3]},{n}\n" for n in range(30)))
    assert hdsa.import_reviews("r.csv", "corpus", features=["votes"]) == {"train": 24, "dev": 3, "test": 3}
    assert min(int(line.split("\t\t")[2]) for line in lines_of("corpus/train.ss")) == 1
    splits = open_labelled("corpus", Settings(), Request(Reading(features=["votes"]), labelled=True)).splits
    found = {(review.text, review.label, review.features) for split in splits.values() for review in split.reviews()}
    assert found == {(f"it 's no . <sssss> {n}", labels[n % 3], (n,)) for n in range(30)}


def test_import_in_order_and_never_over_a_folder():
    hdsa.import_reviews(CASES / "reviews" / "same" / "yelp.csv", "corpus", split=(1, 0, 0))
    assert lines_of("corpus/train.ss") == lines_of(CLEAN)
    with pytest.raises(HdsaError, match="never overwritten"):
        hdsa.import_reviews(CLEAN, "corpus")
    with pytest.raises(HdsaError, match="cut off"):
        hdsa.import_reviews(CASES / "reviews" / "refused" / "truncated.ss.gz", "other")
    assert not Path("other").exists()
