"""Finished runs, as a report sees them: what they were scored on, and how their settings differ."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from hdsa.files import checksum
from hdsa.registry import Registry
from hdsa.runs.folder import RunFolder, load_arrays
from hdsa.scoring.metrics import METRICS, Answers, completed

# Shards follow the machine, and change no loss.
NOT_COMPARED = ("seed", "dataset", "target", "shards", *Registry().settings.having("incidental"))


class Corpus(NamedTuple):
    name: str
    path: str  # as the run was given it
    content: str  # a checksum of its files

    @classmethod
    def of(cls, record: dict[str, Any], path: str) -> Corpus:
        name = record["name"] + " (synthetic)" * record["synthetic"]
        return cls(name, path, checksum(sorted(map(str, record["checksums"].values()))))


@dataclass(frozen=True, eq=False)
class Run:
    folder: RunFolder
    settings: dict[str, Any]
    result: dict[str, Any]

    @classmethod
    def read(cls, folder: RunFolder) -> Run:
        return cls(folder, folder.read_manifest()["settings"], folder.read_result())

    @cached_property
    def corpora(self) -> list[Corpus]:
        """The source and, if there is one, the target. Several sources count as one."""
        data = self.result["data"]
        source = Corpus.of(data["source"], " + ".join(self.settings["dataset"]))
        return [source, Corpus.of(data["target"], self.settings["target"])] if data["target"] else [source]

    @property
    def shown(self) -> str:
        return "target_test" if self.settings["target"] else "test"

    @property
    def picked_on(self) -> str:
        return "target_dev" if self.result["oracle"] else "dev"

    @cached_property
    def scores(self) -> dict[str, Any]:
        return completed(self.result[self.shown])

    @property
    def test_seed(self) -> int | None:
        """The seed that drew the test reviews, if they have no file of their own."""
        sums = self.result["data"]["target" if self.settings["target"] else "source"]["checksums"]
        return self.settings["split_seed"] if sums.get("test") in (None, sums.get("train")) else None

    def answers(self) -> Answers:
        arrays = load_arrays(self.folder.scores(self.shown))
        return Answers.of(arrays["label"], arrays["probabilities"], self.scores.get("step"))

    def interval(self, metric: str) -> list[float]:
        return self.scores["intervals"].get(metric) or METRICS[metric].interval(self.answers())

    @cached_property
    def compared(self) -> dict[str, str]:
        return {name: str(value) for name, value in self.settings.items() if name not in NOT_COMPARED}


def grouped[Key](runs: Iterable[Run], key: Callable[[Run], Key]) -> dict[Key, list[Run]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)


def varying(runs: Sequence[Run]) -> list[str]:
    """The settings that differ. One that a run lacks, being older or without a plugin, does not count against it."""
    names = dict.fromkeys(name for run in runs for name in run.compared)
    return [name for name in names if len({run.compared[name] for run in runs if name in run.compared}) > 1]


def _titles(corpora: Sequence[Corpus]) -> dict[Corpus, str]:
    """Corpora of one name and different content are told apart by the ends of their paths, or else by a checksum."""
    first = {(corpus.name, corpus.content): corpus for corpus in reversed(corpora)}

    def title(corpus: Corpus) -> str:
        others = [Path(each.path).parts for each in first.values() if each.name == corpus.name and each != corpus]
        if not others:
            return corpus.name
        parts = Path(corpus.path).parts
        for length in range(2, len(parts) + 2):
            if all(other[-length:] != parts[-length:] for other in others):
                return Path(*parts[-length:]).as_posix()
        return f"{corpus.name} #{corpus.content[:6]}"

    titles = {key: title(corpus) for key, corpus in first.items()}
    return {corpus: titles[corpus.name, corpus.content] for corpus in corpora}


def column_names(runs: Sequence[Run]) -> dict[Run, str]:
    sides = [_titles([run.corpora[side] for run in runs if side < len(run.corpora)]) for side in (0, 1)]
    return {run: " → ".join(sides[side][corpus] for side, corpus in enumerate(run.corpora)) for run in runs}
