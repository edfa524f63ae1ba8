"""The corpora that a run names, read once and checked before any costly work."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from hdsa.config import DataSettings
from hdsa.data.corpus.ratings import DROPPED, Comparison, IncomparableScales, Scale
from hdsa.data.corpus.splits import Corpus, Split, open_labelled, open_unlabelled
from hdsa.errors import HdsaError
from hdsa.files import file_checksum

log = logging.getLogger(__name__)


class Source(NamedTuple):
    corpus: Corpus
    comparison: Comparison  # from its labels to the model's classes


@dataclass(frozen=True)
class Sources:
    sources: list[Source]
    target: Corpus | None
    extra: list[Corpus]
    scale: Scale
    embeddings: str | None  # the file's checksum, or "published"

    @classmethod
    def open(cls, settings: DataSettings) -> "Sources":
        corpora = [open_labelled(name, settings) for name in settings.dataset]
        target = open_unlabelled(settings.target, settings, settings.features) if settings.target else None
        extra = [open_unlabelled(name, settings) for name in settings.extra_text]
        scale = Scale.of(corpora[0].splits["train"].survey.labels, settings.label_map)
        labelled = [Source(corpus, scale.own(corpus.labels())) for corpus in corpora]
        file = settings.embeddings
        embeddings = file_checksum(Path(file)) if file and file != "published" else file
        sources = cls(labelled, target, extra, scale, embeddings)
        if len({"sparse" in split.survey.has for corpus in sources.corpora for split in corpus.splits.values()}) > 1:
            raise HdsaError("Some of the files are libsvm and some are text. A run takes one kind.")
        return sources

    @property
    def corpora(self) -> list[Corpus]:
        return [*(source.corpus for source in self.sources), *filter(None, [self.target]), *self.extra]

    @property
    def has(self) -> set[str]:
        """What the labelled training reviews have, as in `Survey.has`."""
        return {each for source in self.sources for each in source.corpus.splits["train"].survey.has}

    @property
    def columns(self) -> dict[str, Any]:
        return self.sources[0].corpus.splits["train"].survey.columns

    def training_text(self) -> list[Split]:
        return [corpus.splits["train"] for corpus in self.corpora]

    def target_splits(self) -> tuple[dict[str, Split], Comparison]:
        """Those of the target's dev and test that can be scored. If there is none, the error says why."""
        splits = {name: split for name, split in self.target.splits.items() if name != "train"} if self.target else {}
        if not self.target or not splits:
            raise IncomparableScales("The target has no labelled dev or test file.")
        comparison = self.scale.compare(self.target.labels())
        if any((comparison.truth(split.survey.labels) == DROPPED).all() for split in splits.values()):
            raise IncomparableScales("--label-map drops every review of one of the target's splits.")
        return splits, comparison

    def describe(self) -> None:
        """Logs what was chosen."""
        titles = [" + ".join(source.corpus.title for source in self.sources), self.target and self.target.title]
        log.info("Corpus: %s", " to ".join(filter(None, titles)))

    def findings(self) -> dict[str, Any]:
        """What result.json says of the splits."""
        return {}

    def record(self) -> dict[str, Any]:
        return {
            "source": self.sources[0].corpus.record(),
            "target": self.target and self.target.record(),
            "extra_text": [corpus.splits["train"].checksum for corpus in self.extra],
            "embeddings": self.embeddings,
        }
