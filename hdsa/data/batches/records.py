"""Indexed reviews, and their ragged, gzipped TFRecords in the cache."""

import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.bars import Bar
from hdsa.config import DataSettings
from hdsa.data.cache import cached
from hdsa.data.corpus.splits import Split
from hdsa.data.review import Label, Review, chunks
from hdsa.data.text.texts import Texts
from hdsa.data.text.vocabulary import Vocabulary
from hdsa.files import checksum, read_json, write_json

RECORDS, STATISTICS = "reviews.tfrecord.gz", "statistics.json"
_LISTS = {"tokens": "int64", "sentence_lengths": "int64", "values": "float32", "features": "float32"}
_STRINGS = ("user", "product", "label")


@dataclass(frozen=True)
class Records:
    texts: Texts
    users: Sequence[str]
    products: Sequence[str]
    features: np.ndarray  # [reviews, features], as in the file
    labels: Sequence[Label | None]

    @classmethod
    def of(cls, reviews: Sequence[Review], texts: Texts) -> Records:
        users, products = [review.user for review in reviews], [review.product for review in reviews]
        features = np.array([review.features for review in reviews], np.float32)
        return cls(texts, users, products, features, [review.label for review in reviews])


def _serialised(reviews: list[Review], texts: Texts) -> list[bytes]:
    token_spans = pairwise([0, *np.cumsum(texts.token_counts).tolist()])
    sentence_spans = pairwise([0, *np.cumsum(texts.review_lengths).tolist()])
    tokens, lengths = texts.tokens.tolist(), texts.sentence_lengths.tolist()
    records = []
    for review, token_span, sentence_span in zip(reviews, token_spans, sentence_spans, strict=True):
        example = tf.train.Example()
        feature = example.features.feature
        feature["tokens"].int64_list.value.extend(tokens[slice(*token_span)])
        feature["sentence_lengths"].int64_list.value.extend(lengths[slice(*sentence_span)])
        if texts.values is not None:
            feature["values"].float_list.value.extend(texts.values[slice(*token_span)].tolist())
        if review.features:
            feature["features"].float_list.value.extend(review.features)
        for name, text in zip(_STRINGS, [review.user, review.product, json.dumps(review.label)], strict=True):
            feature[name].bytes_list.value.append(text.encode())
        records.append(example.SerializeToString())
    return records


def _write(split: Split, vocabulary: Vocabulary, settings: DataSettings, folder: Path) -> None:
    counts, labels = Counter[str](), Counter[Any]()
    reviews = Bar(split.reviews(), f"Indexing {split.path.name}", unit=" reviews", leave=False, disable=None)
    with tf.io.TFRecordWriter(str(folder / RECORDS), tf.io.TFRecordOptions("GZIP", compression_level=1)) as writer:
        for chunk in chunks(reviews):
            indexed = vocabulary.read(chunk, settings)
            texts = indexed.texts
            for record in _serialised(chunk, texts):
                writer.write(record)
            labels.update(review.label for review in chunk if review.label is not None)
            counts.update(
                reviews=len(chunk),
                empty_reviews=int((texts.review_lengths == 0).sum()),
                sentences=len(texts.sentence_lengths),
                tokens=len(texts.tokens),
                read=int(indexed.tokens.sum()),
                unknown=int(indexed.unknown.sum()),
                cut=int(indexed.cut.sum()),
            )
    read = counts.pop("read")
    shares = {"unknown_share": counts.pop("unknown"), "cut_share": counts.pop("cut")}
    shares_of_read = {name: count / max(read, 1) for name, count in shares.items()}
    write_json(folder / STATISTICS, {**counts, **shares_of_read, "labels": dict(sorted(labels.items()))})


def write_records(split: Split, vocabulary: Vocabulary, settings: DataSettings) -> Path:
    """The cache folder with the split's records and statistics."""
    limits = settings.model_dump(include={*DataSettings.having("size"), "backbone_reads"} - {"emb_dim", "backbone"})
    key = [split.key, checksum(vocabulary.words), limits]
    return cached(settings.cache_dir, "records", key, lambda folder: _write(split, vocabulary, settings, folder))


def read_records(folder: Path) -> Records:
    """Loads them once into flat arrays, since gzipped records cannot seek."""
    spec = {name: tf.io.RaggedFeature(tf.as_dtype(kind)) for name, kind in _LISTS.items()}
    spec |= {name: tf.io.FixedLenFeature([], tf.string) for name in _STRINGS}
    lists: dict[str, list[np.ndarray]] = {name: [] for name in [*_LISTS, "review_lengths"] if name != "tokens"}
    strings: dict[str, list[str]] = {name: [] for name in _STRINGS}
    tokens, filled = np.empty(read_json(folder / STATISTICS)["tokens"], np.int32), 0
    for serialised in tf.data.TFRecordDataset(str(folder / RECORDS), "GZIP").batch(4096):
        parsed = tf.io.parse_example(serialised, spec)
        parsed["review_lengths"] = parsed["sentence_lengths"].row_lengths()
        new = parsed["tokens"].values.numpy()
        tokens[filled : filled + len(new)] = new
        filled += len(new)
        for name, parts in lists.items():
            parts.append(getattr(parsed[name], "values", parsed[name]).numpy())
        for name, column in strings.items():
            column += map(sys.intern, map(bytes.decode, parsed[name].numpy()))
    flat = {name: np.concatenate(parts) for name, parts in lists.items()}
    texts = Texts(
        tokens, flat["sentence_lengths"], flat["review_lengths"], flat["values"] if flat["values"].size else None
    )
    labels = json.loads(f"[{','.join(strings['label'])}]")
    return Records(texts, strings["user"], strings["product"], flat["features"].reshape(len(texts), -1), labels)
