"""Reads what format 1 stored as format 2 would have stored it."""

import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.runs import format1_backbone


def settings(old: dict[str, Any]) -> dict[str, Any]:
    # The defaults now bring schedules that these runs did not have.
    unscheduled = ["lr=constant"] + ["lambda=constant"] * (old["method"] == "cdan")
    return format1_backbone.settings(
        old
        | {
            "dataset": [old["dataset"]],
            "target_labels": None,
            "target_shares": None,
            "ngram_weight": 0,
            "ordinal_weight": 0,
            "select_by": "accuracy",
            "discriminator": "hidden-layer",
            "mutual_weight": old["mutual_weight"] / (old["peers"] - 1),
            "schedule": list({text.partition("=")[0]: text for text in [*unscheduled, *old["schedule"]]}.values()),
        }
    )


def result(old: dict[str, Any], best: Path) -> dict[str, Any]:
    """Only the method with two stages kept `target_labels` among its weights."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(best) as arrays:
        return old | {"not_adapted": "target_labels.npy" in arrays.namelist() and not old["second_stage_steps"]}
    return old


def weights(old: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    new = format1_backbone.arrays(old)
    if "target_labels" in new:
        new["stage/soft1"] = new.pop("target_labels")
    for name in [name for name in new if name.endswith("target_temperature")]:
        new[name.replace("temperature", "bias")] = np.zeros_like(new["peer0/classifier/bias"])
    return new


def state(old: dict[str, Any], steps_per_epoch: int) -> dict[str, Any]:
    """Of a checkpoint. The first of two stages was not kept."""
    progress, second = dict(old["progress"]), old["hooks"].get("SelfTraining0", {})
    start, accuracy = progress["stage_start"], progress.pop("best_accuracy")
    first = {"name": "naive", "steps": start, "epochs": start // steps_per_epoch, "best_epoch": None, "kept": True}
    progress |= {
        "finished": [first] if start else [],
        "stage_states": [None] if start else [],
        "extra_epochs": second["extra_epochs"] - first["epochs"] if start else 0,
        "best_score": None if start or not progress["best_step"] else -accuracy,
        "gain_epoch": max(progress["best_epoch"], first["epochs"]),
        "best_accuracy": accuracy,
        "least_accuracy": second.get("least_accuracy", 0),
    }
    return old | {"progress": progress, "stage": second}
