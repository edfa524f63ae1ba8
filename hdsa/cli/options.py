"""Command-line options, made from the declarations in `config`."""

from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import Any, Literal, get_args, get_origin

import click

from hdsa.config import Reading, Settings, option
from hdsa.config.declaration import unaliased


def _choices(annotation: Any) -> tuple[str, ...]:
    annotation = unaliased(annotation)
    if get_origin(annotation) is Literal:
        return get_args(annotation)
    return tuple(choice for member in get_args(annotation) for choice in _choices(member))


def value_name(declared: type[Reading], name: str) -> str:
    annotation = unaliased(declared.declared()[name].annotation)
    if declared.is_list(name):
        return "TEXT..."
    kinds = {annotation, *get_args(annotation)}
    return "|".join(_choices(annotation)) or ("N" if int in kinds else "X" if float in kinds else "TEXT")


def shown_default(field: Any) -> str:
    if isinstance(field.default, tuple):
        return " ".join(field.default)
    return "" if field.default is None else str(field.default)


def setting_options(declared: type[Reading], names: Iterable[str]) -> list[click.Parameter]:
    """None has a default of its own, so that only what the user typed overrides a config file."""
    options: list[click.Parameter] = []
    for name in names:
        field = declared.declared()[name]
        flags = [option(name), *(["--unlabeled-dataset"] if name == "target" else [])]
        help = (field.description or "") + (f"  [default: {shown_default(field)}]" if shown_default(field) else "")
        if field.annotation is bool:
            options.append(click.Option([f"{flags[0]}/--no-{flags[0][2:]}", name], default=None, help=help))
        else:
            kind = {"multiple": declared.is_list(name), "metavar": value_name(declared, name)}
            options.append(click.Option([*flags, name], help=help, **kind))  # type: ignore[arg-type]
    return options


def typed(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def _hyphenated(args: list[str]) -> list[str]:
    """`--batch_size=8` -> `--batch-size`, `8`."""
    spelled = []
    for arg in args:
        flag, equals, value = arg.partition("=")
        spelled += [flag.replace("_", "-"), *([value] if equals else [])] if arg.startswith("--") else [arg]
    return spelled


class Command(click.Command):
    """Takes `_` for `-` in option names. Refuses a second value for an option, where click would drop the first."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = _hyphenated(args)
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for param, count in Counter(given).items():
            single = (
                isinstance(param, click.Option) and not param.multiple and (not param.is_flag or param.secondary_opts)
            )
            if single and count > 1:
                raise click.UsageError(f"{param.opts[0]} is given {count} times, but takes one value. Keep one.", ctx)
        return super().parse_args(ctx, args)


class SettingsCommand(Command):
    """Has an option for each setting, those of the plugins that it names included. A list takes several values."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        args = _hyphenated(args)
        declared = self.settings_of(args)
        ctx.meta["settings"] = declared
        return super().parse_args(ctx, self._one_value_a_flag(args, declared))

    def settings_of(self, args: list[str]) -> type[Reading]:
        from hdsa.registry import Registry
        from hdsa.training.plan import given_settings

        pairs = list(pairwise(self._one_value_a_flag(args, Settings)))
        plugins = [value for flag, value in pairs if flag == "--plugin"]
        named = plugins or given_settings(dict(pairs).get("--config"), {}).get("plugin", ())
        return Registry.with_plugins(named).settings

    def takes_several(self, declared: type[Reading], name: str) -> bool:
        return declared.is_list(name)

    def _one_value_a_flag(self, args: list[str], declared: type[Reading]) -> list[str]:
        """`--features a b` -> `--features a --features b`, and `--split-by-period false` -> `--no-split-by-period`."""
        fields = {option(name): (name, field) for name, field in declared.declared().items()}
        spread: list[str] = []
        place = 0
        while place < len(args):
            flag, place = args[place], place + 1
            values = list(takewhile(lambda arg: not arg.startswith("-"), args[place:]))
            name, field = fields.get(flag, ("", None))
            if field and values and self.takes_several(declared, name):
                spread += [arg for value in values for arg in (flag, value)]
                place += len(values)
            elif field and values and field.annotation is bool and values[0].lower() in ("true", "false"):
                spread.append(flag if values[0].lower() == "true" else f"--no-{flag[2:]}")
                place += 1
            else:
                spread.append(flag)
        return spread

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        declared = ctx.meta.get("settings", Settings)
        if "options" not in ctx.meta:
            ctx.meta["options"] = setting_options(declared, declared.declared())
        return [*super().get_params(ctx), *ctx.meta["options"]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if record := param.get_help_record(ctx):
                sections.setdefault(ctx.meta["settings"].section(param.name) or "Options", []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


class ReadingCommand(SettingsCommand):
    """Has only the settings that say how to read a file."""

    def settings_of(self, args: list[str]) -> type[Reading]:
        return Reading

    def takes_several(self, declared: type[Reading], name: str) -> bool:
        """The file may follow `--text-column body`."""
        return name == "features"


def reading_options() -> list[click.Parameter]:
    """For a trained run, whose features are fixed."""
    return setting_options(Reading, [name for name in Reading.declared() if name != "features"])
