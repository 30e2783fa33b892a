"""The structural OpenAPI schema of a class, from its annotations."""

import ast
import datetime
import enum
import inspect
import itertools
import re
import textwrap
import uuid
from collections import abc
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from informers.errors import UsageError
from informers.objects import Condition, Resource, Struct, Unstructured
from informers.objects.annotations import stored_type
from informers.objects.convert import to_plain
from informers.objects.struct import FieldInfo, fields_of
from informers.schema.markers import ValidationRule
from informers.schema.projection import is_library_class

Schema = dict[str, Any]
_Parents = tuple[type, ...]

PRESERVE = "x-kubernetes-preserve-unknown-fields"
_SCALARS: dict[Any, Schema] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    bytes: {"type": "string", "format": "byte"},
    datetime.datetime: {"type": "string", "format": "date-time"},
    datetime.date: {"type": "string", "format": "date"},
    uuid.UUID: {"type": "string", "format": "uuid"},
}
_LISTS = (abc.Sequence, list, tuple)
_SETS = (abc.Set, set, frozenset)
_LENGTH_OF = {"array": "Items", "object": "Properties"}


def schema_of(cls: type[Resource]) -> Schema:
    """The `openAPIV3Schema` of a kind. Raises UsageError for a type that no schema can hold."""
    schema = _struct(cls, ())
    schema["properties"]["metadata"] = {"type": "object"}  # the server allows no more at the top
    return schema


def _struct(cls: Any, parents: _Parents) -> Schema:
    fields = fields_of(cls)
    if cls in parents:  # a schema cannot refer to itself, so deeper levels are kept unchecked
        return {"type": "object", PRESERVE: True}
    properties: Schema = {}
    if issubclass(cls, Resource):
        properties = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    own_classes = [base for base in cls.__mro__[:-1] if _is_users(base)]
    notes = {name: text for base in own_classes[::-1] for name, text in _field_docstrings(base)}
    # The library's defaults only say how absence reads: the server must not store them.
    library: Any = next(base for base in cls.__mro__ if is_library_class(base))
    for field in fields:
        schema = _type(field.type, f"{cls.__name__}.{field.name}", (*parents, cls))
        if not field.required:
            schema.pop("nullable", None)  # the server then drops a null, which reads the same
        if field.name in notes:
            schema["description"] = notes[field.name]
        if field not in fields_of(library) and (default := _default(field)) is not None:
            schema["default"] = default
        properties[field.wire_name] = schema
    if issubclass(cls, Condition):
        properties["status"].setdefault("enum", ["True", "False", "Unknown"])
        properties["lastTransitionTime"]["format"] = "date-time"
    schema = {"type": "object", "properties": properties}
    if description := next((base.__doc__ for base in own_classes if base.__doc__), None):
        schema = {"description": inspect.cleandoc(description), **schema}
    if required := [field.wire_name for field in fields if field.required]:
        schema["required"] = required
    attributes = {name: value for base in own_classes[::-1] for name, value in vars(base).items()}
    for value in attributes.values():
        _add_rules(schema, value if isinstance(value, tuple | list) else [value])
    return schema


def _is_users(cls: type) -> bool:
    return issubclass(cls, Struct) and not is_library_class(cls)


def _field_docstrings(cls: type) -> Iterable[tuple[str, str]]:
    """The strings that stand right under a field. Python keeps them only in the source."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, SyntaxError):
        return
    for pair in itertools.pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)


def _default(field: FieldInfo) -> Any:
    """The default for the server to fill in, or None.

    An empty one is left out, or nobody could tell absent from empty again. So is a placeholder
    that the field's own constraints refuse, for which the server would refuse the CRD.
    """
    default = to_plain(field.default)
    if default in (None, "", [], {}):
        return None
    try:
        msgspec.convert(default, stored_type(field.type))
    except msgspec.ValidationError:
        return None
    return default


def _type(annotation: Any, where: str, parents: _Parents) -> Schema:
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return {PRESERVE: True}
    if alias := getattr(annotation, "__supertype__", getattr(annotation, "__value__", None)):
        return _type(alias, where, parents)
    if origin is Annotated:
        schema = _type(arguments[0], where, parents)
        for meta in arguments[1:]:
            if isinstance(meta, msgspec.Meta):
                _constrain(schema, meta)
        _add_rules(schema, arguments[1:])
        return schema
    if origin in (Union, UnionType):
        members = [_type(each, where, parents) for each in arguments if each is not NoneType]
        return _union(members) | ({"nullable": True} if NoneType in arguments else {})
    if origin is Literal:
        return _choices(arguments, where, parents)
    if origin in _SCALARS:
        return dict(_SCALARS[origin])
    if origin in (*_LISTS, *_SETS) and (origin is not tuple or arguments[1:] == (...,)):
        return _list(origin, arguments[0] if arguments else Any, where, parents)
    if origin in (abc.Mapping, dict):
        key, value = arguments or (str, Any)
        if _type(key, where, parents).get("type") != "string":
            raise UsageError(f"{where}: the keys of a mapping must be str, as they are in JSON")
        if value is Any:
            return {"type": "object", PRESERVE: True}
        return {"type": "object", "additionalProperties": _type(value, where, parents)}
    bases = getattr(origin, "__mro__", ())
    if enum.Enum in bases:
        return _choices([member.value for member in origin], where, parents)
    if Struct in bases and Unstructured not in bases:
        return _struct(origin, parents)
    raise UsageError(
        f"{where}: a CRD cannot hold {getattr(annotation, '__name__', annotation)}. Use str, int, "
        "float, bool, a Literal or Enum, a Struct, Sequence[T], Mapping[str, T] or Any"
    )


def _list(origin: type, item: Any, where: str, parents: _Parents) -> Schema:
    schema: Schema = {"type": "array", "items": _type(item, where, parents)}
    if isinstance(item, type) and issubclass(item, Condition):
        schema |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    elif origin in _SETS and schema["items"].get("type") not in ("object", "array", None):
        schema["x-kubernetes-list-type"] = "set"
    return schema


def _choices(values: Iterable[Any], where: str, parents: _Parents) -> Schema:
    by_type: dict[type, list[Any]] = {}
    for value in values:
        by_type.setdefault(type(value), []).append(value)
    nullable = {"nullable": True} if by_type.pop(NoneType, None) else {}
    members = [_type(kind, where, parents) | {"enum": listed} for kind, listed in by_type.items()]
    return _union(members) | nullable


def _union(members: list[Schema]) -> Schema:
    if len(members) == 1:
        return members[0]
    types = {member.get("type") for member in members}
    choices = [value for member in members for value in member.get("enum", ())]
    only = {"enum": choices} if all("enum" in member for member in members) else {}
    if types == {"integer", "number"}:
        return {"type": "number"}
    if types == {"integer", "string"}:
        schema: Schema = {"x-kubernetes-int-or-string": True, **only}
        for member in members:  # bounds apply only to integers, and patterns only to strings
            schema |= {k: v for k, v in member.items() if k not in ("type", "format", "enum")}
            if member["type"] == "string" and "enum" in member and not only:
                schema["pattern"] = f"^({'|'.join(map(re.escape, member['enum']))})$"
        return schema
    if len(types) == 1 and types <= {"string", "integer"}:
        return {"type": types.pop(), **only}
    return {PRESERVE: True}


def _constrain(schema: Schema, meta: msgspec.Meta) -> None:
    length = _LENGTH_OF.get(schema.get("type", ""), "Length")
    settings = {
        "minimum": meta.ge if meta.gt is None else meta.gt,
        "exclusiveMinimum": True if meta.gt is not None else None,
        "maximum": meta.le if meta.lt is None else meta.lt,
        "exclusiveMaximum": True if meta.lt is not None else None,
        "multipleOf": meta.multiple_of,
        "pattern": meta.pattern,
        f"min{length}": meta.min_length,
        f"max{length}": meta.max_length,
        "title": meta.title,
        "description": meta.description,
    }
    schema |= {key: value for key, value in settings.items() if value is not None}
    schema |= to_plain(meta.extra_json_schema or {})


def _add_rules(schema: Schema, candidates: Iterable[object]) -> None:
    for rule in candidates:
        if isinstance(rule, ValidationRule):
            texts = {"message": rule.message, "messageExpression": rule.message_expression}
            entry = {"rule": rule.rule} | {key: text for key, text in texts.items() if text}
            schema.setdefault("x-kubernetes-validations", []).append(entry)
