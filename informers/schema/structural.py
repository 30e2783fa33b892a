"""The structural OpenAPI schema of a class, from its annotations."""

import dataclasses
import enum
import inspect
import math
import re
from collections import abc
from collections.abc import Iterable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from informers.errors import UsageError
from informers.objects import (
    Condition,
    Duration,
    Quantity,
    Resource,
    Struct,
    Unstructured,
    durations,
    quantities,
)
from informers.objects.annotations import allows_none, has_constraints, without_alias
from informers.objects.convert import to_plain
from informers.objects.struct import FieldInfo, fields_of
from informers.schema import cel_checks, scalars
from informers.schema.defaults import default_for, is_all_zeros
from informers.schema.docstrings import field_docstrings
from informers.schema.keywords import (
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    RULES,
    Schema,
    add_check,
    add_rule,
)
from informers.schema.markers import ValidationRule
from informers.schema.projection import is_library_class
from informers.schema.unions import allow_null, not_null_check, of_types, union

_LISTS = (abc.Sequence, list, tuple)
_SETS = (abc.Set, set, frozenset)
_LENGTH_OF = {"array": "Items", "object": "Properties"}


@dataclasses.dataclass(frozen=True)
class _Place:
    """Where in a kind a value stands."""

    budget: cel_checks.Budget
    label: str = ""
    """The class and field, for error messages."""
    parents: tuple[type, ...] = ()
    copies: float = 1
    """How often one object can hold this value. It is infinite in a list without a limit."""
    rules_above: tuple[str, ...] = ()
    """The text of the user's rules on this value and on those around it."""
    read_by_rule: bool = False

    def under(self, rules: list[ValidationRule]) -> "_Place":
        texts = [f"{rule.rule} {rule.message_expression}" for rule in rules]
        return dataclasses.replace(
            self,
            rules_above=(*self.rules_above, *texts),
            read_by_rule=self.read_by_rule or bool(rules),
        )

    def at_field(self, cls: type, field: FieldInfo) -> "_Place":
        word = rf"\b{re.escape(field.wire_name)}\b"
        return dataclasses.replace(
            self,
            label=f"{cls.__name__}.{field.name}",
            parents=(*self.parents, cls),
            read_by_rule=any(re.search(word, rule) for rule in self.rules_above),
        )

    def repeated(self, most: float) -> "_Place":
        return dataclasses.replace(self, copies=self.copies * max(most, 1))


def schema_of(cls: type[Resource]) -> Schema:
    """The `openAPIV3Schema` of a kind. Raises UsageError for a type that no schema can hold."""
    schema = _struct(cls, _Place(cel_checks.Budget()))
    schema["properties"]["metadata"] = {"type": "object"}  # the server allows no more at the top
    status = schema["properties"].get("status", {})
    if isinstance(status.get("default"), dict) and is_all_zeros(status["default"]):
        del status["default"]  # it would report counts that no controller has made yet
    return schema


def _struct(cls: Any, place: _Place) -> Schema:
    if cls in place.parents:  # a schema cannot refer to itself, so deeper levels are unchecked
        return {"type": "object", PRESERVE: True}
    own_classes = [base for base in cls.__mro__[:-1] if _is_users_struct(base)]
    docstrings = {name: text for base in own_classes[::-1] for name, text in field_docstrings(base)}
    rules = _class_rules(own_classes)
    # The library's defaults only say how absence reads, so the server must not store them.
    library_base: Any = next(base for base in cls.__mro__ if is_library_class(base))
    properties: Schema = {}
    if issubclass(cls, Resource):
        properties = {"apiVersion": {"type": "string"}, "kind": {"type": "string"}}
    place = place.under(rules)
    for field in fields_of(cls):
        schema = properties[field.wire_name] = _field(field, place.at_field(cls, field))
        if field.name in docstrings:
            schema["description"] = docstrings[field.name]
        is_users = field not in fields_of(library_base)
        if is_users and (default := default_for(field, schema, place.rules_above)) is not None:
            schema["default"] = default
    if issubclass(cls, Condition):
        properties["status"].setdefault("enum", ["True", "False", "Unknown"])
        scalars.set_format(properties["lastTransitionTime"], "date-time")
    schema = {"type": "object", "properties": properties}
    if description := next((base.__doc__ for base in own_classes if base.__doc__), None):
        schema = {"description": inspect.cleandoc(description), **schema}
    if required := [field.wire_name for field in fields_of(cls) if field.required]:
        schema["required"] = required
    for name in required:
        if not properties[name].keys() & {"type", "nullable", INT_OR_STRING}:
            add_check(schema, not_null_check(name))
    _add_rules(schema, rules)
    return schema


def _is_users_struct(cls: type) -> bool:
    return issubclass(cls, Struct) and not is_library_class(cls)


def _class_rules(classes: list[type]) -> list[ValidationRule]:
    attributes = {name: value for base in classes[::-1] for name, value in vars(base).items()}
    groups = (each if isinstance(each, tuple | list) else [each] for each in attributes.values())
    return [rule for group in groups for rule in group if isinstance(rule, ValidationRule)]


def _field(field: FieldInfo, place: _Place) -> Schema:
    schema = _quantity(field.type, place) if field.is_quantity else _type(field.type, place)
    if field.default is not None and not field.keeps_none:
        schema.pop("nullable", None)  # the class reads null as the default, so the server must too
    return schema


def _quantity(annotation: Any, place: _Place) -> Schema:
    # Rules cannot read a value that has no type. Where one does, 0.5 has to be quoted.
    amount = {INT_OR_STRING: True} if place.read_by_rule else of_types(["number", "string"])
    if get_origin(annotation) is abc.Mapping:
        return {"type": "object", "additionalProperties": amount}
    return amount | ({"nullable": True} if allows_none(annotation) else {})


def _type(annotation: Any, place: _Place, most_items: float = math.inf) -> Schema:
    annotation = without_alias(annotation)
    origin, arguments = get_origin(annotation) or annotation, get_args(annotation)
    if annotation is Any:
        return {PRESERVE: True, "nullable": True}
    if origin is Annotated:
        return _annotated(arguments[0], arguments[1:], place)
    bases = getattr(origin, "__mro__", ())
    if origin in (Union, UnionType, Literal) or enum.Enum in bases:
        return _choice(annotation, place)
    if origin is Quantity:
        spelling = {"pattern": quantities.PATTERN, "maxLength": quantities.LONGEST}
        return _quantity(origin, place) | spelling
    if origin is Duration:
        return {"type": "string", "pattern": durations.PATTERN, "maxLength": durations.LONGEST}
    if schema := scalars.scalar_schema(origin):
        if origin is bytes and place.read_by_rule:
            scalars.set_format(schema, "byte")  # the rule then sees bytes, not their base64 text
        return schema
    if origin in (*_LISTS, *_SETS) and (origin is not tuple or arguments[1:] == (...,)):
        return _list(origin, arguments[0] if arguments else Any, place.repeated(most_items))
    if origin in (abc.Mapping, dict):
        key, value = arguments or (str, Any)
        return _map(key, value, place, most_items)
    if Struct in bases and Unstructured not in bases:
        return _struct(origin, place)
    raise UsageError(
        f"{place.label}: a CRD cannot hold {getattr(annotation, '__name__', annotation)}. Use str, "
        "int, float, bool, Quantity, Duration, a Literal or Enum, a Struct, Sequence[T], "
        "Mapping[str, T] or Any"
    )


def _annotated(base: Any, extras: tuple[Any, ...], place: _Place) -> Schema:
    metas = [each for each in extras if isinstance(each, msgspec.Meta)]
    rules = [each for each in extras if isinstance(each, ValidationRule)]
    place = place.under(rules)
    if base in (Quantity, Duration) and any(map(has_constraints, metas)):
        raise UsageError(
            f"{place.label}: Meta cannot limit a {base.__name__}. Use a ValidationRule, such as "
            '"duration(self) >= duration(\'1s\')" or "sign(quantity(string(self))) > 0"'
        )
    limits = (meta.max_length for meta in metas if meta.max_length is not None)
    schema = _type(base, place, min(limits, default=math.inf))
    for meta in metas:
        _constrain(schema, meta, place)
        _merge_extra(schema, to_plain(meta.extra_json_schema or {}))
    _add_rules(schema, rules)
    return schema


def _list(origin: type, item: Any, place: _Place) -> Schema:
    items = _type(item, place)
    schema: Schema = {"type": "array", "items": items}
    is_scalar = items.get("type") not in ("object", "array", None)
    if isinstance(item, type) and issubclass(item, Condition):
        schema |= {LIST_TYPE: "map", LIST_KEYS: ["type"]}
    elif origin in _SETS and is_scalar and not items.get("nullable"):
        schema[LIST_TYPE] = "set"
    return schema


def _map(key_type: Any, value_type: Any, place: _Place, most_items: float) -> Schema:
    key = _type(key_type, place)
    if key.get("type") != "string":
        raise UsageError(f"{place.label}: the keys of a mapping must be str, as they are in JSON")
    if value_type is Any and key.keys() <= {"type", "description", "title"}:
        return {"type": "object", PRESERVE: True}
    most_values = min(most_items, len(key["enum"])) if "enum" in key else most_items
    values = _type(value_type, place.repeated(most_values))
    schema: Schema = {"type": "object", "additionalProperties": values}
    if math.isfinite(most_items):
        schema["maxProperties"] = most_items
    # Rules cannot read a map whose values have no type.
    copies = place.copies if _has_type(values) else math.inf
    if "enum" in key:
        cel_checks.check_listed_keys(schema, key["enum"], copies, place.budget)
    elif not cel_checks.check_key_text(schema, key, copies, place.budget) and value_type is Any:
        return {"type": "object", PRESERVE: True}
    return schema


def _has_type(schema: Schema) -> bool:
    inner = schema.get("items") or schema.get("additionalProperties")
    return ("type" in schema or INT_OR_STRING in schema) and (inner is None or _has_type(inner))


def _choice(annotation: Any, place: _Place) -> Schema:
    """The schema of a union, a `Literal` or an `Enum`."""
    members = [each for each in get_args(annotation) if each is not NoneType]
    if get_origin(annotation) in (Union, UnionType) and len(members) == 1:
        schema = _type(members[0], place)
    elif any(each is Quantity or each is Duration for each in members):
        raise UsageError(f"{place.label}: a Quantity or Duration can be in a union only with None")
    else:
        schema = union(list(_alternatives(annotation, place)))
    if allows_none(annotation):
        if place.read_by_rule and schema.get("type") == "string" and "enum" in schema:
            # The server estimates a rule's cost by the enum, which is about to be moved.
            schema["maxLength"] = max(map(len, schema["enum"]))
        allow_null(schema)
    return schema


def _alternatives(annotation: Any, place: _Place) -> Iterator[Schema]:
    """A schema of one JSON type for each thing that a value can be, other than None."""
    annotation = without_alias(annotation)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        for member in arguments:
            yield from _alternatives(member, place)
    elif origin is Literal:
        yield from _enums(arguments, place)
    elif isinstance(annotation, enum.EnumType):
        yield from _enums(annotation, place)
    elif annotation is not NoneType:
        schema = _type(annotation, place)
        if origin is Annotated and ("type" not in schema or "nullable" in schema):
            yield from _alternatives(arguments[0], place)
        else:
            yield schema


def _enums(choices: Iterable[Any], place: _Place) -> Iterator[Schema]:
    by_type: dict[type, list[Any]] = {}
    for choice in choices:
        value = choice.value if isinstance(choice, enum.Enum) else choice
        if value is not None:
            by_type.setdefault(type(value), []).append(value)
    for value_type, values in by_type.items():
        yield _type(value_type, place) | {"enum": values}


def _constrain(schema: Schema, meta: msgspec.Meta, place: _Place) -> None:
    for keyword, inclusive, exclusive in (
        ("minimum", meta.ge, meta.gt),
        ("maximum", meta.le, meta.lt),
    ):
        if (bound := inclusive if exclusive is None else exclusive) is not None:
            scalars.set_bound(schema, keyword, bound, exclusive=exclusive is not None)
    for side, limit in (("min", meta.min_length), ("max", meta.max_length)):
        keyword = side + _LENGTH_OF.get(schema.get("type", ""), "Length")
        if limit is not None and scalars.is_bytes(schema):
            scalars.limit_bytes(schema, keyword, limit)
        elif limit is not None and keyword == "maxProperties":
            schema.setdefault(keyword, limit)  # a map of listed keys may have a lower one
        elif limit is not None:
            schema[keyword] = limit
    if meta.multiple_of is not None and meta.multiple_of % 1:
        cel_checks.check_multiple(schema, meta.multiple_of, place.copies, place.budget)
    elif meta.multiple_of is not None:
        schema["multipleOf"] = meta.multiple_of
    if meta.tz is False:
        scalars.drop_time_zone(schema)
    texts = {"pattern": meta.pattern, "title": meta.title, "description": meta.description}
    schema |= {keyword: text for keyword, text in texts.items() if text is not None}


def _merge_extra(schema: Schema, extra: Schema) -> None:
    for check in extra.pop("allOf", ()):
        add_check(schema, check)
    for rule in extra.pop(RULES, ()):
        add_rule(schema, rule)
    schema |= extra
    if "format" in extra:
        scalars.set_format(schema, extra["format"])
    if schema.get("nullable"):
        allow_null(schema)
    # The server refuses a CRD in which an item of a set, or a key of a keyed list, may be null.
    items = schema.get("items", {})
    if extra.get(LIST_TYPE) in ("set", "map"):
        items.pop("nullable", None)
    for name in extra.get(LIST_KEYS, ()):
        items.get("properties", {}).get(name, {}).pop("nullable", None)


def _add_rules(schema: Schema, rules: Iterable[ValidationRule]) -> None:
    for rule in rules:
        texts = {"message": rule.message, "messageExpression": rule.message_expression}
        add_rule(schema, {"rule": rule.rule} | {key: text for key, text in texts.items() if text})
