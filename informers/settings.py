"""Settings: a Struct that `setup` takes as its second parameter, and whose fields come as text."""

import enum
import inspect
import math
import os
import re
import sys
from collections import abc
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    TypeVar,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec

from informers.errors import ConfigError, UsageError
from informers.objects.annotations import stored_type, without_alias
from informers.objects.durations import Duration
from informers.objects.struct import Struct, fields_of
from informers.schema.docstrings import field_docstrings

S = TypeVar("S", bound=Struct)
_LISTS = (abc.Sequence, abc.Set, list, tuple, set, frozenset)
_MAPS = (abc.Mapping, dict)
_BOOLEANS = {
    **dict.fromkeys(("1", "true", "t", "yes", "y", "on"), True),
    **dict.fromkeys(("0", "false", "f", "no", "n", "off"), False),
}
# A shell or a container sets these, so a field of such a name would never have its default.
_SYSTEM_VARIABLES = {"HOME", "HOSTNAME", "LANG", "PATH", "PWD", "SHELL", "TERM", "USER"}
_SYSTEM_VARIABLES |= {"KUBERNETES_PORT", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"}


class Setting(NamedTuple):
    """One field of the settings."""

    name: str
    type: Any
    required: bool
    default: Any
    secret: bool
    help: str
    variable: str

    @property
    def flag(self) -> str:
        return "--" + self.name.strip("_").replace("_", "-")

    @property
    def is_repeated(self) -> bool:
        return _origin(self.type) in (*_LISTS, *_MAPS)

    @property
    def is_map(self) -> bool:
        return _origin(self.type) in _MAPS

    @property
    def item_type(self) -> Any:
        """What one flag holds, without None or constraints."""
        bare = _bare(self.type)
        if not self.is_repeated:
            return bare
        arguments = get_args(bare) or (str, str)
        return _bare(arguments[self.is_map])

    def parse(self, texts: Sequence[str]) -> Any:
        """The value that these flags spell. Raises `ValueError`, which never quotes a secret."""
        try:
            return msgspec.convert(
                self._plain(texts), stored_type(self.type), strict=False, dec_hook=_construct
            )
        except ValueError as error:
            problem = str(error).replace(", got `str`", "").replace("`", "")
            if self.secret:
                raise ValueError(f"it is not a valid {_name(self.item_type)}") from None
            shown = ", ".join(map(repr, texts))
            raise ValueError(f"{shown}: {problem[:1].lower()}{problem[1:]}") from None

    def split(self, variable: str) -> list[str]:
        """The text of an environment variable, as the flags that mean the same."""
        return [part.strip() for part in variable.split(",")] if self.is_repeated else [variable]

    def _plain(self, texts: Sequence[str]) -> Any:
        if not self.is_repeated:
            return _item(texts[-1], self.item_type)
        texts = [text for text in texts if text]  # an empty flag asks for an empty list
        if not self.is_map:
            return [_item(text, self.item_type) for text in texts]
        if not all("=" in text for text in texts):
            raise ValueError("write KEY=VALUE")
        pairs = (text.split("=", 1) for text in texts)
        return {key: _item(text, self.item_type) for key, text in pairs}


def choices_of(annotation: Any) -> dict[str, Any]:
    """The values of a `Literal` or an `Enum`, by their spelling. Empty for any other type."""
    if isinstance(annotation, enum.EnumType):
        return {str(each.value): each.value for each in list[Any](annotation)}
    values = get_args(annotation) if get_origin(annotation) is Literal else ()
    return {str(value): value for value in values if value is not None}


def _item(text: str, kind: Any) -> Any:
    if choices := choices_of(kind):
        if text not in choices:
            raise ValueError(f"choose one of {', '.join(choices)}")
        return choices[text]
    if kind is bool:
        if text.strip().lower() not in _BOOLEANS:
            raise ValueError("write true or false")
        return _BOOLEANS[text.strip().lower()]
    if kind in (int, float):
        return _number(text, kind)
    if kind in (timedelta, Duration):
        duration = Duration(f"{text}s" if re.fullmatch(r"[0-9.]+", text) else text)
        return (
            duration
            if kind is Duration
            else timedelta(duration.days, duration.seconds, duration.microseconds)
        )
    if kind is bytes:
        return os.fsencode(text)
    return msgspec.json.decode(text) if is_json(kind) else text


def is_json(kind: Any) -> bool:
    return _origin(kind) in (*_LISTS, *_MAPS) or _is_struct(kind)


def _number(text: str, kind: type[float]) -> float:
    try:
        number = kind(text)
    except ValueError:
        number = math.nan
    if isinstance(number, float) and math.isnan(number):
        raise ValueError("write a whole number" if kind is int else "write a number")
    return number


def _construct(kind: Any, value: Any) -> Any:
    """Any other class, such as `Path`, is made from the text."""
    return value if isinstance(value, kind) else kind(value)


def _bare(annotation: Any) -> Any:
    annotation = without_alias(annotation)
    origin = get_origin(annotation)
    members = [each for each in get_args(annotation) if each is not NoneType]
    if origin is Annotated or (origin in (Union, UnionType) and len(members) == 1):
        return _bare(members[0])
    return annotation


def _origin(annotation: Any) -> Any:
    return get_origin(_bare(annotation)) or _bare(annotation)


def _name(kind: Any) -> str:
    return f"{getattr(kind, '__name__', 'value')} for this setting"


def _is_struct(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, Struct)


class SettingsParameter(NamedTuple):
    """The parameter through which a `setup` function takes its settings."""

    name: str
    cls: type[Struct]
    default: Any = inspect.Parameter.empty
    by_keyword: bool = False

    def fields(self) -> list[Setting]:
        """An instance that is the parameter's default supplies the defaults of the fields."""
        cls, preset = self.cls, isinstance(self.default, self.cls)
        helps = {name: text for base in cls.__mro__[::-1] for name, text in _docstrings(base)}
        found = [
            Setting(
                name=each.name,
                type=each.type,
                required=each.required and not preset,
                default=getattr(self.default, each.name) if preset else each.default,
                secret=each.secret or _has_secret_field(each.type),
                help=" ".join(helps.get(each.name, "").split()),
                variable=getattr(cls, "env_prefix", "") + each.name.strip("_").upper(),
            )
            for each in fields_of(cls)
        ]
        for each in found:
            if each.variable in _SYSTEM_VARIABLES:
                raise UsageError(
                    f"{cls.__name__}.{each.name} would be read from ${each.variable}, which the "
                    'system sets: rename it, or give the class `env_prefix = "MY_"`'
                )
        return found

    def missing(self, values: Mapping[str, Any]) -> list[Setting]:
        """The required fields that `values` lack. An optional parameter may be left out whole."""
        if self.default is None and not values:
            return []
        return [each for each in self.fields() if each.required and each.name not in values]

    def build(self, values: Mapping[str, Any]) -> Any:
        """The settings, from parsed values of which none is `missing`."""
        if isinstance(self.default, self.cls):
            values = {each.name: each.default for each in self.fields()} | dict(values)
        elif not values and any(each.required for each in fields_of(self.cls)):
            return None
        try:
            return self.cls(**values)
        except ValueError as error:  # the class checks itself in `__post_init__`
            raise ConfigError(f"the settings are not valid: {error}") from None

    def call(self, setup: Callable[..., object], manager: Any, settings: Any, **rest: Any) -> None:
        if self.by_keyword:
            setup(manager, **{self.name: settings}, **rest)
        else:
            setup(manager, settings, **rest)


def _has_secret_field(annotation: Any, outer: tuple[type, ...] = ()) -> bool:
    """A struct comes as one piece of JSON, so one secret field makes all of that secret."""
    kind = _bare(annotation)
    if _is_struct(kind) and kind not in outer:
        return any(f.secret or _has_secret_field(f.type, (*outer, kind)) for f in fields_of(kind))
    return any(_has_secret_field(each, outer) for each in get_args(kind))


def _docstrings(base: type) -> list[tuple[str, str]]:
    return list(field_docstrings(base)) if _is_struct(base) and base is not Struct else []


def settings_parameter(setup: Callable[..., object]) -> SettingsParameter | None:
    """The second parameter of `setup`, if it is annotated with a Struct."""
    parameters = list(inspect.signature(setup).parameters.values())
    if len(parameters) < 2 or (second := parameters[1]).annotation is second.empty:
        return None
    function = inspect.unwrap(getattr(setup, "func", setup))
    module = sys.modules.get(function.__module__)
    names = getattr(function, "__globals__", vars(module) if module else {})
    try:  # only this annotation is resolved, as the others may name what is not imported
        holder = SimpleNamespace(__annotations__={"it": second.annotation})
        cls = _bare(get_type_hints(holder, names)["it"])
    except (NameError, AttributeError, TypeError):
        return None
    if not _is_struct(cls) or second.kind in (second.VAR_KEYWORD, second.VAR_POSITIONAL):
        return None
    return SettingsParameter(second.name, cls, second.default, second.kind is second.KEYWORD_ONLY)


def read_settings(cls: type[S]) -> S:
    """Read a settings class from the environment, as `informers run` does.

    It is for a program that runs its own manager. Raises `ConfigError`, which names every variable
    that is missing or wrong.
    """
    parameter, values, problems = SettingsParameter("settings", cls), {}, []
    for each in parameter.fields():
        if text := os.environ.get(each.variable):
            try:
                values[each.name] = each.parse(each.split(text))
            except ValueError as error:
                problems.append(f"${each.variable}: {error}")
        elif each.required:
            problems.append(f"${each.variable} is not set")
    if problems:
        raise ConfigError("; ".join(problems))
    return parameter.build(values)  # type: ignore[no-any-return]
