"""Schemas for a value that may have one of several types, or be null.

A CRD may name only one `type` for a value, or int-or-string. Any other union is left without a
type, and refuses the unwanted ones by other means. `declared.py` reads these schemas back.
"""

import re
from collections.abc import Iterable
from typing import Any

from informers.schema.keywords import (
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    RULES,
    Schema,
    add_check,
)
from informers.schema.scalars import SPELLINGS

TYPE_NAMES = {
    "array": "a list",
    "boolean": "a boolean",
    "integer": "an integer",
    "number": "a number",
    "object": "a map",
    "string": "a string",
}
# No value of the type can meet these, and they do not apply to values of any other type.
ANYTHING_BUT: dict[str, Schema] = {
    "array": {"minItems": 1, "maxItems": 0},
    "boolean": {"not": {"enum": [True, False]}},
    "number": {"minimum": 1, "maximum": 0},
    "object": {"minProperties": 1, "maxProperties": 0},
    "string": {"minLength": 1, "maxLength": 0},
}
_VALUE_CHECKS = (
    *("enum", "pattern", "minLength", "maxLength", "allOf", "multipleOf"),
    *("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"),
)


def union(members: list[Schema]) -> Schema:
    """The schema that passes what any of `members` passes."""
    if len(members) == 1:
        return members[0]
    if any("type" not in member for member in members):
        return {PRESERVE: True}
    by_type = _one_for_each_type(members)
    if len(by_type) == 1:
        return next(iter(by_type.values()))
    schema: Schema
    if by_type.keys() == {"integer", "number"}:
        schema = {"type": "number"}
    elif by_type.keys() == {"integer", "string"}:
        schema = {INT_OR_STRING: True}
    else:
        schema = of_types(by_type)
        by_type = {name: _below_no_type(member) for name, member in by_type.items()}
    if all("enum" in member for member in members):
        return schema | {"enum": [value for member in members for value in member["enum"]]}
    if {"integer", "number"} <= by_type.keys():
        _check_numbers(schema, by_type.pop("integer"), by_type.pop("number"))
    for member in by_type.values():
        _merge(schema, member)
    return schema


def of_types(types: Iterable[str]) -> Schema:
    """The schema of any value of these JSON types."""
    wanted = sorted(types)
    others: Schema = {} if "number" in wanted or "integer" not in wanted else {"multipleOf": 1}
    for name, refusal in ANYTHING_BUT.items():
        if name not in wanted and not (name == "number" and "integer" in wanted):
            others |= refusal
    # Nothing passes the first choice. It is there because the server quotes it in its refusal.
    hint = {"enum": [" or ".join(TYPE_NAMES[name] for name in wanted)], "maxLength": 0}
    return {PRESERVE: True, "allOf": [{"anyOf": [hint, others]}]}


def allow_null(schema: Schema) -> None:
    """The server checks null against a schema's own `enum`, but not against one in `allOf`."""
    schema["nullable"] = True
    if "enum" in schema:
        add_check(schema, {"enum": schema.pop("enum")})


def not_null_check(name: str) -> Schema:
    """Refuses an object whose field `name` is null.

    The server skips nearly all checks on a null, so in an apply one would pass for a value
    without a type. For the same reason, null alone passes `not: {}`.
    """
    return {"not": {"required": [name], "properties": {name: {"not": {}}}}}


def _one_for_each_type(members: list[Schema]) -> dict[str, Schema]:
    by_type: dict[str, Schema] = {}
    for member in members:
        name = member["type"]
        if name not in by_type:
            by_type[name] = member
        elif "enum" in member and "enum" in by_type[name]:
            by_type[name] = {"type": name, "enum": by_type[name]["enum"] + member["enum"]}
        else:
            by_type[name] = {"type": name}
    return by_type


def _merge(schema: Schema, member: Schema) -> None:
    """Most keywords apply only to values of one type, so the members can share a schema."""
    name = member["type"]
    rest = {key: value for key, value in member.items() if key not in ("type", "format")}
    if name == "string" and "enum" in member and INT_OR_STRING in schema:
        rest["pattern"] = f"^({'|'.join(map(re.escape, rest.pop('enum')))})$"
    elif name in ("string", "boolean", "integer", "number") and _needs_own_check(member):
        _check_only(schema, "number" if name == "integer" else name, _value_checks(member))
        rest = {key: value for key, value in rest.items() if key not in _VALUE_CHECKS}
    if "allOf" in rest:
        _check_only(schema, name, {"allOf": rest.pop("allOf")})
    schema |= rest


def _needs_own_check(member: Schema) -> bool:
    return "enum" in member or "allOf" in member or member.get("pattern") in SPELLINGS.values()


def _check_numbers(schema: Schema, integer: Schema, number: Schema) -> None:
    """The server stores 1.0 as 1, so a whole number is always read as the `int` member."""
    whole, fraction = _value_checks(integer), _value_checks(number)
    if whole or fraction:
        choices = [{"multipleOf": 1} | whole, {"not": {"multipleOf": 1}} | fraction]
        _check_only(schema, "number", {"anyOf": choices})


def _check_only(schema: Schema, json_type: str, checks: Schema) -> None:
    add_check(schema, {"anyOf": [checks, ANYTHING_BUT[json_type]]})


def _value_checks(member: Schema) -> Schema:
    return {key: value for key, value in member.items() if key in _VALUE_CHECKS}


def _below_no_type(schema: Schema) -> Schema:
    """Below a value without a type, the server runs no rules. Nothing is pruned there either."""
    kept: dict[str, Any] = {
        key: value for key, value in schema.items() if key not in (RULES, LIST_TYPE, LIST_KEYS)
    }
    for key in {"items", "additionalProperties"} & kept.keys():
        kept[key] = _below_no_type(kept[key])
    if "properties" in kept:
        fields = {name: _below_no_type(child) for name, child in kept["properties"].items()}
        kept |= {"properties": fields, PRESERVE: True}
    return kept
