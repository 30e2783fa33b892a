"""Finds the ways in which replacing a CRD would prune or reject what is already stored."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from informers.schema.declared import BY_TYPE, KEYS, as_declared, json_types
from informers.schema.keywords import (
    EMBEDDED,
    ENVELOPE,
    INT_OR_STRING,
    LIST_KEYS,
    LIST_TYPE,
    PRESERVE,
    RULES,
)
from informers.schema.scalars import WITHOUT_ZONE

EXACT_TYPES = "informers/exact-types"
"""The annotation of a CRD that checks the members of unions and the keys of maps.

Without it, a schema's silence about those does not mean that its class could read anything there.
Starting to check them then refuses only what was never readable, which is no narrowing.
"""

_Schema = Mapping[str, Any]

_ANYTHING: _Schema = {PRESERVE: True, "nullable": True}
_LOWER_BOUNDS = ("minimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "maxProperties")
_EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
_ONLY_FOR = {
    "array": ("minItems", "maxItems"),
    "number": ("minimum", "maximum", "multipleOf"),
    "object": ("minProperties", "maxProperties"),
    "string": ("minLength", "maxLength", "pattern"),
}
# It is too hard to tell whether one of these passes all that another did, so any change counts.
_INCOMPARABLE = ("pattern", "multipleOf", "format", "allOf", "anyOf", "oneOf", "not")
_NO_CONSTRAINT = ("int64", "double", [{"type": "integer"}, {"type": "string"}])


def narrowings(installed: Mapping[str, Any], wanted: Mapping[str, Any]) -> list[str]:
    """One line for each way in which installing `wanted` over `installed` could lose or refuse
    stored data. Both are whole CRDs. An empty list means that the change only widens.

    Only schemas are compared: a line does not mean that such an object exists.
    """
    old, new = installed["spec"], wanted["spec"]
    found = [
        f"{what} changes from {before} to {after}"
        for what, before, after in (
            ("the scope", old["scope"], new["scope"]),
            ("the kind", old["names"]["kind"], new["names"]["kind"]),
        )
        if before != after
    ]
    if _converts(old) and not _converts(new):
        found.append("the conversion webhook is removed")
    exact = EXACT_TYPES in (installed.get("metadata", {}).get("annotations") or {})
    versions = {version["name"]: version for version in new["versions"]}
    storage = next((version for version in new["versions"] if version.get("storage")), None)
    for before in old["versions"]:
        name = before["name"]
        if (after := versions.get(name)) is None:
            found.append(f"{name}: the version is removed")
            continue
        if before.get("served") and not after.get("served"):
            found.append(f"{name}: the version is no longer served")
        for field in before.get("selectableFields", ()):
            if field not in after.get("selectableFields", ()):
                found.append(f"{name}: {field['jsonPath']} is no longer a selectable field")
        found += (f"{name}: {line}" for line in _compare(_root(before), _root(after), "", exact))
        if before.get("storage") and storage and storage is not after and not _converts(new):
            lines = _compare(_root(before), _root(storage), "", exact)
            found += (f"{name} stored as {storage['name']}: {line}" for line in lines)
    return found


def _converts(spec: _Schema) -> bool:
    return bool((spec.get("conversion") or {}).get("strategy") == "Webhook")


def _root(version: _Schema) -> _Schema:
    schema = (version.get("schema") or {}).get("openAPIV3Schema") or {PRESERVE: True}
    # The server keeps these three whether or not the schema lists them.
    text = {"type": "string"}
    envelope = {"apiVersion": text, "kind": text, "metadata": {"type": "object"}}
    return {**schema, "type": "object", "properties": envelope | schema.get("properties", {})}


def _compare(before: _Schema, after: _Schema, path: str, exact: bool) -> Iterator[str]:
    where, old, new = path or "the object", as_declared(before), as_declared(after)
    if before is _ANYTHING:
        del old["nullable"]  # a null in a field that nothing declared has no meaning to lose
    if not exact:
        new = _without_exact_types(new, old)
    if not json_types(old) <= json_types(new):
        yield f"{where} changes type from {_type_name(old)} to {_type_name(new)}"
        return
    problems = (_tighter_values(*pair) for pair in _values_by_type(old, new))
    yield from dict.fromkeys(f"{where} {problem}" for each in problems for problem in each)
    for problem in _tighter_values(old.get(KEYS, {}), new.get(KEYS, {})):
        yield f"each key of {where} {problem}"
    if "items" in new and "array" in json_types(old):
        yield from _compare(old.get("items", _ANYTHING), new["items"], f"{path}[]", exact)
    if "object" in json_types(old):
        yield from _compare_fields(old, new, path, exact)


def _without_exact_types(new: _Schema, old: _Schema) -> dict[str, Any]:
    """`new` without the checks that a CRD which lacks `EXACT_TYPES` left to its class."""
    if isinstance(new.get("type"), list) and "type" not in old and old.get(PRESERVE):
        return {PRESERVE: True, "nullable": new.get("nullable")}
    left_to_class = {KEYS, BY_TYPE} | ({"pattern"} if new.get("pattern") == WITHOUT_ZONE else set())
    return {key: value for key, value in new.items() if key not in left_to_class}


def _values_by_type(old: _Schema, new: _Schema) -> Iterator[tuple[_Schema, _Schema]]:
    """Both schemas' constraints on each type of value that the old one passed.

    A union that gains a member may gain constraints, which apply to no stored value.
    """
    for name in sorted(json_types(old)):
        group = "number" if name == "integer" else name
        others = {key for each, keys in _ONLY_FOR.items() if each != group for key in keys}
        before, after = (
            {key: value for key, value in schema.items() if key not in others}
            | schema.get(BY_TYPE, {}).get(group, {})
            for schema in (old, new)
        )
        yield before, after


def _compare_fields(old: _Schema, new: _Schema, path: str, exact: bool) -> Iterator[str]:
    old_fields, new_fields = old.get("properties", {}), new.get("properties", {})
    old_undeclared, new_undeclared = _undeclared(old), _undeclared(new)
    for name in old_fields | new_fields:
        before, after = old_fields.get(name, old_undeclared), new_fields.get(name, new_undeclared)
        if name == "metadata" and not path:  # only name and generateName can be constrained
            for key, rules in new_fields[name].get("properties", {}).items():
                was = old_fields[name].get("properties", {}).get(key, {"type": "string"})
                yield from _compare(was, rules, f".metadata.{key}", exact)
        elif new.get(EMBEDDED) and name in ENVELOPE:
            continue
        elif after is None:
            yield f"{path}.{name} is removed, and its stored values would be pruned"
        elif before is not None and after is not _ANYTHING:
            yield from _compare(before, after, f"{path}.{name}", exact)
    if old_undeclared is not None and new_undeclared is None:
        yield f"{path or 'the object'} no longer keeps unknown fields, which would be pruned"
    elif (
        old_undeclared is not None
        and new_undeclared is not None
        and new_undeclared is not _ANYTHING
    ):
        yield from _compare(old_undeclared, new_undeclared, f"{path}.*", exact)
    elif old.get(EMBEDDED) and not new.get(EMBEDDED) and new_undeclared is None:
        yield f"{path} is no longer an embedded resource, and its metadata would be pruned"
    if new.get(EMBEDDED) and not old.get(EMBEDDED) and path:
        yield f"{path} becomes an embedded resource, which needs apiVersion and kind"
    for name in new.get("required", ()):
        if name not in old.get("required", ()) and "default" not in new_fields.get(name, {}):
            yield f"{path}.{name} becomes required"


def _undeclared(schema: _Schema) -> _Schema | None:
    """The schema of the fields that an object does not list, or None if they are pruned."""
    rest = schema.get("additionalProperties")
    if isinstance(rest, Mapping):
        return rest
    return _ANYTHING if rest or schema.get(PRESERVE) else None


def _type_name(schema: _Schema) -> str:
    named = schema.get("type", "int-or-string" if schema.get(INT_OR_STRING) else "any")
    return named if isinstance(named, str) else " or ".join(named)


def _tighter_values(old: _Schema, new: _Schema) -> Iterator[str]:
    if old.get("nullable") and not new.get("nullable"):
        yield "no longer keeps null"
    if "enum" in new and "enum" not in old:
        yield f"is limited to {new['enum']}"
    elif "enum" in new and (lost := [value for value in old["enum"] if value not in new["enum"]]):
        yield f"no longer accepts {lost}"
    for key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS):
        if _strictness(new, key) > _strictness(old, key):
            exclusive = "exclusive " if new.get(_EXCLUSIVE.get(key, "")) else ""
            yield f"gets a tighter {exclusive}{key}: {new[key]} (was {old.get(key, 'none')})"
    for key in _INCOMPARABLE:
        if key in new and new[key] != old.get(key) and new[key] not in _NO_CONSTRAINT:
            yield f"gets a new {key}: {new[key]}"
    old_rules = [rule["rule"] for rule in old.get(RULES, ())]
    for rule in new.get(RULES, ()):
        if rule["rule"] not in old_rules:
            yield f"gets a new rule: {rule['rule']}"
    list_type, keys = new.get(LIST_TYPE), new.get(LIST_KEYS, ())
    if list_type == "set" and old.get(LIST_TYPE) not in ("set", "map"):
        yield "no longer accepts duplicate items"
    if list_type == "map" and not (LIST_KEYS in old and set(old[LIST_KEYS]) <= set(keys)):
        yield f"needs items that are unique by {', '.join(keys)}"


def _strictness(schema: _Schema, key: str) -> float:
    """A number that grows as the bound tightens."""
    if key not in schema:
        return 0 if key in _LOWER_BOUNDS[1:] else -math.inf
    bound: float = schema[key] if key in _LOWER_BOUNDS else -schema[key]
    return math.nextafter(bound, math.inf) if schema.get(_EXCLUSIVE.get(key, "")) else bound
