"""Schemas for single values that pass exactly what a class can read.

OpenAPI's keywords alone are not enough, because the server reads several of them differently from
the decoder. `declared.py` undoes each addition made here, so the two change together.
"""

import datetime
import math
import uuid
from typing import Any

from informers.schema.keywords import Schema, add_check

_YEAR = r"(000[1-9]|00[1-9]\d|0[1-9]\d\d|[1-9]\d{3})"
_LEAP_YEAR = r"(\d\d(0[48]|[2468][048]|[13579][26])|(0[48]|[2468][048]|[13579][26])00)"
_DAY = r"((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = f"({_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)"
_CLOCK = r"([01]\d|2[0-3]):[0-5]\d"
_LOCAL_TIME = rf"{_DATE}[Tt]{_CLOCK}:[0-5]\d(\.\d+)?"

# The server's formats pass more spellings than Python reads, such as the year 0000.
SPELLINGS = {
    "byte": "^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$",
    "date": f"^{_DATE}$",
    "date-time": f"^{_LOCAL_TIME}([Zz]|[+-]{_CLOCK})$",
    "uuid": "^([0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|[0-9a-fA-F]{32})$",
}
WITHOUT_ZONE = f"^{_LOCAL_TIME}$"
# Python rounds to microseconds, which would carry these moments into the year 10000.
BEFORE_YEAR_10000 = {"not": {"pattern": r"^9999-12-31[Tt]23:59:59\.9{6}[5-9]", "minLength": 1}}
# The server does not check the type of a list that stands where a string with a format belongs.
NOT_A_LIST = {"minItems": 1, "maxItems": 0}

_SCALARS: dict[Any, Schema] = {
    str: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer", "format": "int64"},
    float: {"type": "number"},
    # The format "byte" refuses an empty string, so it is added only where a rule needs it.
    bytes: {"type": "string", "pattern": SPELLINGS["byte"]},
}
_FORMATS = {datetime.date: "date", datetime.datetime: "date-time", uuid.UUID: "uuid"}


def scalar_schema(cls: Any) -> Schema | None:
    """The schema of `cls`, or None if it is not a type of single values."""
    if cls not in _FORMATS:
        return dict(_SCALARS[cls]) if cls in _SCALARS else None
    schema: Schema = {"type": "string", "pattern": SPELLINGS[_FORMATS[cls]]}
    set_format(schema, _FORMATS[cls])
    if cls is datetime.datetime:
        add_check(schema, BEFORE_YEAR_10000)
    return schema


def set_format(schema: Schema, name: str) -> None:
    schema["format"] = name
    if schema.get("type") == "string" and NOT_A_LIST not in schema.get("allOf", ()):
        add_check(schema, NOT_A_LIST)


def is_bytes(schema: Schema) -> bool:
    return schema.get("pattern") == SPELLINGS["byte"]


def drop_time_zone(schema: Schema) -> None:
    """Take only times without a zone, which the format "date-time" would refuse."""
    schema.pop("format", None)
    schema["pattern"] = WITHOUT_ZONE


def limit_bytes(schema: Schema, keyword: str, count: int) -> None:
    """Set `minLength` or `maxLength` to `count` bytes, though the server counts characters."""
    schema[keyword] = 4 * math.ceil(count / 3)
    if check := padding_check(keyword, count):
        add_check(schema, check)


def padding_check(keyword: str, count: int) -> Schema | None:
    """Base64 text of one length holds three different numbers of bytes. Its padding says which."""
    length, padding = 4 * math.ceil(count / 3), -count % 3
    if keyword == "maxLength" and padding:
        return {"anyOf": [{"maxLength": length - 4}, {"pattern": "=" * padding + "$"}]}
    if keyword == "minLength" and count and padding < 2:
        return {"anyOf": [{"minLength": length + 4}, {"pattern": "[^=]" + "=?" * padding + "$"}]}
    return None


def set_bound(schema: Schema, keyword: str, bound: float, *, exclusive: bool) -> None:
    """Set `minimum` or `maximum`.

    To compare a whole number, the server first cuts the fraction off the bound. It would then
    pass 0 as at least 0.5, and refuse 0 as not below 0.5.
    """
    inwards = math.inf if keyword == "minimum" else -math.inf
    if exclusive and bound % 1 and (bound > 0) != (inwards > 0):
        bound, exclusive = math.nextafter(bound, inwards), False
    schema[keyword] = bound
    if exclusive:
        schema[f"exclusive{keyword.title()}"] = True
    elif check := whole_number_check(keyword, bound):
        add_check(schema, check)


def whole_number_check(keyword: str, bound: float) -> Schema | None:
    """Refuses the whole number that cutting the fraction off an inclusive bound would let in."""
    if bound % 1 and (bound > 0) == (keyword == "minimum"):
        return {keyword: math.trunc(bound), f"exclusive{keyword.title()}": True}
    return None
