"""The corpora that a run names, read once and checked before any costly work."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hdsa.config import DataSettings
from hdsa.data.corpus.ratings import Scale
from hdsa.data.corpus.splits import Corpus, Split, open_labelled, open_unlabelled
from hdsa.errors import HdsaError
from hdsa.files import file_checksum


@dataclass(frozen=True)
class Sources:
    source: Corpus
    target: Corpus | None
    extra: list[Corpus]
    scale: Scale
    embeddings: str | None  # the file's checksum, or "published"

    @classmethod
    def open(cls, settings: DataSettings) -> "Sources":
        source = open_labelled(settings.dataset, settings)
        target = open_unlabelled(settings.target, settings, settings.features) if settings.target else None
        extra = [open_unlabelled(name, settings) for name in settings.extra_text]
        scale = Scale.of(source.splits["train"].survey.labels, settings.label_map)
        scale.own(source.labels())
        file = settings.embeddings
        embeddings = file_checksum(Path(file)) if file and file != "published" else file
        sources = cls(source, target, extra, scale, embeddings)
        splits = [*sources.scored_splits().values(), *sources.training_text()]
        if len({"sparse" in split.survey.has for split in splits}) > 1:
            raise HdsaError("Some of the files are libsvm and some are text. A run takes one kind.")
        return sources

    def training_text(self) -> list[Split]:
        return [corpus.splits["train"] for corpus in [self.source, self.target, *self.extra] if corpus]

    def scored_splits(self) -> dict[str, Split]:
        """dev and test, and target_dev and target_test if there are such."""
        target = {f"target_{name}": split for name, split in self.target.splits.items()} if self.target else {}
        return {name: split for name, split in (self.source.splits | target).items() if not name.endswith("train")}

    def record(self) -> dict[str, Any]:
        return {
            "source": self.source.record(),
            "target": self.target and self.target.record(),
            "extra_text": [corpus.splits["train"].checksum for corpus in self.extra],
            "embeddings": self.embeddings,
        }
