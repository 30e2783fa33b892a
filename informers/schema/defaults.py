"""Chooses the defaults that the server fills in, so that it sees what the class reads."""

import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from informers.objects import Struct
from informers.objects.annotations import stored_type
from informers.objects.convert import decode_other, to_plain
from informers.objects.struct import FieldInfo
from informers.schema.cel_preview import may_hold
from informers.schema.declared import as_declared
from informers.schema.keywords import RULES, Schema

_OBJECT_CHECKS = frozenset({"anyOf", "oneOf", "not", "minProperties"})


def default_for(field: FieldInfo, schema: Schema, rules_above: Iterable[str]) -> Any:
    """The default to write into the field's `schema`, or None.

    An empty one is left out, or nobody could tell absent from empty again. So is a placeholder
    that the field's own constraints refuse, because the server would refuse the whole CRD.
    """
    written = to_plain(field.default, exact=False)
    default = _filled(written, schema)
    if default in (None, "", [], {}):
        return None
    try:
        msgspec.convert(default, stored_type(field.type), dec_hook=decode_other)
    except msgspec.ValidationError:
        return None
    parts = list(_parts(default, schema))
    if not all(_is_multiple(*part) for part in parts):
        return None
    if written or not isinstance(field.default, Struct):
        return default
    # A bare `MySpec()` may only stand for absence. The rules show whether it does.
    if any(_asks_only_for_presence(rule, field.wire_name) for rule in rules_above):
        return None
    return default if all(_may_pass(*part) for part in parts) else None


def _asks_only_for_presence(rule: str, name: str) -> bool:
    """Whether the rule is like `has(self.a) != has(self.b)`, which a default would break."""
    step = rf"\.{re.escape(name)}"
    return bool(re.search(rf"has\([\w.]*{step}\)", rule)) and not re.search(rf"{step}\.", rule)


def is_all_zeros(value: Any) -> bool:
    return all(map(is_all_zeros, value.values())) if isinstance(value, dict) else not value


def _filled(value: Any, schema: Schema) -> Any:
    """The server checks a default before it fills in the defaults inside it."""
    if isinstance(value, list):
        return [_filled(item, schema.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    fields = schema.get("properties", {})
    defaults = {name: each["default"] for name, each in fields.items() if "default" in each}
    return defaults | {name: _filled(each, _child(schema, name)) for name, each in value.items()}


def _child(schema: Schema, name: str) -> Schema:
    return schema.get("properties", {}).get(name) or schema.get("additionalProperties") or {}


def _parts(value: Any, schema: Schema) -> Iterator[tuple[Any, Schema]]:
    """`value` and all that it holds, each with its constraints."""
    if value is not None:
        yield value, as_declared(schema)
    if isinstance(value, list):
        for item in value:
            yield from _parts(item, schema.get("items", {}))
    elif isinstance(value, dict):
        for name, each in value.items():
            yield from _parts(each, _child(schema, name))


def _is_multiple(value: Any, schema: Schema) -> bool:
    if "multipleOf" not in schema or type(value) not in (int, float):
        return True
    steps = value / schema["multipleOf"]
    return math.isclose(steps, round(steps), rel_tol=1e-15, abs_tol=1e-9)


def _may_pass(value: Any, schema: Schema) -> bool:
    is_object = isinstance(value, dict)
    if is_object and (_OBJECT_CHECKS & schema.keys() or set(schema.get("required", ())) - {*value}):
        return False
    return all(may_hold(rule["rule"], value) for rule in schema[RULES])
