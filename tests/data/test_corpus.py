import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

import hdsa
from hdsa.config import Reading, Settings
from hdsa.data.corpus import published
from hdsa.data.corpus.splits import open_labelled
from hdsa.data.readers import Request
from hdsa.errors import HdsaError
from tests.helpers import CASES, CLEAN, lines_of, write_corpus


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A loopback server whose small files stand in for the published ones."""
    data = write_corpus(tmp_path / "mirror" / "data" / "yelp13", lines_of(CLEAN)).parent
    (data / published.VECTORS).write_bytes((CASES / "vectors" / "clean.txt").read_bytes())
    files = filter(Path.is_file, data.rglob("*"))
    sums = {file.relative_to(data).as_posix(): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}
    monkeypatch.setattr(published, "checksums", lambda: sums)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=data.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HDSA_MIRROR", f"http://127.0.0.1:{server.server_port}")
        yield data
        server.shutdown()


def test_every_published_file_has_a_checksum():
    names = {f"{corpus}/{split}.ss" for corpus in published.CORPORA for split in ("train", "dev", "test")}
    assert published.checksums().keys() == names | {published.VECTORS}


def test_download_then_use_from_disk(mirror, monkeypatch):
    prepared = hdsa.prepare("yelp13", embeddings="published")
    assert prepared["data"]["source"]["matches_published"] is prepared["vectors"]["matches_published"] is True
    monkeypatch.setenv("HDSA_MIRROR", "http://127.0.0.1:9")
    Path("data/yelp13/dev.ss").write_text("".join(lines_of(CLEAN)[:3]), encoding="utf-8")
    assert hdsa.prepare("yelp13", embeddings="published")["data"]["source"]["matches_published"] is False


@pytest.mark.parametrize("fault", ["changed", "missing", "unreachable"])
def test_a_failed_download_says_what_to_do_and_keeps_nothing(mirror, monkeypatch, fault):
    if fault == "changed":
        (mirror / "yelp13" / "train.ss").write_text("other data")
    elif fault == "missing":
        (mirror / "yelp13" / "train.ss").unlink()
    else:
        monkeypatch.setenv("HDSA_MIRROR", "http://127.0.0.1:9")
    with pytest.raises(HdsaError, match=r"(?s)github.com/SleepyBag/DAML.*data/yelp13/test.ss.*--dataset demo"):
        hdsa.prepare("yelp13")
    assert not list(Path("data").glob("yelp13/*"))


def test_a_download_is_completed_but_a_users_own_files_are_not(mirror):
    Path("data/yelp13").mkdir(parents=True)
    Path("data/yelp13/train.ss").write_text("".join(lines_of(CLEAN)[:10]), encoding="utf-8")
    assert [len(list(split.reviews())) for split in open_labelled("yelp13", Settings()).splits.values()] == [8, 1, 1]
    Path("data/yelp13/train.ss").write_bytes(CLEAN.read_bytes())
    assert open_labelled("yelp13", Settings()).record()["matches_published"]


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
