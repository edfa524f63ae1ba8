"""The corpora that a run names, read once and checked before any costly work."""

import logging
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hdsa.config import DataSettings
from hdsa.data.corpus.comparisons import for_target
from hdsa.data.corpus.known import known_shares, open_target_labels
from hdsa.data.corpus.ratings import DROPPED, Comparison, IncomparableScales, Scale, parse_label_map
from hdsa.data.corpus.reconciling import reconcile
from hdsa.data.corpus.splits import Corpus, Split, open_labelled, open_text, open_unlabelled
from hdsa.data.corpus.splitting import fingerprint
from hdsa.errors import HdsaError, bad_file
from hdsa.files import file_checksum

log = logging.getLogger(__name__)

SS_COLUMNS = {"text": "text", "label": "rating", "user": "user", "product": "product"}
MOST_FILES_LOGGED = 10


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
    target_label_map: str | None = None
    target_labels: Source | None = None
    target_shares: np.ndarray | None = None

    @classmethod
    def open(cls, settings: DataSettings) -> Sources:
        if not settings.dataset:
            raise HdsaError("Name a file or folder of labelled reviews with --dataset.")
        corpora = _told_apart([open_labelled(name, settings) for name in settings.dataset])
        target = open_unlabelled(settings.target, settings) if settings.target else None
        extra = [open_text(name, settings) for name in settings.extra_text]
        scale, comparisons = reconcile(corpora, settings.label_map)
        file = settings.embeddings
        embeddings = file_checksum(Path(file)) if file and file != "published" else file
        labelled = list(map(Source, corpora, comparisons, strict=True))
        labels = Source(*open_target_labels(settings, scale)) if settings.target_labels else None
        shares = known_shares(settings.target_shares, scale) if settings.target_shares else None
        sources = cls(labelled, target, extra, scale, embeddings, settings.target_label_map, labels, shares)
        splits = [split for corpus in sources.corpora for split in corpus.splits.values()]
        if len({"sparse" in split.survey.has for split in [*splits, *sources.labelled_target().values()]}) > 1:
            raise HdsaError("Some of the files are libsvm or bags of words, and some are text. A run takes one kind.")
        for split in sources.training_text():
            if (split.survey.fingerprints == fingerprint("")).all():
                raise bad_file(split.path, None, f"every text is empty. Check {split.request.option('text')}.")
        if settings.target_label_map:
            parse_label_map(settings.target_label_map, "--target-label-map")
            if target and len(target.splits) > 1:
                sources.target_splits()  # a map that cannot work is refused now, not after training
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
        return self.sources[0].corpus.splits["train"].survey.columns or SS_COLUMNS

    def training_text(self) -> list[Split]:
        return [corpus.splits["train"] for corpus in self.corpora]

    def labelled_target(self) -> dict[str, Split]:
        """The file of --target-labels under that name, if there is one."""
        return {"target_labels": self.target_labels.corpus.splits["train"]} if self.target_labels else {}

    def target_splits(self) -> tuple[dict[str, Split], Comparison]:
        """Those of the target's dev and test that can be scored. If there is none, the error says why."""
        splits = {name: split for name, split in self.target.splits.items() if name != "train"} if self.target else {}
        if not self.target or not splits:
            raise IncomparableScales("The target has no labelled dev or test file. `evaluate` scores any file.")
        comparison = for_target(self.scale, self.target.counts(), self.target.name, label_map=self.target_label_map)
        if any((comparison.truth(split.survey.labels) == DROPPED).all() for split in splits.values()):
            raise IncomparableScales("The label map drops every review of one of the target's splits.")
        return splits, comparison

    @cached_property
    def repeats(self) -> dict[str, int]:
        """How many rated reviews of each scored split repeat a training text: a source's, or the target's own."""
        repeats = Counter[str]()
        for corpus, _ in self.sources:
            repeats.update(_repeats(corpus, self.training_text()[: len(self.sources)]))
        trained = [*self.training_text(), *self.labelled_target().values()]
        of_target = _repeats(self.target, trained) if self.target else {}
        return dict(repeats) | {f"target_{name}": count for name, count in of_target.items()}

    def describe(self) -> None:
        """Logs what was chosen."""
        titles = " + ".join(source.corpus.title for source in self.sources)
        log.info("Corpus: %s", f"{titles} to {self.target.title}" if self.target else titles)
        for corpus, comparison in self.sources:
            _describe(corpus, comparison)
        if self.target:
            comparison_of_target = None
            try:
                comparison_of_target = self.target_splits()[1]
            except IncomparableScales as reason:
                expected = len(self.target.splits) > 1 or self.target_label_map
                log.log(
                    logging.WARNING if expected else logging.INFO, "The target gets no dev or test score. %s", reason
                )
            _describe(self.target, comparison_of_target)
        if self.target_labels:
            _describe(*self.target_labels)
        if self.target_shares is not None:
            shares = zip(self.scale.classes, self.target_shares, strict=True)
            log.info("Known shares of the target: %s", "; ".join(f"{name}: {share:.1%}" for name, share in shares))
        for corpus in self.extra:
            _describe(corpus, None)
        order = "" if self.scale.values else " (of unknown order, so there is no RMSE; --label-map can give one)"
        log.info("Classes: %s%s", ", ".join(map(str, self.scale.classes)), order)
        if repeated := [f"{count:,} in {name}" for name, count in self.repeats.items() if count]:
            log.warning("Reviews that repeat training text, which may flatter the scores: %s", ", ".join(repeated))

    def findings(self) -> dict[str, Any]:
        """What result.json says of the splits."""
        unused = dict.fromkeys(file.as_posix() for corpus in self.corpora for file in corpus.unused)
        unrated = sum(source.corpus.counts().unrated for source in self.sources)
        return {"repeats": self.repeats, "unused_files": list(unused), "unrated": unrated}

    def record(self) -> dict[str, Any]:
        return {
            "source": _joined([source.corpus.record() for source in self.sources]),
            "target": self.target and self.target.record(),
            "extra_text": [corpus.splits["train"].checksum for corpus in self.extra],
            "embeddings": self.embeddings,
            **{name: split.checksum for name, split in self.labelled_target().items()},
        }


def _repeats(corpus: Corpus, training: list[Split]) -> dict[str, int]:
    trained = np.concatenate([split.survey.fingerprints for split in training])
    surveys = {name: split.survey for name, split in corpus.splits.items() if name != "train"}
    return {name: int(np.isin(survey.fingerprints[survey.rated], trained).sum()) for name, survey in surveys.items()}


def _told_apart(corpora: list[Corpus]) -> list[Corpus]:
    """Sources of one name take as much of their paths as tells them apart: `books/reviews.csv`."""
    for one, other in combinations(corpora, 2):
        if one.splits["train"].checksum == other.splits["train"].checksum:
            raise HdsaError(f"--dataset has the same reviews twice, as {one.path} and {other.path}. Give them once.")

    def name(corpus: Corpus) -> str:
        twins = [other.path.absolute().parts for other in corpora if other.name == corpus.name and other is not corpus]
        parts, kept = corpus.path.absolute().parts, 1
        while any(twin[-kept:] == parts[-kept:] for twin in twins):
            kept += 1
        return Path(*parts[-kept:]).as_posix() if twins else corpus.name

    return [replace(corpus, name=name(corpus)) for corpus in corpora]


def _joined(records: list[dict[str, Any]]) -> dict[str, Any]:
    if len(records) == 1:
        return records[0]
    matches = [record["matches_published"] for record in records]
    return {
        "name": " + ".join(record["name"] for record in records),
        "synthetic": any(record["synthetic"] for record in records),
        "checksums": {f"{record['name']}/{key}": sum for record in records for key, sum in record["checksums"].items()},
        "matches_published": False if False in matches else all(matches) or None,
    }


def _describe(corpus: Corpus, comparison: Comparison | None) -> None:
    shown = None
    for name, split in corpus.splits.items():
        survey = split.survey
        if survey.columns and survey.columns != shown:
            shown = survey.columns
            chosen = ", ".join(f"{role} = {column}" for role, column in shown.items() if column)
            log.info("Columns of %s: %s", split.path, chosen)
        files = split.path.name + (f" and {len(split.more)} more" if split.more else "")
        origin = f"{split.shares[split.place]:.0%} of {files}" if split.shares else files
        size = f"{len(survey.rated):,} review{'s' * (len(survey.rated) > 1)}"
        labels = f"Labels {survey.counts}" if split.request.labelled else "Labels are not read"
        log.info("%s %s (%s): %s. %s", corpus.name, name, origin, size, labels)
    if comparison:
        counts = corpus.counts()
        if dropped := [str(label) for label in counts.labels if label not in comparison.places]:
            log.info("%s: reviews labelled %s are left out by the label map", corpus.name, ", ".join(dropped))
        if comparison.fold:
            log.info("%s: %s", corpus.name, comparison.fold)
    if corpus.unused:
        names = [file.relative_to(corpus.path).as_posix() for file in corpus.unused]
        more = f" and {len(names) - MOST_FILES_LOGGED:,} more" if len(names) > MOST_FILES_LOGGED else ""
        log.warning("Not used in %s: %s%s", corpus.path, ", ".join(names[:MOST_FILES_LOGGED]), more)
