"""What a `train` command asks for, checked before TensorFlow is imported."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from hdsa.config import Settings, canonical, read_toml
from hdsa.data.corpus.ratings import parse_label_map
from hdsa.data.corpus.splits import find_path
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden
from hdsa.registry import Registry
from hdsa.runs.donor import inherited_settings
from hdsa.runs.folder import RunFolder
from hdsa.runs.provenance import differences_in
from hdsa.training.schedules import parse_schedules

RUNS = Path("checkpoints")


@dataclass(frozen=True)
class Plan:
    settings: Settings
    registry: Registry

    @classmethod
    def of(cls, values: Mapping[str, Any], resuming: bool = False) -> Plan:
        values = canonical(values)
        registry = Registry.with_plugins(values.get("plugin", ()))
        inherited = {} if resuming else inherited_settings(values, registry)
        settings = registry.resolve(inherited | dict(values))
        settings.switched()
        scalars = [*settings.having("schedulable"), *registry.methods[str(settings.method)].scalars]
        if strangers := sorted(set(parse_schedules(settings.schedule)) - set(scalars)):
            raise HdsaError(f"--schedule names {strangers[0]}, but the scalars are {', '.join(scalars)}.")
        if settings.label_map:
            parse_label_map(settings.label_map)
        plan = cls(settings, registry)
        for name in plan.corpora:
            try:
                find_path(name, settings.data_dir)
            except HdsaError as error:
                old = name in (*inherited.get("dataset", ()), inherited.get("target"))
                hint = " Refining needs the corpora of --checkpoint. Say where they are with --dataset and --target."
                raise HdsaError(f"{error}{hint * old}") from None
        if settings.embeddings not in (None, "published") and not Path(str(settings.embeddings)).is_file():
            refuse_if_forbidden(str(settings.embeddings))
            raise bad_file(settings.embeddings, None, "there is no such file. Correct --embeddings.")
        return plan

    @property
    def corpora(self) -> list[str]:
        return list(filter(None, [*self.settings.dataset, self.settings.target, *self.settings.extra_text]))


def given_settings(config: str | Path | None, options: Mapping[str, Any]) -> dict[str, Any]:
    """Options win over the config file."""
    return canonical(read_toml(config) if config else {}) | canonical(options)


def resumed_settings(folder: RunFolder, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given settings over the stored ones. A run folder never runs a plugin that the command did not name."""
    manifest = folder.read_manifest()
    if (plugins := manifest["provenance"]["plugins"]) and not given.get("plugin"):
        raise HdsaError(f"{folder.path} was trained with {', '.join(plugins)}. Name each with --plugin to resume it.")
    stored = manifest["settings"]
    settings = stored | {"plugin": ()} | dict(given)
    if "schedule" in given:  # a run that began without the default's schedule does not get it now
        off = [text for text in stored["schedule"] if text.endswith("=constant")]
        settings["schedule"] = [*off, *Settings.parse({"schedule": given["schedule"]}).schedule]
    if stored["target_labels"] and stored["target"] == stored["target_labels"] and "target" not in given:
        settings["target"] = settings["target_labels"]
    return settings


def setting_changes(stored: Mapping[str, Any], settings: Settings) -> tuple[list[str], bool]:
    """The changes that forbid resuming, and whether a limit was raised."""
    new = settings.model_dump(mode="json")
    raised = [
        name for name in settings.having("raisable") if (new[name] or float("inf")) > (stored[name] or float("inf"))
    ]
    compared = [name for name in stored if name not in (*settings.having("incidental", "file"), *raised)]
    return differences_in(compared, stored, new), bool(raised)


def default_folder(settings: Settings, resume: bool) -> RunFolder:
    """A new folder named after the run or, to resume, the latest of that name."""
    corpora = "-to-".join(
        Path(name).absolute().name.split(".")[0] for name in (*settings.dataset, settings.target) if name
    )
    name = re.sub(r"[^\w-]", "_", f"{corpora}-{settings.encoder}-{settings.method}")
    folders = (RunFolder(RUNS / (name if number == 1 else f"{name}-{number}")) for number in count(1))
    earlier = [file for file in RUNS.glob("*/run.json") if re.fullmatch(rf"{name}(-\d+)?", file.parent.name)]
    if resume and earlier:
        return RunFolder(max(earlier, key=lambda file: file.stat().st_mtime).parent)
    while True:
        with suppress(FileExistsError):
            (folder := next(folders)).path.mkdir(parents=True)  # claims it, also against a run that starts just now
            return folder
