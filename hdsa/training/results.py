"""Scores the models that a run kept. Only here are test labels read."""

from typing import Any

import numpy as np

from hdsa.data.corpus.sources import Sources
from hdsa.data.prepared import sample
from hdsa.methods.refining import Refining
from hdsa.models.module import assign
from hdsa.runs.folder import Arrays, save_arrays
from hdsa.scoring.calibration import rating_shares, softmax
from hdsa.scoring.intervals import paired_difference
from hdsa.scoring.metrics import score
from hdsa.training import selection
from hdsa.training.trainer import Trainer

KEPT_VECTORS = 1000
SMALL_CORPUS = 10_000


def _probabilities(trainer: Trainer, weights: Arrays, known: Arrays) -> Arrays:
    """By split. `known` are logits that need not be computed again."""
    model, found = trainer.average, {}
    assign(model.variables(), weights)
    for name, split in trainer.data.scored.items():
        logits = known[name] if name in known else trainer.scorer(split.examples, f"Scoring {name}")["logits"]
        found[name] = model.probabilities(logits[:, model.chosen], split.examples.domain[0]).numpy()
    return found


def _scores(trainer: Trainer, probabilities: Arrays) -> dict[str, Any]:
    return {
        name: score(split.truth, probabilities[name], split.comparison) for name, split in trainer.data.scored.items()
    }


def _target_logits(trainer: Trainer) -> np.ndarray:
    target = trainer.data.target
    assert target
    return trainer.target_logits(target.take(sample(len(target), KEPT_VECTORS)))


def _keep_for_reports(trainer: Trainer, probabilities: Arrays) -> None:
    data, folder = trainer.data, trainer.folder
    for name, split in data.scored.items():
        folded = split.comparison.fold_probabilities(probabilities[name])
        save_arrays(folder.scores(name), {"row": split.examples.index, "label": split.truth, "probabilities": folded})
    if data.target:
        vectors = {}
        for name, examples in {"source": data.source, "target": data.target}.items():
            outputs = trainer.scorer(examples.take(sample(len(examples), KEPT_VECTORS)), vectors=True)
            vectors[name] = outputs["vectors"][:, trainer.average.chosen].astype(np.float16)
        save_arrays(folder.scores("vectors"), vectors)


def _dev_by_source(trainer: Trainer, sources: Sources, probabilities: np.ndarray) -> dict[str, Any]:
    dev = trainer.data.scored["dev"]
    masks = [dev.examples.domain == domain for domain in range(len(sources.sources))]
    return {
        source.corpus.name: score(dev.truth[mask], probabilities[mask], source.comparison)
        for source, mask in zip(sources.sources, masks, strict=True)
    }


def _is_adapted(trainer: Trainer) -> bool:
    """Whether the kept model has trained on the target's text."""
    return any(stage["kept"] and stage.get("adapts") for stage in [*trainer.progress.finished, trainer.stage_record()])


def _knew_the_labels(trainer: Trainer) -> bool:
    return "target_labels" in trainer.folder.read_manifest()["provenance"].get("labels_seen", ())


def _notes(trainer: Trainer, not_adapted: bool, synthetic: bool) -> list[str]:
    settings, data, notes = trainer.settings, trainer.data, []
    if not_adapted:
        stopped = f"the run stopped before that stage ({trainer.progress.stopped})"
        cause = "adapting did worse on dev" if trainer.progress.finished else stopped
        notes.append(f"The model that is kept has not trained on the target: {cause}.")
    if data.target and data.unscored and not settings.knows_target:
        notes.append("Nothing here measures accuracy on the target. 100 labelled reviews as --target-labels would.")
    if settings.knows_target and not isinstance(trainer.stage, Refining):
        notes.append("The run stopped before its last stage, which uses --target-labels and --target-shares.")
    if settings.target_labels and _knew_the_labels(trainer):
        notes.append("There is no estimate of target accuracy, since the model may have learned these labels before.")
    if not selection.chooses_epoch(settings, data):
        notes.append("Dev is too small or too one-sided to choose on, so the last epoch is kept and is not calibrated.")
    on_purpose = settings.backbone or settings.distill or settings.drop or settings.only_refines or synthetic
    if len(data.source) < SMALL_CORPUS and not (on_purpose or data.schema.vocabulary.sparse):
        notes.append(
            "With so few labels, --encoder pretrained usually scores higher, "
            "and --distill RUN then passes its gain to a fast model."
        )
    return notes


def final_scores(trainer: Trainer, sources: Sources) -> dict[str, Any]:
    """Each split's scores, and those of each earlier stage. Leaves the best model in `trainer.average`."""
    folder, data, result = trainer.folder, trainer.data, dict[str, Any]()
    earlier, shares = {}, dict[str, list[float]]()
    for number, record in enumerate(trainer.progress.finished, 1):
        if record["kept"] and folder.stage(number).exists():
            earlier[number] = _probabilities(trainer, folder.read_stage(number), {})
            if data.target and not shares:
                shares["before"] = rating_shares(_target_logits(trainer))
    best = _probabilities(trainer, folder.read_best(), trainer.best_logits)
    _keep_for_reports(trainer, best)
    stages = [*map(dict, trainer.progress.finished), trainer.stage_record()]
    for number, probabilities in earlier.items():
        stages[number - 1] |= _scores(trainer, probabilities)
        stages[number - 1]["gain_since"] = {
            name: paired_difference(split.truth, best[name], probabilities[name], split.comparison)
            for name, split in data.scored.items()
            if name.endswith("test")
        }
    scores = _scores(trainer, best)
    stages[-1] |= scores if stages[-1]["kept"] else {}
    refined = trainer.stage.state if isinstance(trainer.stage, Refining) else {}
    if refined:
        shares.setdefault("before", refined["predicted_before"])
    if shares:
        logits = _target_logits(trainer)
        shares |= {"after": rating_shares(logits), "mean_probability": softmax(logits).mean(0).tolist()}
        result["predicted_shares"] = shares
    if "estimate" in refined and not _knew_the_labels(trainer):
        result["target_estimate"] = refined["estimate"]
    if len(sources.sources) > 1:
        result["dev_by_source"] = _dev_by_source(trainer, sources, best["dev"])
    not_adapted = "target" in trainer.model.needs and not _is_adapted(trainer)
    notes = _notes(trainer, not_adapted, sources.record()["source"]["synthetic"])
    result |= {"stages": stages, "not_adapted": not_adapted, "notes": notes}
    return {"target_test": None} | scores | result
