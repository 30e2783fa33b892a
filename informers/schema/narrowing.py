"""Finds the ways in which replacing a CRD would prune or reject what is already stored."""

from collections.abc import Iterator, Mapping
from typing import Any

_Schema = Mapping[str, Any]

_PRESERVE = "x-kubernetes-preserve-unknown-fields"
_EMBEDDED = "x-kubernetes-embedded-resource"
_ENVELOPE = ("apiVersion", "kind", "metadata")
_ANYTHING: _Schema = {_PRESERVE: True, "nullable": True}
_LOWER_BOUNDS = ("minimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "maxLength", "maxItems", "maxProperties")
_EXCLUSIVE = {"minimum": "exclusiveMinimum", "maximum": "exclusiveMaximum"}
# Whether one of these accepts all that another did is undecidable here, so any change counts.
_OPAQUE = ("pattern", "multipleOf", "format", "allOf", "anyOf", "oneOf", "not")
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
    versions = {version["name"]: version for version in new["versions"]}
    storage = next((version for version in new["versions"] if version.get("storage")), None)
    for before in old["versions"]:
        name = before["name"]
        if (after := versions.get(name)) is None:
            found.append(f"{name}: the version is removed")
            continue
        if before.get("served") and not after.get("served"):
            found.append(f"{name}: the version is no longer served")
        found += (f"{name}: {line}" for line in _compare(_root(before), _root(after), ""))
        if before.get("storage") and storage and storage is not after and not _converts(new):
            lines = _compare(_root(before), _root(storage), "")
            found += (f"{name} stored as {storage['name']}: {line}" for line in lines)
    return found


def _converts(spec: _Schema) -> bool:
    return bool((spec.get("conversion") or {}).get("strategy") == "Webhook")


def _root(version: _Schema) -> _Schema:
    schema = (version.get("schema") or {}).get("openAPIV3Schema") or {_PRESERVE: True}
    # The server keeps these three whether or not the schema lists them.
    text = {"type": "string"}
    envelope = {"apiVersion": text, "kind": text, "metadata": {"type": "object"}}
    return {**schema, "type": "object", "properties": envelope | schema.get("properties", {})}


def _compare(old: _Schema, new: _Schema, path: str) -> Iterator[str]:
    where = path or "the object"
    if not _types(old) <= _types(new):
        yield f"{where} changes type from {_type_name(old)} to {_type_name(new)}"
        return
    yield from (f"{where} {problem}" for problem in _tighter_values(old, new))
    if "items" in new:
        yield from _compare(old.get("items", _ANYTHING), new["items"], f"{path}[]")
    if "object" in _types(old):
        yield from _compare_fields(old, new, path)


def _compare_fields(old: _Schema, new: _Schema, path: str) -> Iterator[str]:
    old_fields, new_fields = old.get("properties", {}), new.get("properties", {})
    old_rest, new_rest = _undeclared(old), _undeclared(new)
    for name in old_fields | new_fields:
        before, after = old_fields.get(name, old_rest), new_fields.get(name, new_rest)
        if name == "metadata" and not path:  # only name and generateName can be constrained
            for key, rules in new_fields[name].get("properties", {}).items():
                was = old_fields[name].get("properties", {}).get(key, {"type": "string"})
                yield from _compare(was, rules, f".metadata.{key}")
        elif new.get(_EMBEDDED) and name in _ENVELOPE:
            continue
        elif after is None:
            yield f"{path}.{name} is removed, and its stored values would be pruned"
        elif before is not None and after is not _ANYTHING:
            yield from _compare(before, after, f"{path}.{name}")
    if old_rest is not None and new_rest is None:
        yield f"{path or 'the object'} no longer keeps unknown fields, which would be pruned"
    elif old_rest is not None and new_rest is not None and new_rest is not _ANYTHING:
        yield from _compare(old_rest, new_rest, f"{path}.*")
    elif old.get(_EMBEDDED) and not new.get(_EMBEDDED) and new_rest is None:
        yield f"{path} is no longer an embedded resource, and its metadata would be pruned"
    if new.get(_EMBEDDED) and not old.get(_EMBEDDED) and path:
        yield f"{path} becomes an embedded resource, which needs apiVersion and kind"
    for name in new.get("required", ()):
        if name not in old.get("required", ()) and "default" not in new_fields.get(name, {}):
            yield f"{path}.{name} becomes required"


def _undeclared(schema: _Schema) -> _Schema | None:
    """The schema of the fields that an object does not list, or None if they are pruned."""
    rest = schema.get("additionalProperties")
    if isinstance(rest, Mapping):
        return rest
    return _ANYTHING if rest or schema.get(_PRESERVE) else None


def _types(schema: _Schema) -> set[str]:
    if schema.get("x-kubernetes-int-or-string"):
        return {"integer", "string"}
    if schema.get("type") == "number":
        return {"integer", "number"}
    if "type" in schema:
        return {schema["type"]}
    return {"array", "boolean", "integer", "number", "object", "string"}


def _type_name(schema: _Schema) -> str:
    untyped = "int-or-string" if schema.get("x-kubernetes-int-or-string") else "any"
    return str(schema.get("type", untyped))


def _tighter_values(old: _Schema, new: _Schema) -> Iterator[str]:
    if old.get("nullable") and not new.get("nullable") and old is not _ANYTHING:
        yield "no longer keeps null"
    if "enum" in new and "enum" not in old:
        yield f"is limited to {new['enum']}"
    elif "enum" in new and (lost := [value for value in old["enum"] if value not in new["enum"]]):
        yield f"no longer accepts {lost}"
    for key in (*_LOWER_BOUNDS, *_UPPER_BOUNDS):
        if _strictness(new, key) > _strictness(old, key):
            exclusive = "exclusive " if new.get(_EXCLUSIVE.get(key, "")) else ""
            yield f"gets a tighter {exclusive}{key}: {new[key]} (was {old.get(key, 'none')})"
    for key in _OPAQUE:
        if key in new and new[key] != old.get(key) and new[key] not in _NO_CONSTRAINT:
            yield f"gets a new {key}: {new[key]}"
    old_rules = [rule["rule"] for rule in old.get("x-kubernetes-validations", ())]
    for rule in new.get("x-kubernetes-validations", ()):
        if rule["rule"] not in old_rules:
            yield f"gets a new rule: {rule['rule']}"
    list_type, keys = new.get("x-kubernetes-list-type"), "x-kubernetes-list-map-keys"
    if list_type == "set" and old.get("x-kubernetes-list-type") not in ("set", "map"):
        yield "no longer accepts duplicate items"
    if list_type == "map" and not (keys in old and set(old[keys]) <= set(new[keys])):
        yield f"needs items that are unique by {', '.join(new[keys])}"


def _strictness(schema: _Schema, key: str) -> tuple[float, bool]:
    if key not in schema:
        return (0 if key in _LOWER_BOUNDS[1:] else float("-inf"), False)
    bound = schema[key] if key in _LOWER_BOUNDS else -schema[key]
    return (bound, bool(schema.get(_EXCLUSIVE.get(key, ""))))
