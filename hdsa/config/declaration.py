"""How a setting is declared, once, with its traits."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAliasType, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from hdsa.errors import HdsaError, bad_file, suggestion

type Trait = Literal[
    "schedulable",  # --schedule can move it, and losses read it from `pass_.scalars`
    "switchable",  # --switch can change it
    "raisable",  # a limit, which --resume may raise
    "incidental",  # does not change what a run computes
    "file",  # names a file, which is known by its checksum and so may move
    "task",  # changes the task, so reports never pick among its values
    "size",  # fixes shapes, so --checkpoint brings its own
]


def _as_strings(value: Any) -> Any:
    values = [value] if isinstance(value, str | int | Path) else value
    return [str(item) for item in values if item != ""] if isinstance(values, list | tuple) else values


Strings = Annotated[tuple[str, ...], BeforeValidator(_as_strings)]


def setting(default: Any, help: str, *traits: Trait, **limits: Any) -> Any:
    """Declares a setting. `limits` are pydantic's: `ge`, `gt`, `le`, `lt`."""
    return Field(default, description=help, json_schema_extra={"traits": list(traits)}, **limits)


def canonical(values: Mapping[str, Any]) -> dict[str, Any]:
    """Spells each name with underscores, and each path as a string."""
    names = {name: name.replace("-", "_").rstrip("_").replace("unlabeled_dataset", "target") for name in values}
    return {names[name]: str(value) if isinstance(value, Path) else value for name, value in values.items()}


def read_toml(path: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise bad_file(path, None, f"not valid TOML: {error}") from None


def option(name: str) -> str:
    return "--" + name.rstrip("_").replace("_", "-")


def unaliased(annotation: Any) -> Any:
    """What a `type` statement stands for."""
    return unaliased(annotation.__value__) if isinstance(annotation, TypeAliasType) else annotation


class Declared(BaseModel):
    """Some settings. A subclass's docstring is the title of its section in --help."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        alias_generator=lambda name: name.rstrip("_"),
        serialize_by_alias=True,
    )

    @classmethod
    def declared(cls) -> dict[str, Any]:
        return {name.rstrip("_"): field for name, field in cls.model_fields.items()}

    @classmethod
    def section(cls, name: str | None) -> str | None:
        """The title of the class that declares a setting."""
        owners = [base for base in reversed(cls.__mro__) if issubclass(base, Declared) and name in base.declared()]
        return (owners[0].__doc__ or "Plugins") if owners else None

    @classmethod
    def having(cls, *traits: Trait) -> list[str]:
        """The names of the settings with any of these traits."""
        extras = {name: field.json_schema_extra or {} for name, field in cls.declared().items()}
        return [name for name, extra in extras.items() if set(traits) & set(extra.get("traits", ()))]

    @classmethod
    def is_list(cls, name: str) -> bool:
        return get_origin(unaliased(cls.declared()[name].annotation)) is tuple

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Validates `values`, whose names may have `-` or `_`."""
        try:
            return cls.model_validate(canonical(values))
        except ValidationError as error:
            raise HdsaError(" ".join(map(cls._explain, error.errors()))) from None

    @classmethod
    def _explain(cls, problem: Any) -> str:
        cause = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            return f"{cause}."
        name = option(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            return f"There is no setting {name}.{suggestion(name, map(option, cls.declared()))}"
        return f"{name} {problem['input']!r}: {cause}."

    def replace(self, **changes: Any) -> Self:
        return self.parse(self.model_dump() | canonical(changes))
