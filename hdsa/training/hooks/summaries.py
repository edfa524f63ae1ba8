"""Looks inside the model every so many steps, on the reviews that it has just trained on."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hdsa.backend import tf
from hdsa.data.batches.batch import Batch, Tensor
from hdsa.data.schema import Examples
from hdsa.hook import Hook
from hdsa.models.module import Pass
from hdsa.scoring.attribution import Attributor
from hdsa.training.hooks.journal import Journal
from hdsa.training.trainer import Trainer

TOP_WORDS = 30
RECENT_BATCHES = 4


class Histograms(Hook):
    """Each layer's activations, and the fraction of them that is zero."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def begin(self, trainer: Trainer) -> None:
        model = trainer.model

        def activations(batch: Batch) -> dict[str, Tensor]:
            watched: dict[Any, Tensor] = {}
            scalars = dict.fromkeys(model.scalars, 0.0)
            model.losses(batch, Pass(scalars=scalars, activations=watched))
            return {name: watched[module] for name, module in model.modules().items() if module in watched}

        self.activations = tf.function(activations, autograph=False)

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        if (step := trainer.progress.step) % trainer.settings.histograms_every == 0:
            with self.journal.tensorboard(step):
                for name, values in self.activations(trainer.batches[trainer.stage_step - 1][0]).items():
                    tf.summary.histogram(f"activations/{name}", values)
                    tf.summary.scalar(f"fraction_of_zeros/{name}", tf.math.zero_fraction(values))


def _ranked(names: list[str], counts: np.ndarray, masses: np.ndarray) -> list[dict[str, Any]]:
    return [
        {
            "name": names[row],
            "count": int(counts[row]),
            "count_fraction": float(counts[row] / counts.sum()),
            "mass": float(masses[row]),
            "mass_fraction": float(masses[row] / (masses.sum() or 1)),
        }
        for row in np.argsort(-masses)[:TOP_WORDS]
        if counts[row]
    ]


def _markdown(rows: list[dict[str, Any]], measure: str) -> str:
    lines = [f"| | count | of all | {measure} | of all |", "|---|--:|--:|--:|--:|"]
    for row in rows:
        name = "".join(letter if letter.isalnum() else f"&#{ord(letter)};" for letter in row["name"])  # stays text
        usage = f"{row['count']} | {row['count_fraction']:.2%}"
        lines.append(f"| {name} | {usage} | {row['mass']:.3f} | {row['mass_fraction']:.2%} |")
    return "\n".join(lines)


class Importance(Hook):
    """The words and side features that weigh most. A word's attention mass is its weight times its sentence's."""

    def __init__(self, journal: Journal) -> None:
        self.journal = journal

    def begin(self, trainer: Trainer) -> None:
        self.attributor = Attributor(trainer.model, len(trainer.settings.features))

    def after_step(self, trainer: Trainer, outputs: Mapping[str, float]) -> None:
        if (step := trainer.progress.step) % trainer.settings.importance_every:
            return
        recent = range(max(trainer.stage_step - RECENT_BATCHES, 0), trainer.stage_step)
        examples = Examples.join([trainer.batches.examples(n) for n in recent])
        texts, weights, words = examples.texts, self.attributor(examples), trainer.data.schema.vocabulary.words
        measure, masses = "gradient x input", np.abs(weights["words"])
        if self.attributor.attends:
            measure, masses = "attention", masses * np.repeat(weights["sentences"], texts.sentence_lengths)
        counts, masses = (np.bincount(texts.tokens, each, len(words)) for each in (None, masses))
        features = _ranked(
            list(trainer.settings.features), np.count_nonzero(examples.features, 0), np.abs(weights["features"]).sum(0)
        )
        top = _ranked(words, counts, masses)
        record = {"step": step, "measure": measure, "words": top, "features": features}
        self.journal.append("importance.jsonl", record)
        with self.journal.tensorboard(step):
            tf.summary.text("importance/words", _markdown(top, measure))
            if features:
                tf.summary.text("importance/features", _markdown(features, "gradient x input"))
