"""What --checkpoint names: its weights, and what their rows and outputs mean."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import DataSettings, Settings, canonical, refines_only
from hdsa.data.corpus.ratings import Scale
from hdsa.data.readers.lines import read_lines
from hdsa.data.schema import Schema
from hdsa.errors import bad_file, suggestion
from hdsa.models.module import table_kind
from hdsa.models.patterns import matches
from hdsa.registry import Registry
from hdsa.runs.name_map import NameMap, Origin
from hdsa.runs.weights import Weights, run_of

# A run that is refined goes on learning in its own way.
RECIPE = ("seed", "batch_size", "optimizer", "lr", "embedding_lr", "backbone_lr", "l2", "clip", "freeze")
LOSSES = ("ordinal_weight", "dropout", "word_dropout")
NOT_INHERITED = ("target_labels", "target_shares", "cache_dir", "threads")


def _to_refine(theirs: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The donor's files, read in the same way, and its recipe."""
    names = {*DataSettings.declared(), *RECIPE, *LOSSES, "encoder"} - {*NOT_INHERITED}
    had_no_text = theirs["target"] == theirs["target_labels"]
    if had_no_text or given.get("target", theirs["target"]) != theirs["target"]:
        names = {name for name in names if not name.startswith("target")}
    return {name: theirs[name] for name in names & theirs.keys()}


def inherited_settings(given: Mapping[str, Any], registry: Registry) -> dict[str, Any]:
    """The settings that the donor's weights need. Those that the user gives win over them."""
    inherited: dict[str, Any] = {}
    if given.get("checkpoint") and (run := run_of(Path(given["checkpoint"]))):
        theirs = run.read_manifest()["settings"]
        encoder = registry.encoders.get(theirs["encoder"])
        # The new reviews may have no users or products, so an encoder that needs them has to be asked for.
        needs_ids = encoder and {"user", "product"} & set(encoder.needs)
        inherited = _to_refine(theirs, given) if refines_only(given) else {}
        name = given.get("encoder", "nscla" if needs_ids and not inherited else theirs["encoder"])
        ours = registry.encoders.get(name)
        inherited |= {"encoder": name}
        if ours and ("backbone" in ours.needs) == bool(theirs["backbone"]):
            inherited |= {name: theirs[name] for name in registry.settings.having("size") if name in theirs}
            if "vectors" in ours.needs and not given.get("embeddings"):
                inherited["emb_dim"] = run.word_vector_width() or None
            if given.get("embeddings"):
                inherited.pop("emb_dim", None)
            if {"split_by_period", "max_sen_len"} & given.keys():
                inherited.pop("stride", None)
    return inherited | (canonical(NameMap.read(given["name_map"]).settings) if given.get("name_map") else {})


def _ascending(scale: Scale) -> bool:
    firsts = [scale.labels.index(label) for group in scale.groups for label in group if label in scale.labels]
    return firsts == sorted(firsts)


def means_the_same(theirs: Scale, ours: Scale) -> bool:
    """Whether each output of one model stands for what the other's does."""
    if theirs.groups and ours.groups:
        return theirs.groups == ours.groups
    return theirs.classes == ours.classes and _ascending(theirs) and _ascending(ours)


class Donor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        weights = Weights.open(str(settings.checkpoint))
        self.arrays = weights.arrays
        self.schema = Schema.load(weights.run.path) if weights.run else None
        self.features = weights.run.read_manifest()["settings"]["features"] if weights.run else []
        self.keys = {kind: self.schema.keys(kind) for kind in ("words", "users", "products")} if self.schema else {}
        self.origins: dict[str, Origin] = {}
        choice = self.arrays.get("average/choice", self.arrays.get("choice", np.ones(1)))
        self.peers, self.chosen = len(choice), int(choice.argmax())
        if settings.name_map:
            name_map, folder = NameMap.read(settings.name_map), Path(settings.name_map).parent
            self.origins = name_map.origins()
            self._require([origin.name for origin in self.origins.values()], self.arrays, "checkpoint")
            for kind, file in name_map.keys.items():
                self.keys[kind] = [line.rstrip("\n") for line in read_lines(folder / file)]

    def _require(self, names: Collection[str], known: Collection[str], owner: str) -> None:
        if stranger := next((name for name in names if name not in known), None):
            cause = f"the {owner} has no variable {stranger}.{suggestion(stranger, known)}"
            raise bad_file(self.settings.name_map, None, cause)

    def is_wanted(self, name: str) -> bool:
        return matches(name, self.settings.restore_include or ("*",)) and not matches(
            name, self.settings.restore_exclude
        )

    def kept_keys(self) -> dict[str, list[str]]:
        """The words, users and products of the tables that will be restored, which the new model keeps."""
        tables = [name for name in [*self.arrays, *self.origins] if "/classifier/" not in name]  # n-grams only follow
        kinds = {table_kind(name) for name in tables if self.is_wanted(name)}
        return {kind: keys for kind, keys in self.keys.items() if kind in kinds}

    def feature_statistics(self) -> tuple[list[float], list[float]] | None:
        """Those that its classifier's inputs were scaled by, if that classifier will be restored."""
        if self.schema and self.features == list(self.settings.features) and self.is_wanted("peer0/classifier/kernel"):
            return self.schema.feature_mean, self.schema.feature_deviation
        return None

    def origins_of(self, ours: Collection[str], peers: int) -> dict[str, Origin]:
        """For each of our variables that is to be restored."""
        self._require(self.origins, ours, "model")
        found = {name: self._origin(name, peers, any(each.startswith("probers/") for each in ours)) for name in ours}
        return {name: origin for name, origin in found.items() if origin and self.is_wanted(name)}

    def _origin(self, name: str, peers: int, has_probers: bool) -> Origin | None:
        """With fewer peers than the donor, or for a peer that it lacks, take the one that it reports."""
        reported = re.sub(r"^probers/\w+/", "peer0/classifier/", name)
        reported = re.sub(r"^(peer|discriminator)\d+", rf"\g<1>{self.chosen}", reported)
        candidates = [name, reported] if peers >= self.peers else [reported]
        if name.startswith("probers/") and peers == self.peers:
            candidates.insert(1, re.sub(r"^probers/(\d+)\w+/", r"peer\1/classifier/", name))
        if self.peers == 2 and not has_probers:  # the donor's predictions are its prober's
            candidates.insert(
                0, re.sub(r"^peer(\d)/classifier/", lambda m: f"probers/{m[1]}_from_{1 - int(m[1])}/", candidates[0])
            )
        origins = (self.origins.get(each, Origin(name=each)) for each in candidates)
        return next((origin for origin in origins if origin.name in self.arrays), None)

    def has_head_for(self, scale: Scale) -> bool:
        """Whether its classifier's outputs and side inputs stand for what ours do, as far as it says."""
        return not self.schema or (
            means_the_same(self.schema.scale, scale) and self.features == list(self.settings.features)
        )
