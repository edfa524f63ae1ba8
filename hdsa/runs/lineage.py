"""What the runs behind --checkpoint and --distill have seen, and what follows for this run's scores."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings
from hdsa.data.corpus.sources import Sources
from hdsa.errors import HdsaError
from hdsa.runs.weights import run_of

# Short texts such as "Great!" repeat by chance.
CHANCE_REPEATS = 0.05


def _earlier(settings: Settings) -> Iterator[tuple[str, dict[str, Any], dict[str, Any]]]:
    """Each run's name, settings and provenance."""
    for name in filter(None, [settings.checkpoint, settings.distill]):
        if run := run_of(Path(name)):
            manifest = run.read_manifest()
            yield name, manifest["settings"], manifest["provenance"]


def refuse_other_splits(settings: Settings, sources: Sources) -> None:
    """A run that split the same file with another seed has trained on this run's test reviews."""
    trained = [source.corpus.splits["train"] for source in sources.sources]
    divided = {split.checksum for split in trained if split.shares}
    for name, theirs, origin in _earlier(settings):
        if (
            divided & set(origin["data"]["source"]["checksums"].values())
            and theirs["split_seed"] != settings.split_seed
        ):
            raise HdsaError(
                f"{name} has trained on reviews that this run would hold out. Give --split-seed {theirs['split_seed']}."
            )


def labels_seen(settings: Settings, sources: Sources) -> list[str]:
    """Of "target_labels" and "target_dev": those that may have shaped the model before this run uses them."""
    seen, labels = set(), sources.labelled_target().get("target_labels")
    if labels:
        trained = np.concatenate([source.corpus.splits["train"].survey.fingerprints for source in sources.sources])
        if np.isin(labels.survey.fingerprints, trained).mean() > CHANCE_REPEATS:
            seen.add("target_labels")
    target = sources.target and sources.target.record()["checksums"]
    for _, theirs, origin in _earlier(settings):
        inherited, data = origin.get("labels_seen", ()), origin["data"]
        as_source = labels and labels.checksum in data["source"]["checksums"].values()
        if as_source or theirs.get("target_labels") or "target_labels" in inherited:
            seen.add("target_labels")
        if (theirs["select"] == "target-dev" or "target_dev" in inherited) and data["target"]["checksums"] == target:
            seen.add("target_dev")
    return sorted(seen)
