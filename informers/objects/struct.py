"""Frozen values that decode straight from JSON and remember which fields were set."""

import builtins
import copy
import dataclasses
import sys
from collections import ChainMap
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from types import SimpleNamespace
from typing import (
    TYPE_CHECKING,
    Any,
    NamedTuple,
    TypeVar,
    dataclass_transform,
    get_origin,
    get_type_hints,
)

import msgspec

from informers.errors import UsageError
from informers.objects.annotations import (
    allows_none,
    is_class_variable,
    or_none,
    stored_type,
    take_annotations,
    with_numbers,
)
from informers.objects.frozen import FrozenDict, FrozenList, editable_copy, freeze, holds_containers
from informers.objects.secrets import noted

_REQUIRED: Any = msgspec.NODEFAULT
_FOREIGN_FIELDS = (dataclasses.Field, type(msgspec.field()))
_Read = Callable[[Any], Any]
F = TypeVar("F", bound=Callable[..., Any])


def per_class(function: F) -> F:
    """`functools.cache`, whose own typing does not accept a class as an argument."""
    return cache(function)  # type: ignore[return-value]


class _Declaration(NamedTuple):
    default: Any = _REQUIRED
    wire_name: str | None = None
    secret: bool = False
    never_null: bool = False
    is_quantity: bool = False
    newer: bool = False
    annotation: Any = None
    needs_freezing: bool = False
    unset: Any = None
    """What is stored while the field is unset: `UNSET` if None is a value of its own."""


def field(
    *, name: str | None = None, default: Any = _REQUIRED, secret: bool = False, newer: bool = False
) -> Any:
    """Describe one field of a `Struct`.

    `name` is its name in JSON, where camel case would be wrong (`pod_ip` is `podIP`).
    `secret` keeps its value out of `repr`, and a setting's out of logs and manifests too.
    `newer` says that a built-in kind got this field after our types were generated, so that the
    check of a projection's names lets it pass. Without `default`, the field is required.
    """
    return _Declaration(default, name, secret, newer=newer)


def never_null(*, default: Any) -> Any:
    """A field read on every event: it stores its default, so reading it runs no Python."""
    return _Declaration(default, never_null=True)


def quantity(*, default: Any) -> Any:
    """A field of a built-in type that holds a quantity, or a map of them, and reads as text.

    Inside a custom object a quantity may be a number. It is stored as it came and turned into
    text when read, so that decoding costs no more.
    """
    return _Declaration(default, is_quantity=True)


class _StructMeta(msgspec.StructMeta):
    """Stores an unset field as None, behind a property that reads it as its default."""

    def __new__(
        mcs, name: str, bases: tuple[type, ...], body: dict[str, Any], **keywords: Any
    ) -> Any:
        caller = sys._getframe(1)
        inner = {key: value for key, value in body.items() if isinstance(value, type)}
        scope = ChainMap(inner, caller.f_locals, caller.f_globals, vars(builtins))
        annotations = take_annotations(body, scope)
        _check_body(name, bases, body, annotations)
        declared = _rewrite_fields(body, annotations)
        secret = [each for base in bases for each in getattr(base, "__secret_fields__", ())]
        if not body.get("__module__", "").startswith("informers."):
            secret += [each for each, declaration in declared.items() if declaration.secret]
        cls: Any = super().__new__(
            mcs,
            name,
            bases,
            body,
            frozen=True,
            kw_only=True,
            gc=bool(secret),  # from Python 3.12, weak references need the collector
            weakref=bool(secret),
            rename="camel",
            omit_defaults=True,
        )
        cls.__declared__, cls.__secret_fields__ = declared, tuple(secret)
        if "<locals>" in cls.__qualname__ and name not in body:
            setattr(cls, name, cls)  # where msgspec can find it, if a field refers to the class
        for attribute, declaration in declared.items():
            slot = next(
                found.fget.slot if isinstance(found, property) else found  # type: ignore[union-attr]
                for base in cls.__mro__
                if attribute in getattr(base, "__declared__", ())
                and (found := vars(base).get(attribute)) is not None
            )
            setattr(cls, attribute, _reader(slot, declaration))
        cls._declare(**keywords)
        return cls

    def __call__(cls, *arguments: Any, **values: Any) -> Any:
        try:
            return noted(super().__call__(*arguments, **_frozen(cls, values)))
        except TypeError:
            _check_names(cls, values)
            raise


def _check_body(
    cls: str, bases: tuple[type, ...], body: dict[str, Any], annotations: dict[str, Any]
) -> None:
    """Each of these would give a class that works, and reads wrong values."""
    inherited = {name for base in bases for name in getattr(base, "__struct_fields__", ())}
    for name, value in body.items():
        if isinstance(value, _FOREIGN_FIELDS):
            raise UsageError(
                f"{cls}.{name}: use informers.field, or a plain default such as () or {{}}, "
                "which is never shared"
            )
        if name not in annotations and (name in inherited or isinstance(value, _Declaration)):
            raise UsageError(f"{cls}.{name} is a field, so it needs a type: `{name}: TYPE = ...`")


def _rewrite_fields(body: dict[str, Any], annotations: dict[str, Any]) -> dict[str, _Declaration]:
    declared = {}
    stored = body["__annotations__"] = {}
    for name, annotation in annotations.items():
        if is_class_variable(annotation):
            continue
        given = body.get(name, _REQUIRED)
        declaration = given if isinstance(given, _Declaration) else _Declaration(given)
        stored[name], default, unset = stored_type(annotation), declaration.default, None
        if declaration.is_quantity:
            stored[name] = with_numbers(stored[name])
        if default is not _REQUIRED and not declaration.never_null:
            if default is not None and allows_none(annotation):
                unset = msgspec.UNSET
            stored[name], default = or_none(stored[name]), unset
        declared[name] = declaration._replace(
            annotation=annotation, needs_freezing=holds_containers(stored[name]), unset=unset
        )
        body[name] = msgspec.field(default=default, name=declaration.wire_name)
    return declared


def _reader(slot: Any, declaration: _Declaration) -> Any:
    """The descriptor through which a field is read."""
    default = declaration.default
    if default is _REQUIRED or declaration.never_null:
        default = None
    default = tuple(default) if isinstance(default, list) else default
    stored, unset, needs_freezing = slot.__get__, declaration.unset, declaration.needs_freezing
    if default is None and not needs_freezing and not declaration.is_quantity:
        return slot
    if default == {}:
        default = FrozenDict()
    is_shareable = type(default) is FrozenDict or _is_immutable(default)

    def read(self: Any) -> Any:
        value = stored(self)
        if value is unset:
            return default if is_shareable else copy.deepcopy(default)
        # Freezing on the first read costs nothing for the many maps that nobody reads.
        if needs_freezing and type(value) is not FrozenDict:
            value = freeze(value)
            slot.__set__(self, value)
        return value

    getter: Any = _reading_as_text(read) if declaration.is_quantity else read
    getter.slot = slot  # a subclass that declares the field again shares this slot
    return property(getter)


def _reading_as_text(read: _Read) -> _Read:
    def as_text(self: Any) -> Any:
        value = read(self)
        if isinstance(value, dict):
            for each in value.values():
                if type(each) is not str:
                    return FrozenDict({name: str(amount) for name, amount in value.items()})
        return str(value) if type(value) in (int, float) else value

    return as_text


def _is_immutable(value: Any) -> bool:
    try:
        hash(value)
    except TypeError:
        return False
    return True


def _frozen(cls: Any, values: dict[str, Any]) -> dict[str, Any]:
    """Store sequences as tuples, so that a built object equals a decoded one."""
    for name, value in values.items():
        if (type(value) is list or type(value) is FrozenList) and name not in _list_fields(cls):
            values[name] = tuple(value)
    return values


@per_class
def _list_fields(cls: type) -> frozenset[str]:
    """The fields that would hold a list, not a tuple, if they had been decoded."""
    return frozenset(
        name
        for name, declaration in _declarations(cls).items()
        if declaration.annotation is Any or get_origin(declaration.annotation) is list
    )


@per_class
def _declarations(cls: type) -> dict[str, _Declaration]:
    merged: dict[str, _Declaration] = {}
    for base in reversed(cls.__mro__):
        merged.update(vars(base).get("__declared__", {}))
    return merged


def declared_types(cls: type) -> dict[str, Any]:
    """Each field's annotation as written. Far quicker than `fields_of`, but resolves no names."""
    return {name: declaration.annotation for name, declaration in _declarations(cls).items()}


def slot_of(cls: type, name: str) -> Any:
    """The descriptor that reads and writes what a field stores, past its default."""
    found = getattr(cls, name)
    return found.fget.slot if isinstance(found, property) else found  # type: ignore[union-attr]


if TYPE_CHECKING:

    @dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(field,))
    class _Base: ...

else:

    class _Base(msgspec.Struct, metaclass=_StructMeta):
        @classmethod
        def _declare(cls):
            pass


class Struct(_Base):
    """A frozen record with keyword-only, snake_case fields that are camelCase in JSON.

    Fields that the class does not declare are skipped when decoding. A field with a default
    reads as that default while it is absent or null, and is sent only once it has been set.
    The exception is a field typed `T | None` with another default: there, None is a value.
    A `Sequence` is stored as a tuple, and changing a map or a list at any depth raises
    `TypeError`. Those of a `copy.deepcopy` may be changed.
    """

    @classmethod
    def _declare(cls, **keywords: Any) -> None:
        """Take the keywords of the `class` line."""
        if keywords:
            raise TypeError(
                f"{cls.__name__} is a Struct, which takes no {', '.join(keywords)}: "
                "derive a kind of object from Resource"
            )

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        values = {name: editable_copy(value, memo) for name, value in stored_values(self).items()}
        return msgspec.structs.replace(self, **values)  # type: ignore[type-var]

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:
        declared = _declarations(type(self))
        for name, value in stored_values(self).items():
            declaration = declared[name]
            is_default = declaration.never_null and value == declaration.default
            unset = is_default or value is declaration.unset
            if not unset and not name.startswith("_"):
                yield name, REDACTED if declaration.secret else value

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"{type(self).__name__}({shown})"


class _Redacted:
    def __repr__(self) -> str:
        return "<redacted>"


REDACTED = _Redacted()
S = TypeVar("S", bound=Struct)
stored_values: Callable[[Any], dict[str, Any]] = msgspec.structs.asdict


def replace(obj: S, /, **changes: Any) -> S:
    """A copy of `obj` with some fields changed.

    `None` unsets a field, unless its type is `T | None` and its default is something else.
    """
    try:
        return noted(msgspec.structs.replace(obj, **_frozen(type(obj), changes)))  # type: ignore[type-var]
    except TypeError:
        _check_names(type(obj), changes)
        raise


def _check_names(cls: type, names: Iterable[str]) -> None:
    known = getattr(cls, "__struct_fields__", None)
    for name in names:
        if known is not None and name not in known:
            raise TypeError(no_such_field(cls, name)) from None


def no_such_field(cls: type, name: str) -> str:
    """The message for a misspelt field, with the nearest right name."""
    import difflib

    known = [each for each in _declarations(cls) if not each.startswith("_")]
    by_letters = {each.replace("_", ""): each for each in known}  # so that podIP finds pod_ip
    if near := difflib.get_close_matches(name.replace("_", "").lower(), by_letters, n=1):
        return f"{cls.__name__} has no field {name}: did you mean {by_letters[near[0]]}?"
    return f"{cls.__name__} has no field {name}, only {', '.join(known)}"


class FieldInfo(NamedTuple):
    """A field as its class declares it. `default` is None if the field is required."""

    name: str
    wire_name: str
    type: Any
    required: bool
    default: Any
    keeps_none: bool
    """Whether None is sent as null and read back, though the default is something else."""
    is_quantity: bool
    secret: bool
    newer: bool


@per_class
def fields_of(cls: type[Struct]) -> tuple[FieldInfo, ...]:
    """The fields of `cls`, inherited ones included, with forward references resolved."""
    types: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        if declared := vars(base).get("__declared__"):
            holder = SimpleNamespace(__annotations__={k: v.annotation for k, v in declared.items()})
            module = vars(sys.modules[base.__module__]) if base.__module__ in sys.modules else {}
            types |= get_type_hints(holder, module, {base.__name__: base}, include_extras=True)
    layout: Any = cls
    found = []
    for name, wire in zip(layout.__struct_fields__, layout.__struct_encode_fields__, strict=True):
        declaration = _declarations(cls)[name]
        required = declaration.default is _REQUIRED
        if not name.startswith("_"):
            found.append(
                FieldInfo(
                    name=name,
                    wire_name=wire,
                    type=types[name],
                    required=required,
                    default=None if required else declaration.default,
                    keeps_none=declaration.unset is not None,
                    is_quantity=declaration.is_quantity,
                    secret=declaration.secret,
                    newer=declaration.newer,
                )
            )
    return tuple(found)
