"""Which files a run reads, and how."""

import codecs
import math
from collections.abc import Set
from typing import Any, Literal

from pydantic import field_serializer, field_validator

from hdsa.config.declaration import Declared, Strings, setting

type Format = Literal[
    "ss", "csv", "tsv", "xlsx", "jsonl", "parquet", "text", "fasttext", "blitzer", "libsvm", "tfrecord"
]


class Reading(Declared):
    """Reading files"""

    encoding: str = setting("utf-8", "Text encoding of the review files.")
    input_format: Format | None = setting(None, "Format of the review files, where their names do not tell.")
    text_column: Strings = setting((), "Column with the review's text, by name or number. Several are joined.")
    label_column: str | None = setting(None, "Column with the rating or label.")
    user_column: str | None = setting(None, "Column with the user id.")
    product_column: str | None = setting(None, "Column with the product id.")
    features: Strings = setting((), "Numeric columns to use as side features.")

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            return codecs.lookup(name).name
        except LookupError:
            raise ValueError("no such encoding; try utf-8, cp1252 or utf-16") from None

    @field_validator("text_column", mode="before")
    @classmethod
    def _none_is_no_column(cls, names: Any) -> Any:
        return () if names is None else names

    @field_serializer("text_column")
    def _stored_like_other_columns(self, names: tuple[str, ...]) -> str | list[str] | None:
        return list(names) if len(names) > 1 else next(iter(names), None)

    def reading(self) -> Reading:
        return Reading.parse(self.model_dump(include=set(Reading.model_fields)))


class CorpusSettings(Reading):
    """Corpora and labels"""

    dataset: Strings = setting(
        ("demo",), "A corpus folder, a file of reviews, or a name under --data-dir. Each is a source domain.", "file"
    )
    target: str | None = setting(None, "The domain to adapt to: a corpus, or a file of unlabelled text.", "file")
    target_labels: str | None = setting(
        None, "A file of labelled reviews of the target, to train with.", "file", "task"
    )
    target_shares: str | None = setting(None, "The target's known share of each rating, such as 7,23,25,27,18.", "task")
    extra_text: Strings = setting((), "More corpora or unlabelled files, for word vectors and --distill.", "file")
    data_dir: str = setting("data", "Where named corpora are looked up and downloaded to.", "incidental")
    cache_dir: str = setting("data/cache", "Where vocabularies, vectors and records are cached.", "incidental")
    split_seed: int = setting(0, "Seeds the split of a corpus that has no dev or test file.", "task", ge=0)
    label_map: str | None = setting(
        None, "Groups of ratings that become classes, such as 1-2,4-5. Others are dropped.", "task"
    )
    target_label_map: str | None = setting(
        None, "Groups of the target's labels, one for each of the model's classes, such as 1-2,4-5.", "task"
    )
    target_text_column: Strings = setting(
        (), "Text column of --target, --target-labels and --extra-text, if it is not the source's."
    )
    target_label_column: str | None = setting(
        None, "Label column of --target and --target-labels, if it is not the source's."
    )
    drop: float = setting(0.0, "Share of the training labels to leave out, drawn by --seed.", "task", ge=0, lt=1)

    @field_validator("target_shares", mode="before")
    @classmethod
    def _amounts(cls, given: Any) -> str | None:
        if given is None:
            return None
        if hasattr(given, "keys") or isinstance(given, Set):  # value_counts(), for one, is not in the ratings' order
            raise ValueError("give a plain list, from the lowest rating to the highest")
        try:
            amounts = [
                float(str(each).rstrip("% ")) for each in (given.split(",") if isinstance(given, str) else given)
            ]
        except ValueError, TypeError:
            amounts = []
        if len(amounts) < 2 or min(amounts) < 0 or not 0 < sum(amounts) < math.inf:
            raise ValueError("give a count or a share for each rating, from the lowest, such as 7,23,25,27,18")
        return ",".join(f"{amount:.10g}" for amount in amounts)
