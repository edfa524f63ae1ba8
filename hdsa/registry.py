"""Every encoder and method by name, built in or from a plugin, and the settings that they add up to."""

import sys
import traceback
import types
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hdsa.config import Declared, Settings, canonical
from hdsa.data.schema import Schema
from hdsa.errors import HdsaError, bad_file, refuse_if_forbidden, suggestion
from hdsa.files import file_checksum
from hdsa.methods import cdan, coral, dann, distill, mutual, naive, teacher
from hdsa.methods.base import Method
from hdsa.models.encoders import bow, huapa, nsc, pretrained
from hdsa.models.encoders.base import Encoder
from hdsa.models.module import Blueprint, Part

ENCODERS: dict[str, type[Encoder]] = {
    "nsc": nsc.Nsc,
    "nscla": nsc.Nscla,
    "han": nsc.Han,
    "nscua": nsc.Nscua,
    "nscpa": nsc.Nscpa,
    "nscupa": nsc.Nscupa,
    "huapa": huapa.Huapa,
    "bow": bow.Bow,
    "pretrained": pretrained.Pretrained,
}
METHODS: dict[str, type[Method]] = {
    "naive": naive.Naive,
    "teacher": teacher.Teacher,
    "dann": dann.Dann,
    "sml": mutual.Sml,
    "daml": mutual.Daml,
    "coral": coral.Coral,
    "cdan": cdan.Cdan,
    "distill": distill.Distill,
}


def default_method(settings: Settings) -> str:
    has_unlabelled = settings.target and settings.target != settings.target_labels
    return "distill" if settings.distill else "teacher" if has_unlabelled else "naive"


def _schedule_in(values: Mapping[str, Any]) -> tuple[str, ...]:
    return Settings.parse({"schedule": values.get("schedule", ())}).schedule


@cache
def _joined(*groups: type[Declared]) -> Any:
    """One class with all these settings. A group that another one extends is in it already."""
    outermost = [
        group for group in groups if not any(other is not group and issubclass(other, group) for other in groups)
    ]
    return type("Settings", tuple(reversed(outermost)), {"__doc__": "Every setting of a run.", "__module__": __name__})


def _run_plugin(path: Path) -> dict[str, Any]:
    if not path.is_file():
        refuse_if_forbidden(path)
        raise bad_file(path, None, "there is no such file. Correct --plugin.")
    module = types.ModuleType(f"hdsa_plugin_{file_checksum(path)[:12]}")
    if module.__name__ not in sys.modules:
        module.__file__, sys.modules[module.__name__] = str(path), module
        try:
            exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
        except Exception as error:
            del sys.modules[module.__name__]
            lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            moved = isinstance(error, ImportError) and (error.name or "").startswith("hdsa.")
            advice = ". Import from hdsa.plugin, whose names are in docs/plugins.md." if moved else ""
            raise bad_file(path, line, f"the plugin fails to load. {type(error).__name__}: {error}{advice}") from error
    return vars(sys.modules[module.__name__])


@dataclass
class Registry:
    """The built-in parts, and those of the plugins that one command names."""

    encoders: dict[str, type[Encoder]] = field(default_factory=ENCODERS.copy)
    methods: dict[str, type[Method]] = field(default_factory=METHODS.copy)
    hooks: list[type] = field(default_factory=list)
    added_settings: list[type[Declared]] = field(default_factory=list)
    checksums: dict[str, str] = field(default_factory=dict)

    @classmethod
    def with_plugins(cls, paths: str | Path | Sequence[str | Path]) -> Registry:
        """A plugin may define ENCODERS and METHODS (classes by name), HOOKS (classes) and SETTINGS (a subclass)."""
        registry = cls()
        for path in map(Path, Settings.parse({"plugin": paths}).plugin):
            plugin = _run_plugin(path)
            if not plugin.keys() & {"ENCODERS", "METHODS", "HOOKS"}:
                raise bad_file(path, None, "the plugin adds nothing. Define ENCODERS, METHODS or HOOKS in it.")
            for parts, added, kind in ((registry.encoders, "ENCODERS", Encoder), (registry.methods, "METHODS", Method)):
                for name, part in plugin.get(added, {}).items():
                    if name in parts:
                        raise bad_file(path, None, f"the name {name} is taken. Choose another.")
                    if not (isinstance(part, type) and issubclass(part, kind)):
                        raise bad_file(path, None, f"{name} in {added} must be a subclass of {kind.__name__}.")
                    parts[name] = part  # type: ignore[assignment]
            registry.hooks += plugin.get("HOOKS", [])
            registry.added_settings += [plugin["SETTINGS"]] if "SETTINGS" in plugin else []
            registry.checksums[path.name] = file_checksum(path)
        return registry

    @property
    def settings(self) -> type[Settings]:
        parts = [*self.encoders.values(), *self.methods.values()]
        own = [vars(base).get("settings") for part in parts for base in reversed(part.__mro__)]
        return _joined(*dict.fromkeys([Settings, *filter(None, own), *self.added_settings]))

    def resolve(self, values: Mapping[str, Any]) -> Settings:
        """Validates settings, fills in the method and the recipes, and refuses combinations that cannot work."""
        given = canonical(values)
        if given.get("target_labels") and not given.get("target"):
            given["target"] = given["target_labels"]
        names = Settings.parse(
            {name: given[name] for name in ("encoder", "method", "target", "target_labels", "distill") if name in given}
        )
        names = names.replace(method=names.method or default_method(names))
        encoder, method = self.parts(names)
        layers = [canonical(encoder.defaults), canonical(method.defaults), given]
        settings = self.settings.parse(layers[0] | layers[1] | given | {"method": names.method})
        if settings.schedule:  # one for some scalar leaves the recipes' schedules for others alone
            texts = [text for layer in [Settings().model_dump(), *layers] for text in _schedule_in(layer)]
            by_name = canonical({text.partition("=")[0]: text for text in texts})
            settings = settings.replace(schedule=list(by_name.values()))
        needs = self.needs(settings)
        if ("distill" in needs) != bool(settings.distill):
            raise HdsaError("--distill RUN and --method distill go together. Leave --method out.")
        if "target" in needs and not settings.target:
            raise HdsaError(f"--method {settings.method} adapts to another domain. Name it with --target.")
        if ("backbone" in needs) != bool(settings.backbone):
            raise HdsaError("--backbone NAME_OR_FOLDER goes with --encoder pretrained.")
        if settings.user_attention and not settings.backbone:
            raise HdsaError("--user-attention is for --encoder pretrained. Use --encoder nscua.")
        if settings.words == "embeddings" and not settings.embeddings:
            raise HdsaError("--words embeddings needs --embeddings FILE. Give it, or --words training.")
        if settings.embeddings and "vectors" not in needs:
            raise HdsaError(f"--encoder {settings.encoder} uses no word vectors. Leave --embeddings out.")
        return settings

    def parts(self, settings: Settings) -> list[type[Part]]:
        """The encoder and the method."""
        found: list[type[Part]] = []
        for kind, parts in (("encoder", self.encoders), ("method", self.methods)):
            if (name := getattr(settings, kind)) not in parts:
                raise HdsaError(
                    f"There is no {kind} {name}.{suggestion(name, parts)} There are {', '.join(parts)}. "
                    "If it comes from a plugin, name that file with --plugin."
                )
            found.append(parts[name])
        return found

    def needs(self, settings: Settings) -> set[str]:
        return {need for part in self.parts(settings) for need in part.needs} | (
            {"user"} if settings.user_attention else set()
        )

    def build(self, settings: Settings, schema: Schema, vectors: np.ndarray | None = None) -> Method:
        rng = np.random.default_rng(settings.seed)
        return self.methods[str(settings.method)](
            Blueprint(settings, schema, self.encoders[settings.encoder], rng, vectors)
        )

    def check_data(self, settings: Settings, has: Collection[str]) -> None:
        """`has` is what the source's training reviews have."""
        causes = {
            "text": "reads word order, which libsvm files lack. Use --encoder bow",
            "user": "needs user ids, which the training reviews lack. Use --encoder nscla, or --user-column",
            "product": "needs product ids, which the training reviews lack. Use --encoder nscla, or --product-column",
        }
        if settings.user_attention and "user" not in has:
            raise HdsaError("The training reviews lack user ids. Use --no-user-attention, or --user-column.")
        for need, cause in causes.items():
            if need in self.needs(settings) and need not in has:
                raise HdsaError(f"--encoder {settings.encoder} {cause}.")
