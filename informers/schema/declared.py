"""Reads a generated schema back as the plain constraints that its class declared.

`scalars.py`, `unions.py` and `cel_checks.py` spell constraints in roundabout ways, which cannot be
compared as they stand: a limit of five bytes looks no wider than a limit of four.
"""

import json
import re
from collections.abc import Mapping
from typing import Any

from informers.schema import cel_checks, scalars, unions
from informers.schema.keywords import INT_OR_STRING, RULES, Schema

KEYS = "propertyNames"
"""The constraints on the keys of a map."""
BY_TYPE = "checksByType"
"""The constraints on those values of a union that have a certain JSON type."""

_MULTIPLE = re.compile(cel_checks.MULTIPLE_MESSAGE + r"(\d+\.\d+|[\d.]+e[-+]\d+)")
_KEYS = re.compile(
    r"self\.all\(key, (key in (?P<enum>\[.*\]))?(key\.matches\((?P<pattern>\".*\")\))?"
    r"( && )?(size\(key\) >= (?P<minLength>\d+))?( && )?(size\(key\) <= (?P<maxLength>\d+))?\)"
)


def as_declared(schema: Mapping[str, Any]) -> Schema:
    """One level of `schema`, in plain terms. The `type` of a mixed union becomes a list."""
    plain = dict(schema)
    checks = list(plain.pop("allOf", ()))
    _read_spelling(plain, checks)
    for keyword in {"minimum", "maximum"} & plain.keys():
        _discard(checks, scalars.whole_number_check(keyword, plain[keyword]))
    for name in plain.get("required", ()):
        _discard(checks, unions.not_null_check(name))
    if unknown := [check for check in checks if not _read_check(plain, check)]:
        plain["allOf"] = unknown
    plain[RULES] = [rule for rule in plain.get(RULES, ()) if not _read_rule(plain, rule)]
    if "enum" in plain and all(len(str(v)) <= plain.get("maxLength", -1) for v in plain["enum"]):
        del plain["maxLength"]
    return plain


def json_types(plain: Mapping[str, Any]) -> set[str]:
    """The types that a schema from `as_declared` passes, other than null."""
    if plain.get(INT_OR_STRING):
        return {"integer", "string"}
    named = plain.get("type", unions.TYPE_NAMES)
    types = {named} if isinstance(named, str) else set(named)
    return types | {"integer"} if "number" in types else types


def _discard(checks: list[Schema], check: Schema | None) -> bool:
    if check is None or check not in checks:
        return False
    checks.remove(check)
    return True


def _read_spelling(plain: Schema, checks: list[Schema]) -> None:
    _discard(checks, scalars.BEFORE_YEAR_10000)
    _discard(checks, scalars.NOT_A_LIST)
    if scalars.is_bytes(plain):
        for keyword, without_check in (("minLength", 2), ("maxLength", 0)):
            if keyword in plain:
                full = plain[keyword] // 4 * 3
                counts = (full, full - 1, full - 2)
                found = (n for n in counts if _discard(checks, scalars.padding_check(keyword, n)))
                plain[keyword] = next(found, full - without_check)
    for name, pattern in scalars.SPELLINGS.items():
        if plain.get("pattern") == pattern:
            del plain["pattern"]
            plain["format"] = name


def _read_check(plain: Schema, check: Schema) -> bool:
    match check:
        case {"enum": values, **rest} if not rest and "enum" not in plain:
            plain["enum"] = values
        case {"anyOf": [{"enum": [str(hint)], "maxLength": 0}, _]}:
            names = hint.split(" or ")
            plain["type"] = [key for key, name in unions.TYPE_NAMES.items() if name in names]
        case {"anyOf": [checks, others]} if others in unions.ANYTHING_BUT.values():
            name = next(key for key, each in unions.ANYTHING_BUT.items() if each == others)
            plain[BY_TYPE] = plain.get(BY_TYPE, {}) | {name: as_declared(checks)}
        case {"maxProperties": count} if count == len(plain.get("properties", ())) > 0:
            fields = plain.pop("properties")
            plain[KEYS] = {"enum": list(fields)}
            plain["additionalProperties"] = next(iter(fields.values()))
        case _:
            return False
    return True


def _read_rule(plain: Schema, rule: Mapping[str, str]) -> bool:
    message = rule.get("message", "")
    if (step := _MULTIPLE.fullmatch(message)) and rule["rule"].startswith(("[self /", "int(self")):
        plain["multipleOf"] = float(step[1])
    elif message.startswith(cel_checks.KEYS_MESSAGE) and (keys := _key_constraints(rule["rule"])):
        plain[KEYS] = keys
        implied = len(keys["enum"]) if "enum" in keys else cel_checks.MOST_CHECKED_KEYS
        if plain.get("maxProperties") == implied:
            del plain["maxProperties"]
    else:
        return False
    return True


def _key_constraints(rule: str) -> Schema:
    found = _KEYS.fullmatch(rule)
    texts = found.groupdict() if found else {}
    try:
        return {keyword: json.loads(text) for keyword, text in texts.items() if text}
    except ValueError:  # the user wrote a rule that looks much like ours
        return {}
