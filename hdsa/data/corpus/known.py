"""What a user knows of the target: a few labels, or each rating's share."""

from pathlib import Path

import numpy as np

from hdsa.config import DataSettings
from hdsa.data.corpus.comparisons import for_target, span
from hdsa.data.corpus.ratings import Comparison, Scale
from hdsa.data.corpus.splits import Corpus, Split, target_request
from hdsa.data.readers import NoLabels
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden

FEWEST_LABELS = 20


def open_target_labels(settings: DataSettings, scale: Scale) -> tuple[Corpus, Comparison]:
    """The file as one training split, and the class of each of its labels."""
    path = Path(str(settings.target_labels))
    if not path.is_file():
        refuse_if_forbidden(path)
        raise bad_file(path, None, "there is no such file. --target-labels takes one file of labelled reviews.")
    split = Split(path, target_request(settings, settings.features, labelled=True), settings.cache_dir)
    try:
        counts = split.survey.counts
    except NoLabels as reason:
        raise HdsaError(f"{reason} If the file has no labels, give it as --target.") from None
    comparison = for_target(scale, counts, path.name, False, settings.target_label_map)
    if len(comparison.classes) < len(scale.classes):
        raise bad_file(
            path,
            None,
            f"its labels make {len(comparison.classes)} classes, and the model has {len(scale.classes)}. "
            f"Give the source a --label-map with {len(comparison.classes)} groups.",
        )
    kept = [label for label in counts.labels if label in comparison.places]
    if outside := [label for label in kept if comparison.places[label] not in range(len(scale.classes))]:
        cause = f"the model's classes are {span(scale.classes)}, so it cannot learn {outside[0]}."
        raise bad_file(*counts.first[outside[0]], f"{cause} Correct it, or give --target-label-map.")
    if (usable := sum(counts.counts[label] for label in kept)) < FEWEST_LABELS:
        raise bad_file(path, None, f"it has {usable} usable labels. --target-labels needs at least {FEWEST_LABELS}.")
    return Corpus(path.name, path, {"train": split}), comparison


def known_shares(text: str, scale: Scale) -> np.ndarray:
    """--target-shares, adding up to 1."""
    amounts = np.array(text.split(","), float)
    if len(amounts) != len(scale.classes):
        raise HdsaError(
            f"--target-shares has {len(amounts)} numbers, but the model has {len(scale.classes)} classes, "
            f"{span(scale.classes)}. Give one for each, in that order and with no commas inside a number."
        )
    return amounts / amounts.sum()
