"""--checkpoint: start a new model from whatever fits of an old one."""

import logging
from typing import Any

import numpy as np

from hdsa.data.schema import Schema
from hdsa.data.text.texts import UNKNOWN
from hdsa.errors import HdsaError
from hdsa.methods.base import Method
from hdsa.models.module import table_kind
from hdsa.models.patterns import matches, require_matches
from hdsa.runs.donor import Donor
from hdsa.runs.name_map import Origin

log = logging.getLogger(__name__)

HEADS = ("classifier", "view_classifier*", "probers")


def _by_key(
    name: str, fresh: np.ndarray, old: np.ndarray, ours: list[str], theirs: list[str]
) -> tuple[np.ndarray, str]:
    old_rows = {key: row for row, key in enumerate(theirs)}
    rows = np.array([old_rows.get(key, -1) for key in ours])
    shared, table = rows >= 0, fresh.copy()
    if name.endswith("word_embedding"):
        # Two word2vec runs share no axes, so new words are carried into the donor's space by the shared ones.
        if (anchors := shared & fresh.any(1)).sum() > fresh.shape[1]:
            table = fresh @ np.linalg.lstsq(fresh[anchors], old[rows[anchors]], rcond=1e-3)[0]
        elif shared[UNKNOWN]:
            table[:] = old[rows[UNKNOWN]]
    table[shared] = old[rows[shared]]
    return table, f"{shared.sum()} of {len(fresh)} rows by key; the others are new"


def _fitted(name: str, fresh: np.ndarray, origin: Origin, donor: Donor, schema: Schema) -> tuple[np.ndarray, str]:
    """The variable's new value, and a note on it."""
    skip, kind = f"Skip it with --restore-exclude '{name}'.", table_kind(name)
    try:
        old = origin.taken_from(donor.arrays[origin.name])
    except ValueError, IndexError:
        raise HdsaError(f"{origin.name} cannot be cut as --name-map says for {name}. Correct the map.") from None
    if (old.shape[1:] != fresh.shape[1:]) if kind else (old.shape != fresh.shape):
        raise HdsaError(
            f"{name} has shape {fresh.shape} here and {old.shape} in the checkpoint. "
            f"Give the sizes that it was trained with. Or: {skip}"
        )
    if not kind:
        return old, f"from {origin.name}" * (origin.name != name)
    if len(donor.keys.get(kind, ())) != len(old):
        raise HdsaError(
            f"{name} is matched by key, but the checkpoint does not say which of its {len(old)} rows is which. "
            f'Give the name map a [keys] table with {kind} = "FILE", one key a line. Or: {skip}'
        )
    return _by_key(name, fresh, old, schema.keys(kind), donor.keys[kind])


def restore(model: Method, donor: Donor, schema: Schema) -> dict[str, Any]:
    """Checks everything, then assigns. Returns what was restored, left fresh and unused."""
    settings = donor.settings
    # Training sets these anew, but a model that is only refined labels the target first.
    buffers = ("choice", "target_bias", *(() if settings.only_refines else ("temperature", "target_temperature")))
    variables = {name: variable for name, variable in model.variables().items() if name not in buffers}
    require_matches("--restore-include", settings.restore_include, variables)
    require_matches("--restore-exclude", settings.restore_exclude, variables)
    if not (origins := donor.origins_of(variables, len(model.peers))):
        raise HdsaError(
            f"Nothing in {settings.checkpoint} fits this model. See its names with `hdsa inspect`, "
            "then correct the patterns or give --name-map."
        )
    if (heads := [name for name in origins if matches(name, HEADS)]) and not donor.has_head_for(schema.scale):
        assert donor.schema
        theirs, ours = (each.scale.groups or each.scale.classes for each in (donor.schema, schema))
        patterns = " ".join(f"'{pattern}'" for pattern in HEADS if any(matches(name, [pattern]) for name in heads))
        raise HdsaError(
            f"The checkpoint's classifier stands for the ratings {theirs} and features {donor.features}, and this one "
            f"for {ours} and {list(settings.features)}. Skip it with --restore-exclude {patterns}."
        )
    values = {name: _fitted(name, variables[name].numpy(), origin, donor, schema) for name, origin in origins.items()}
    for name, (value, _) in values.items():
        variables[name].assign(value.astype(np.float32))
    used = {*(origin.name for origin in origins.values()), *buffers}
    record = {
        "checkpoint": settings.checkpoint,
        "restored": [f"{name} ({note})" if note else name for name, (_, note) in values.items()],
        "fresh": [name for name in variables if name not in origins],
        "unused": [name for name in donor.arrays if name not in used],
    }
    for group in () if settings.only_refines and not record["fresh"] else ("restored", "fresh", "unused"):
        log.info("%s: %s", group.capitalize(), "".join(f"\n  {name}" for name in record[group] or ()) or "nothing")
    return record
