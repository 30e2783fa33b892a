"""Durations as Go writes them, such as 90s and 1h30m."""

import math
import re
from datetime import timedelta
from typing import Any, Self, TypeVar

from informers.objects.quantities import number_text, scaled

T = TypeVar("T")
# Each unit has room for Go's longest duration, and the sum can never overflow a timedelta.
_DIGITS = {"h": 7, "m": 9, "s": 10, "ms": 13, "(us|µs|μs)": 16, "ns": 19}
_PART = "|".join(rf"([0-9]{{1,{n}}}(\.[0-9]*)?|\.[0-9]+){unit}" for unit, n in _DIGITS.items())
PATTERN = f"^[-+]?(0|({_PART})+)$"
LONGEST = 64
_NANOS = {"h": 3600 * 10**9, "m": 60 * 10**9, "s": 10**9, "ms": 10**6, "ns": 1}
_MICROSECOND = timedelta(microseconds=1)


class Duration(timedelta):
    """A `timedelta` that is read and written as in Go: `Duration("1h30m")`, or seconds as a number.

    The units are h, m, s, ms, us and ns. It is exact to a microsecond, and rounds away from zero
    past that. `str` gives Go's spelling, and sums and multiples are Durations too. As the type of
    a field, it is sent as it was written. Raises `ValueError` for anything that is not a duration.
    """

    __slots__ = ("_written",)
    _written: str | None

    def __new__(cls, value: str | float | timedelta = 0) -> Self:
        if isinstance(value, timedelta):
            micros = value // _MICROSECOND
        elif isinstance(value, str):
            micros = _parse(value)
        elif text := number_text(value):
            micros = scaled(text, 10**6)
        else:
            raise ValueError(f"a duration is text, a timedelta or seconds, not {value!r:.40}")
        self = super().__new__(cls, microseconds=micros)
        self._written = value if isinstance(value, str) else None
        return self

    def to_json(self) -> str:
        """As it was written, so that a changed copy differs only where it was changed."""
        return self._written or str(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._written or timedelta.__pos__(self),)

    def __str__(self) -> str:
        micros = self // _MICROSECOND
        sign, micros = "-" * (micros < 0), abs(micros)
        if micros < 1000:
            return f"{sign}{micros}µs" if micros else "0s"
        if micros < 10**6:
            return f"{sign}{_decimal(micros, 3)}ms"
        minutes, micros = divmod(micros, 60 * 10**6)
        hours = f"{minutes // 60}h" * (minutes >= 60)
        return f"{sign}{hours}{f'{minutes % 60}m' * bool(minutes)}{_decimal(micros, 6)}s"

    def __repr__(self) -> str:
        return f"Duration({str(self)!r})"

    def __neg__(self) -> "Duration":
        return Duration(super().__neg__())

    def __abs__(self) -> "Duration":
        return Duration(super().__abs__())

    def __add__(self, other: timedelta) -> "Duration":
        return _kept(super().__add__(other))

    def __radd__(self, other: timedelta) -> "Duration":
        return _kept(super().__radd__(other))

    def __sub__(self, other: timedelta) -> "Duration":
        return _kept(super().__sub__(other))

    def __rsub__(self, other: timedelta) -> "Duration":
        return _kept(super().__rsub__(other))

    def __mul__(self, factor: float) -> "Duration":
        return _kept(super().__mul__(factor))

    def __rmul__(self, factor: float) -> "Duration":
        return _kept(super().__rmul__(factor))

    def __truediv__(self, divisor: Any) -> Any:
        return _kept(super().__truediv__(divisor))


def in_seconds(value: T | timedelta) -> T | float:
    """A `timedelta` as seconds. Anything else is left for the caller to check."""
    return value.total_seconds() if isinstance(value, timedelta) else value


def whole_seconds(value: T | timedelta) -> T | int:
    """As `in_seconds`, but rounded up, for where Kubernetes takes no fraction."""
    return math.ceil(value.total_seconds()) if isinstance(value, timedelta) else value


def _kept(result: Any) -> Duration:
    """`timedelta` answers with its own class, or with something that is no duration at all."""
    return Duration(result) if isinstance(result, timedelta) else result


def _decimal(number: int, places: int) -> str:
    whole, fraction = divmod(number, 10**places)
    return f"{whole}.{fraction:0{places}}".rstrip("0").rstrip(".")


def _parse(text: str) -> int:
    if len(text) > LONGEST or not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text[:LONGEST]!r} is not a duration such as 90s, 1.5h or 1h30m")
    parts = re.findall(r"([0-9.]+)([^0-9.]+)", text)
    nanos = sum(scaled(number, _NANOS.get(unit, 1000)) for number, unit in parts)
    return scaled(str(-nanos if text.startswith("-") else nanos), 1, 1000)
