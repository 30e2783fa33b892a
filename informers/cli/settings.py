"""Settings as click options."""

import enum
import functools
from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any

import click
from click.core import ParameterSource

from informers.objects.convert import encode
from informers.objects.durations import Duration
from informers.objects.struct import Struct
from informers.settings import Setting, SettingsParameter, choices_of, is_json, settings_parameter

STAND_IN = "(read from a Secret)"
"""What `manifests` gives a required secret setting, whose value only the Pod will have."""
_PREFIX = "setting_"
_METAVARS = {str: "TEXT", bytes: "TEXT", int: "INTEGER", float: "NUMBER", timedelta: "DURATION"}
Declare = Callable[..., object]


class SettingOption(click.Option):
    def __init__(self, *arguments: Any, setting: Setting, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.setting = setting


class _Text(click.ParamType[str]):
    """Leaves the text for `Setting.parse`, which needs all of a repeated flag at once."""

    def __init__(self, setting: Setting) -> None:
        kind = setting.item_type
        name = "json" if is_json(kind) else getattr(kind, "__name__", "value")
        self.name = _METAVARS.get(kind) or name.upper()
        self.choices = list(choices_of(kind))
        self._setting = setting

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        value = f"[{'|'.join(self.choices)}]" if self.choices else self.name
        return f"KEY={value}" if self._setting.is_map else value

    def split_envvar_value(self, rv: str) -> list[str]:
        return self._setting.split(rv)


def with_settings(setup: Declare) -> Declare:
    """A function with a click option for each setting, which calls `setup` with the settings.

    A function that takes no settings is returned as it is.
    """
    parameter = settings_parameter(setup)
    if parameter is None:
        return setup

    @functools.wraps(setup)
    def declare(manager: Any, **options: Any) -> None:
        given = {each.name: options.pop(_PREFIX + each.name) for each in fields}
        values = {name: value for name, value in given.items() if value is not None}
        parameter.call(setup, manager, _build(parameter, values), **options)

    fields = parameter.fields()
    for each in reversed(fields):
        _option(each)(declare)
    return declare


def _build(parameter: SettingsParameter, values: Mapping[str, Any]) -> Any:
    if missing := parameter.missing(values):
        needed = ", ".join(f"{each.flag} (or ${each.variable})" for each in missing)
        raise click.ClickException(f"these settings have no default: {needed}")
    return parameter.build(values)


def _option(setting: Setting) -> Callable[[Declare], Declare]:
    is_switch = setting.item_type is bool and not setting.is_repeated
    flag = f"{setting.flag}/--no-{setting.flag[2:]}" if is_switch else setting.flag
    default = None if setting.secret else _spelled(setting)
    notes = ["Required."] * setting.required + ["Repeatable."] * setting.is_repeated
    return click.option(
        flag,
        _PREFIX + setting.name,
        cls=SettingOption,
        setting=setting,
        type=None if is_switch else _Text(setting),
        multiple=setting.is_repeated,
        default=default,
        show_default=default not in (None, "", ()),
        envvar=setting.variable,
        show_envvar=True,
        hide_input=setting.secret,  # this is how the other commands tell a secret
        help=" ".join([setting.help, *notes]).strip(),
        callback=functools.partial(_parse, setting),
    )


def _spelled(setting: Setting) -> Any:
    """The default, as help shows it."""

    def spell(value: Any) -> str:
        if isinstance(value, Struct):
            return encode(value).decode()
        if isinstance(value, timedelta):
            return str(Duration(value))
        return str(value.value if isinstance(value, enum.Enum) else value)

    default = setting.default
    if default is None or isinstance(default, bool):
        return default
    if setting.is_map:
        return tuple(f"{key}={spell(value)}" for key, value in default.items())
    return tuple(map(spell, default)) if setting.is_repeated else spell(default)


def _parse(setting: Setting, ctx: click.Context, option: click.Parameter, given: Any) -> Any:
    """None unless the setting was given, so that the class supplies its own default."""
    if ctx.get_parameter_source(str(option.name)) is ParameterSource.DEFAULT or given is None:
        return None
    if isinstance(given, bool) or given in (STAND_IN, (STAND_IN,)):
        return given
    try:
        return setting.parse(given if setting.is_repeated else [given])
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
