"""Checks that a user's class for a built-in kind names only fields which that kind has."""

import difflib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args, get_origin
from weakref import WeakSet

from informers.errors import UsageError
from informers.objects import Resource, Struct, resource_type
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.struct import FieldInfo, fields_of
from informers.schema.names import snake_case

# The catalog maps each type's label to its JSON names, and each name to the shape of its value.
# A shape is a type's label, "*label" for a map of that type, or None where there are no fields
# to check. A list has the shape of its items.
_Catalog = Mapping[str, Mapping[str, str | None]]

_checked_classes: WeakSet[type] = WeakSet()


def check_projection(cls: type) -> None:
    """Raise UsageError if `cls` declares, at any depth, a wire name that its built-in kind lacks.

    Such a field would silently read as empty. Custom kinds and generated classes pass at once,
    and any other class is checked once. No generated module is imported.
    """
    if cls in _checked_classes or is_library_class(cls) or not issubclass(cls, Resource):
        return
    about = resource_type(cls)
    if (about.api, about.kind) in BUILTIN_KINDS:
        catalog = json.loads(Path(__file__).with_name("builtin_fields.json").read_bytes())
        problems = list(_problems(cls, f"{about.api} {about.kind}", about.kind, catalog, set()))
        if problems:
            raise UsageError("\n".join(problems))
    _checked_classes.add(cls)


def is_library_class(cls: type) -> bool:
    return cls.__module__.startswith(("informers.api.", "informers.objects."))


def _problems(
    annotation: Any, shape: str, where: str, catalog: _Catalog, seen: set[tuple[type, str]]
) -> Iterator[str]:
    if origin := get_origin(annotation):
        if isinstance(origin, type) and issubclass(origin, Mapping):
            if not shape.startswith("*"):
                return
            shape = shape[1:]
        for argument in get_args(annotation):
            yield from _problems(argument, shape, where, catalog, seen)
        return
    if Struct not in getattr(annotation, "__mro__", ()):
        return
    if is_library_class(annotation) or (annotation, shape) in seen:
        return
    seen.add((annotation, shape))
    for field in fields_of(annotation):
        if shape.startswith("*"):  # a struct that picks some keys of a map
            child: str | None = shape[1:]
        elif field.wire_name in catalog[shape]:
            child = catalog[shape][field.wire_name]
        elif field.newer and not _known_as(field, list(catalog[shape])):
            continue
        else:
            yield (
                f"{annotation.__name__}.{field.name} reads {field.wire_name!r}, which {where} "
                f"does not have: {_fix(field, list(catalog[shape]))}"
            )
            continue
        if child:
            yield from _problems(field.type, child, f"{where}.{field.wire_name}", catalog, seen)


def _known_as(field: FieldInfo, known: list[str]) -> str | None:
    """The name with the same letters, as `podIP` has for `podIp`."""
    letters = field.wire_name.replace("_", "").lower()
    return next((name for name in known if name.replace("-", "").lower() == letters), None)


def _fix(field: FieldInfo, known: list[str]) -> str:
    if name := _known_as(field, known):
        return f'declare it with field(name="{name}")'
    if_newer = "If it is newer than our types, declare it with field(newer=True)"
    by_letters = {name.replace("-", "").lower(): name for name in known}
    if close := difflib.get_close_matches(field.wire_name.lower(), by_letters, n=1):
        name = by_letters[close[0]]
        return f'did you mean {snake_case(name)}, with field(name="{name}")? {if_newer}'
    return f"its fields are {', '.join(known)}. {if_newer}"
