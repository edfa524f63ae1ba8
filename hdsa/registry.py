"""Every encoder and method by name, with what it needs. Free of TensorFlow, so that refusals are instant."""

import pkgutil
import sys
import traceback
import types
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hdsa.config import Settings
from hdsa.errors import HdsaError, bad_file, suggestion
from hdsa.files import file_checksum


@dataclass(frozen=True)
class Entry:
    """`needs` are of: text, vectors, user, product, backbone, target."""

    source: str | type  # a class, or "module:Class" under hdsa.models
    needs: tuple[str, ...] = ()

    def load(self) -> Any:
        return pkgutil.resolve_name(f"hdsa.models.{self.source}") if isinstance(self.source, str) else self.source


WORDS = ("text", "vectors")
ENCODERS = {
    "nsc": Entry("encoders.nsc:Nsc", WORDS),
    "nscla": Entry("encoders.nsc:Nscla", WORDS),
    "han": Entry("encoders.nsc:Han", WORDS),
    "nscua": Entry("encoders.nsc:Nscua", (*WORDS, "user")),
    "nscpa": Entry("encoders.nsc:Nscpa", (*WORDS, "product")),
    "nscupa": Entry("encoders.nsc:Nscupa", (*WORDS, "user", "product")),
    "huapa": Entry("encoders.huapa:Huapa", (*WORDS, "user", "product")),
    "bow": Entry("encoders.bow:Bow"),
    "pretrained": Entry("encoders.pretrained:Pretrained", ("text", "backbone")),
}
METHODS = {
    "naive": Entry("methods.naive:Naive"),
    "teacher": Entry("methods.teacher:Teacher", ("target",)),
    "dann": Entry("methods.dann:Dann", ("target",)),
    "sml": Entry("methods.mutual:Sml", ("target",)),
    "daml": Entry("methods.mutual:Daml", ("target",)),
    "coral": Entry("methods.coral:Coral", ("target",)),
    "cdan": Entry("methods.cdan:Cdan", ("target",)),
}


def _needs_of(part: type) -> tuple[str, ...]:
    """Its own, or those of its nearest ancestor that declares some or is built in."""
    built_in = {f"hdsa.models.{entry.source}": entry.needs for entry in (ENCODERS | METHODS).values()}
    each = (vars(base).get("needs", built_in.get(f"{base.__module__}:{base.__name__}")) for base in part.__mro__)
    return next(needs for needs in each if needs is not None)


def _run_plugin(path: Path) -> dict[str, Any]:
    if not path.is_file():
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
            raise bad_file(path, line, f"the plugin fails to load. {type(error).__name__}: {error}") from error
    return vars(sys.modules[module.__name__])


@dataclass
class Registry:
    """The built-in parts, and those of the plugins that one command names."""

    encoders: dict[str, Entry] = field(default_factory=ENCODERS.copy)
    methods: dict[str, Entry] = field(default_factory=METHODS.copy)
    hooks: list[type] = field(default_factory=list)
    settings: type[Settings] = Settings
    checksums: dict[str, str] = field(default_factory=dict)

    @classmethod
    def with_plugins(cls, paths: str | Path | Sequence[str | Path]) -> "Registry":
        """A plugin may define ENCODERS and METHODS (classes by name), HOOKS (classes) and SETTINGS (a subclass)."""
        registry = cls()
        for path in map(Path, Settings.parse({"plugin": paths}).plugin):
            plugin = _run_plugin(path)
            if not plugin.keys() & {"ENCODERS", "METHODS", "HOOKS"}:
                raise bad_file(path, None, "the plugin adds nothing. Define ENCODERS, METHODS or HOOKS in it.")
            for entries, added in ((registry.encoders, "ENCODERS"), (registry.methods, "METHODS")):
                for name, part in plugin.get(added, {}).items():
                    if name in entries:
                        raise bad_file(path, None, f"the name {name} is taken. Choose another.")
                    entries[name] = Entry(part, _needs_of(part))
            registry.hooks += plugin.get("HOOKS", [])
            if "SETTINGS" in plugin:
                registry.settings = type("Settings", (plugin["SETTINGS"], registry.settings), {"__doc__": "Plugins"})
            registry.checksums[path.name] = file_checksum(path)
        return registry

    def resolve(self, values: Mapping[str, Any]) -> Settings:
        """Validates settings, names the default method, and refuses combinations that cannot work."""
        settings = self.settings.parse(values)
        settings = settings.replace(method=settings.method or ("teacher" if settings.target else "naive"))
        needs = self.needs(settings)
        if "target" in needs and not settings.target:
            raise HdsaError(f"--method {settings.method} adapts to another domain. Name it with --target.")
        if ("backbone" in needs) != bool(settings.backbone):
            raise HdsaError("--encoder pretrained and --backbone NAME_OR_FOLDER go together.")
        if settings.user_attention and not settings.backbone:
            raise HdsaError("--user-attention is for --encoder pretrained. Use --encoder nscua.")
        if settings.embeddings and "vectors" not in needs:
            raise HdsaError(f"--encoder {settings.encoder} uses no word vectors. Leave --embeddings out.")
        return settings

    def needs(self, settings: Settings) -> set[str]:
        needs = {"user"} if settings.user_attention else set()
        for kind, entries in (("encoder", self.encoders), ("method", self.methods)):
            if (name := getattr(settings, kind)) not in entries:
                raise HdsaError(
                    f"There is no {kind} {name}.{suggestion(name, entries)} There are {', '.join(entries)}. "
                    "If it comes from a plugin, name that file with --plugin."
                )
            needs.update(entries[name].needs)
        return needs

    def check_data(self, settings: Settings, has: Sequence[str]) -> None:
        """`has` is what the source's training reviews have."""
        causes = {
            "text": "reads word order, which libsvm files lack. Use --encoder bow",
            "user": "needs user ids, which the training reviews lack. Use --encoder nscla, or --user-column",
            "product": "needs product ids, which the training reviews lack. Use --encoder nscla, or --product-column",
        }
        for need, cause in causes.items():
            if need in self.needs(settings) and need not in has:
                raise HdsaError(f"--encoder {settings.encoder} {cause}.")
