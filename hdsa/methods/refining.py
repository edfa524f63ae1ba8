"""The stage that follows any method's own, when the user has labels or shares of the target."""

import logging
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from hdsa.data.batches.batching import Draw
from hdsa.data.prepared import sample
from hdsa.data.schema import Examples
from hdsa.methods.stage import Stage
from hdsa.scoring.calibration import confidence, rating_shares, softmax
from hdsa.scoring.correction import Correction, cross_validated, fitted, for_shares, matching
from hdsa.scoring.sampling import share_interval

if TYPE_CHECKING:
    from hdsa.training.trainer import Trainer

log = logging.getLogger(__name__)

UNLABELLED_REVIEWS = 1536
WARM_UP = 8  # steps; after --checkpoint the optimiser knows nothing of the gradients yet
# With so many labels, training gains more than the correction, and only labels that it never sees can tell how much.
HOLD_OUT_FROM, HELD_OUT = 600, 200


def all_stages(trainer: Trainer) -> Iterator[Stage]:
    if trainer.settings.only_refines:
        log.info("Refining %s. The stages before that are skipped", trainer.settings.checkpoint)
    else:
        yield from trainer.model.stages(trainer)
    if trainer.settings.knows_target:
        yield _refining(trainer)


def _refining(trainer: Trainer) -> Refining:
    settings, data = trainer.settings, trainer.data
    assert data.target
    labelled, held_out = data.target_labels, None
    if labelled and len(labelled) >= HOLD_OUT_FROM:
        rows = sample(len(labelled), HELD_OUT, settings.seed)
        labelled, held_out = labelled.take(np.delete(np.arange(len(labelled)), rows)), labelled.take(rows)

    def known(examples: Examples, size: int) -> Draw:
        return Draw(examples, size, np.eye(len(data.schema.scale.classes))[examples.label])

    size, readings = max(settings.batch_size // 2, 1), settings.refine_passes * len(labelled or ())
    steps = max(settings.refine_steps, math.ceil(readings / size))
    source = data.source.take(sample(len(data.source), steps * size, settings.seed))
    unlabelled = data.target.take(sample(len(data.target), UNLABELLED_REVIEWS, settings.seed))
    draws = [known(source, size), *([known(labelled, math.ceil(readings / steps))] if labelled else [])]
    draws += [Draw(unlabelled, size)] * ("target" in trainer.model.needs)
    epochs = math.ceil(steps / math.ceil(len(source) / size))
    return Refining("refine", draws, epochs, keep="last", unlabelled=unlabelled, labelled=labelled, held_out=held_out)


def _accuracy(guesses: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
    hits, commonest = guesses == labels, float(np.bincount(labels).max() / len(labels))
    return {"accuracy": float(hits.mean()), "interval": share_interval(hits), "commonest": commonest, "n": len(labels)}


@dataclass(eq=False, kw_only=True)
class Refining(Stage):
    """Corrects the model before it has seen the labels, trains, and then restores the correction's shares."""

    unlabelled: Examples
    labelled: Examples | None
    held_out: Examples | None

    def before_step(self, trainer: Trainer) -> None:
        if "shares" not in self.state:
            self._correct(trainer)
        trainer.progress.least_accuracy = 0  # the target's ways may cost accuracy on the source, and rightly
        trainer.scalars["lr"] *= trainer.settings.refine_rate * min((trainer.stage_step + 1) / WARM_UP, 1)

    def _correct(self, trainer: Trainer) -> None:
        logits, shares = trainer.target_logits(self.unlabelled), trainer.data.target_shares

        def fit(of_labelled: np.ndarray, labels: np.ndarray) -> Correction:
            return fitted(of_labelled, labels).to_shares(logits, shares)

        if self.labelled:
            known = trainer.target_logits(self.labelled), self.labelled.label
            correction = fit(*known)
            self.state["estimate"] = {"before": _accuracy(known[0].argmax(1), known[1])}
            if not self.held_out:
                self.state["estimate"] |= _accuracy(cross_validated(fit, *known), known[1]) | {
                    "method": "cross-validated"
                }
        else:
            correction = for_shares(logits, shares)
        corrected = correction(logits)
        self.state["predicted_before"] = rating_shares(logits)
        self.state["shares"] = softmax(corrected).mean(0).tolist()
        self.state["confidence"] = confidence(corrected)
        if self.draws[-1].examples is self.unlabelled:
            trainer.batches.soft[-1][:] = softmax(corrected)

    def after_epoch(self, trainer: Trainer, scores: Mapping[str, Any]) -> None:
        shares, model = np.array(self.state["shares"]), trainer.average
        correction = matching(trainer.logits(self.unlabelled), shares, self.state["confidence"])
        model.target_temperature.assign(correction.temperature)
        model.target_bias.assign(correction.bias.astype(np.float32))
        if self.held_out:
            guesses = trainer.target_logits(self.held_out).argmax(1)
            self.state["estimate"] |= _accuracy(guesses, self.held_out.label) | {"method": "held out"}
