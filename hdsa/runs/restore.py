"""--checkpoint: start a new model from whatever fits of an old one."""

import logging
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Settings, read_toml
from hdsa.data.readers.lines import read_lines
from hdsa.data.schema import Schema
from hdsa.errors import HdsaError, bad_file, suggestion
from hdsa.files import read_json
from hdsa.methods.base import Method
from hdsa.models.module import table_kind
from hdsa.models.patterns import matches, require_matches
from hdsa.runs.weights import Weights

log = logging.getLogger(__name__)

HEADS = ("classifier", "view_classifier*", "probers")


@dataclass
class _Donor:
    stored: Weights
    names: dict[str, str] = field(default_factory=dict)  # ours -> theirs
    keys: dict[str, list[str]] = field(default_factory=dict)  # of the rows of its tables, by kind
    heads: Any = None  # what its classifiers' outputs and side inputs mean

    @classmethod
    def open(cls, settings: Settings, ours: list[str]) -> "_Donor":
        donor = cls(Weights.open(str(settings.checkpoint)))
        if run := donor.stored.run:
            schema = Schema.load(run.path)
            donor.keys = {kind: schema.keys(kind) for kind in ("words", "users", "products")}
            donor.heads = schema.scale.classes, read_json(run.manifest)["settings"]["features"]
        if settings.name_map:
            donor._read_name_map(Path(settings.name_map), ours)
        return donor

    def _read_name_map(self, path: Path, ours: list[str]) -> None:
        tables = read_toml(path)
        if not set(tables) <= {"variables", "keys"} or not all(isinstance(table, dict) for table in tables.values()):
            raise bad_file(path, None, "a name map has a [variables] table and may have a [keys] table, and no more.")
        self.names = {name: str(theirs) for name, theirs in tables.get("variables", {}).items()}
        for names, known, owner in (
            (self.names, ours, "model"),
            (self.names.values(), self.stored.arrays, "checkpoint"),
        ):
            if stranger := next((name for name in names if name not in known), None):
                raise bad_file(path, None, f"the {owner} has no variable {stranger}.{suggestion(stranger, known)}")
        for kind, file in tables.get("keys", {}).items():
            self.keys[kind] = [line.rstrip("\n") for line in read_lines(path.parent / str(file))]

    def name_for(self, ours: str) -> str | None:
        """A peer that the donor lacks takes the donor's first."""
        candidates = [self.names.get(name, name) for name in (ours, re.sub(r"^peer\d+", "peer0", ours))]
        return next((name for name in candidates if name in self.stored.arrays), None)


def _fitted(name: str, fresh: np.ndarray, old: np.ndarray, donor: _Donor, schema: Schema) -> tuple[np.ndarray, str]:
    """The variable's new value, and a note on it."""
    skip = f"Skip it with --restore-exclude '{name}'."
    kind = table_kind(name)
    if (old.shape[1:] != fresh.shape[1:]) if kind else (old.shape != fresh.shape):
        raise HdsaError(f"{name} has shape {fresh.shape} here and {old.shape} in the checkpoint. {skip}")
    if not kind:
        return old, ""
    if len(donor.keys.get(kind, ())) != len(old):
        raise HdsaError(
            f"{name} is matched by key, but the checkpoint does not say which of its {len(old)} rows is which. "
            f'Give the name map a [keys] table with {kind} = "FILE", one key a line. Or: {skip}'
        )
    old_rows = {key: row for row, key in enumerate(donor.keys[kind])}
    shared = {row: old_rows[key] for row, key in enumerate(schema.keys(kind)) if key in old_rows}
    ours, theirs = np.array(list(shared), int), np.array(list(shared.values()), int)
    fresh = fresh.copy()
    if name.endswith("word_embedding") and len(shared) > fresh.shape[1]:
        # Two word2vec runs share no axes, so new words are carried into the donor's space by the shared ones.
        fresh = fresh @ np.linalg.lstsq(fresh[ours], old[theirs], rcond=1e-3)[0].astype(np.float32)
    fresh[ours] = old[theirs]
    return fresh, f"{len(shared)} of {len(fresh)} rows, by key"


def restore(model: Method, settings: Settings, schema: Schema) -> dict[str, Any]:
    """Checks everything, then assigns. Returns what was restored, left fresh and unused."""
    variables = {name: variable for name, variable in model.variables().items() if variable.trainable}
    donor = _Donor.open(settings, list(variables))
    require_matches("--restore-include", settings.restore_include, variables)
    require_matches("--restore-exclude", settings.restore_exclude, variables)
    chosen = {
        name: theirs
        for name in variables
        if matches(name, settings.restore_include or ("*",)) and not matches(name, settings.restore_exclude)
        if (theirs := donor.name_for(name))
    }
    if not chosen:
        raise HdsaError(
            f"Nothing in {settings.checkpoint} fits this model. See its names with `hdsa inspect`, "
            "then correct the patterns or give --name-map."
        )
    arrays = donor.stored.arrays
    values = {name: _fitted(name, variables[name].numpy(), arrays[old], donor, schema) for name, old in chosen.items()}
    heads = [name for name in chosen if matches(name, HEADS)]
    if heads and donor.heads not in (None, meaning := (schema.scale.classes, list(settings.features))):
        raise HdsaError(
            f"{heads[0]} stands for the classes and features {donor.heads} in the checkpoint, and {meaning} here. "
            f"Skip it with --restore-exclude '{heads[0].rpartition('/')[0]}'."
        )
    for name, (value, _) in values.items():
        variables[name].assign(value.astype(np.float32))
    buffers = set(model.variables()) - set(variables)
    record = {
        "checkpoint": settings.checkpoint,
        "restored": [f"{name} ({note})" if note else name for name, (_, note) in values.items()],
        "fresh": [name for name in variables if name not in chosen],
        "unused": [name for name in arrays if name not in {*chosen.values(), *buffers}],
    }
    for group in ("restored", "fresh", "unused"):
        log.info("%s: %s", group.capitalize(), "".join(f"\n  {name}" for name in record[group] or ()) or "nothing")
    return record
