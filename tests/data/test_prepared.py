import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import hdsa
from hdsa.config import Settings
from hdsa.data.cache import cached
from hdsa.data.text.texts import UNKNOWN, cut
from hdsa.data.text.vocabulary import RESERVED, Vocabulary
from tests.helpers import CASES, CLEAN, lines_of, rated, trainer_for, write_corpus


def test_trap_3_the_cache_follows_content_and_settings(tiny):
    settings = tiny | {"dataset": write_corpus(Path("c"), lines_of(CLEAN)), "cache_dir": "cache"}

    def train_statistics(**changes):
        return hdsa.prepare(**settings | changes)["splits"]["train"]

    first = train_statistics()
    assert (first["reviews"], first["sentences"], first["cut_share"], first["unknown_share"]) == (12, 19, 0, 0)
    assert train_statistics(max_doc_len=1)["sentences"] == 12
    assert train_statistics(max_sen_len=2, long_text="cut")["cut_share"] == pytest.approx(1 - 38 / first["tokens"])
    assert train_statistics(min_count=2)["unknown_share"] > 0
    vectors = set(Path("cache").glob("words-*"))
    write_corpus(Path("c"), rated(lines_of(CLEAN), lambda rating: 6 - rating), test=lines_of(CLEAN)[:2])
    assert train_statistics()["labels"]["1"] == first["labels"]["5"] != first["labels"]["1"]
    assert set(Path("cache").glob("words-*")) == vectors, "labels, dev and test do not key the vectors"
    write_corpus(Path("c"), lines_of(CLEAN)[:6])
    assert train_statistics()["reviews"] == 6


def test_trap_3_an_entry_is_whole_and_built_once():
    builds = []

    def dies(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    def build(folder):
        builds.append(folder)
        time.sleep(0.1)
        (folder / "whole").touch()

    with pytest.raises(KeyboardInterrupt):
        cached("cache", "kind", 1, dies)
    with ThreadPoolExecutor(4) as pool:
        folders = set(pool.map(lambda _: cached("cache", "kind", 1, build), range(4)))
    assert len(builds) == len(folders) == 1
    assert [file.name for file in folders.pop().iterdir()] == ["whole"]


def test_trap_4_no_word_is_lost_or_taken_for_padding(tiny):
    lines = ['u\t\tp\t\t1\t\tnull nan " <pad>\n', "u\t\tp\t\t2\t\tnull\n"]
    corpus = write_corpus(Path("c"), lines, test=["u\t\tp\t\t1\t\tnew null new\n"])
    data = trainer_for(**tiny | {"dataset": corpus}).data
    words = data.schema.vocabulary.words
    assert [words[token] for token in data.source.texts.tokens] == ["null", "nan", '"', "<pad>", "null"]
    assert data.source.texts.tokens.min() > UNKNOWN
    assert data.scored["test"].examples.texts.tokens.tolist() == [UNKNOWN, words.index("null"), UNKNOWN]


def test_the_vocabulary_can_be_a_vector_files_with_other_words_dropped(tiny):
    corpus = write_corpus(Path("c"), lines_of(CLEAN)[:5], test=["u\t\tp\t\t1\t\tzx <sssss> zx null zx nan the\n"])
    words = {"words": "embeddings", "embeddings": CASES / "vectors" / "clean.txt", "emb_dim": None}
    data = trainer_for(**tiny | words | {"dataset": corpus}, max_sen_len=2, long_text="cut").data
    texts = data.scored["test"].examples.texts
    assert [data.schema.vocabulary.words[token] for token in texts.tokens] == ["null", "nan"]
    assert (texts.review_lengths.tolist(), len(data.schema.vocabulary)) == ([1], 2 + 10)


def test_windows():
    vocabulary = Vocabulary([*RESERVED, *"abcdefg"])
    whole = vocabulary.index(["a b <sssss> c d e f g", "", "a"])
    texts, _ = cut(whole, Settings(split_by_period=False, max_sen_len=4, stride=2))
    assert "".join(vocabulary.words[token] for token in texts.tokens) == "abcd" + "cdef" + "efg" + "a"
    assert (texts.sentence_lengths.tolist(), texts.review_lengths.tolist()) == ([4, 4, 3, 1], [3, 0, 1])


def test_vocabulary_covers_training_text_only(tiny, tiny_target):
    Path("more.txt").write_text("Zebra!\n")
    corpus = write_corpus(Path("c"), lines_of(CLEAN), dev=["u\t\tp\t\t1\t\tsecret\n"])
    data = trainer_for(**tiny | {"dataset": corpus}, target=tiny_target, extra_text="more.txt").data
    assert {"good", "fine", "zebra"} <= data.schema.vocabulary.ids.keys()
    assert "secret" not in data.schema.vocabulary.ids


def test_trap_9_rare_and_unseen_ids_share_one_trained_row(tiny):
    train = [f"{user}\t\tp\t\t{1 + n % 2}\t\tok\n" for n, user in enumerate(["a", "a", "once", "unknown", "unknown"])]
    data = trainer_for(**tiny | {"dataset": write_corpus(Path("c"), train, ["new\t\tp\t\t1\t\tok\n"] * 2)}).data
    assert data.schema.users == ["unknown", "a"]
    assert data.source.user.tolist() == [1, 1, 0, 0, 0]
    assert data.scored["dev"].examples.user.tolist() == [0, 0]


def test_trap_12_drop_is_seeded(tiny):
    def kept(seed):
        return trainer_for(**tiny, drop=0.5, seed=seed).data.source.index.tolist()

    assert len(kept(0)) == 6
    assert kept(0) == kept(0) != kept(1)


def test_features_are_scored_by_training_statistics(tiny):
    Path("c").mkdir()
    for split, votes in {"train": [1, 3], "dev": [4, ""], "test": [100, 100]}.items():
        Path(f"c/{split}.csv").write_text(f"text,label,votes\nok,0,{votes[0]}\nok,1,{votes[1]}\n")
    data = trainer_for(**tiny | {"dataset": "c"}, features="votes").data
    assert data.source.features.tolist() == [[-1], [1]]
    assert data.scored["dev"].examples.features.tolist() == [[2], [0]]
