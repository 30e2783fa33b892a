"""Argument checks whose errors name the argument."""

from datetime import timedelta
from math import isfinite


def finite(name: str, value: object) -> float:
    if not isinstance(value, int | float):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not isfinite(value):
        raise ValueError(f"{name} must be finite, not {value!r}")
    return float(value)


def signed_seconds(name: str, value: object) -> float:
    return value.total_seconds() if isinstance(value, timedelta) else finite(name, value)


def seconds(name: str, value: object) -> float:
    number = signed_seconds(name, value)
    if number < 0:
        raise ValueError(f"{name} must be 0 seconds or more, not {value!r}")
    return number


def count(name: str, value: object, *, least: int) -> int:
    if not isinstance(value, int):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value!r}")
    return value
