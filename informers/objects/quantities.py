"""Kubernetes quantities, such as 500m and 1.5Gi."""

import math
import re
from functools import total_ordering
from typing import Self, overload

PATTERN = r"^([-+]?([0-9]+\.?[0-9]*|\.[0-9]+))([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,3})?$"
LONGEST = 64
_NANO = 10**9
_BINARY = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_DECIMAL = ("n", "u", "m", "", "k", "M", "G", "T", "P", "E")


def scaled(number: str, numerator: int, denominator: int = 1) -> int:
    """A decimal number times a fraction, rounded away from zero. No float spoils it."""
    mantissa, _, exponent = number.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    power = int(exponent or 0) - len(fraction)
    numerator *= int(whole + fraction) * 10 ** max(power, 0)
    return _divided(numerator, denominator * 10 ** max(-power, 0))


def _divided(numerator: int, denominator: int) -> int:
    size = -(-abs(numerator) // abs(denominator))
    return size if (numerator < 0) == (denominator < 0) else -size


def number_text(number: object) -> str | None:
    """The shortest decimal that reads back as `number`, or None if it is no finite number."""
    if isinstance(number, float):
        return repr(float(number)) if math.isfinite(number) else None
    return str(int(number)) if isinstance(number, int) and not isinstance(number, bool) else None


@total_ordering
class Quantity:
    """An amount as Kubernetes writes it: `Quantity("500m")`, `Quantity("1.5Gi")`, `Quantity(2)`.

    It is exact to nine decimal places, and rounds away from zero past that. Quantities and whole
    numbers can be compared, added and subtracted, and any number scales one. `str` gives the API
    server's spelling, and `int` rounds away from zero. As the type of a field, it is sent as it
    was written. Raises `ValueError` for anything that is not a quantity.
    """

    __slots__ = ("_nanos", "_style", "_written")

    def __init__(self, value: "str | int | float | Quantity" = 0) -> None:
        self._written: str | float | None = None
        if isinstance(value, Quantity):
            self._nanos: int = value._nanos
            self._style: str = value._style
        elif isinstance(value, str):
            self._nanos, self._style = _parse(value)
            self._written = value
        elif text := number_text(value):
            self._nanos, self._style = scaled(text, _NANO), "decimal"
        else:
            raise ValueError(f"a quantity is text or a finite number, not {value!r:.40}")

    @classmethod
    def from_json(cls, value: str | float) -> Self:
        """A quantity that `to_json` gives back as `value`, even if that is a number."""
        quantity = cls(value)
        quantity._written = value
        return quantity

    def to_json(self) -> str | float:
        """As it was written, so that a changed copy differs only where it was changed."""
        return str(self) if self._written is None else self._written

    def _with(self, nanos: int) -> "Quantity":
        result = Quantity(self)
        result._nanos = nanos
        return result

    @property
    def milli(self) -> int:
        """In thousandths, rounded away from zero: `Quantity("1.5").milli` is 1500."""
        return _divided(self._nanos, 10**6)

    def __int__(self) -> int:
        return _divided(self._nanos, _NANO)

    def __float__(self) -> float:
        return self._nanos / _NANO

    def __bool__(self) -> bool:
        return self._nanos != 0

    def __str__(self) -> str:
        units, fraction = divmod(self._nanos, _NANO)
        if not self._nanos:
            return "0"
        if self._style == "binary" and not fraction and abs(units) >= 1024:
            step = max(n for n in range(len(_BINARY)) if units % 1024**n == 0)
            return f"{units // 1024**step}{_BINARY[step]}"
        digits = str(self._nanos)
        step = (len(digits) - len(digits.rstrip("0"))) // 3
        mantissa, exponent = digits[: len(digits) - 3 * step], 3 * step - 9
        if exponent and (self._style == "exponent" or step >= len(_DECIMAL)):
            return f"{mantissa}e{exponent}"
        return mantissa + _DECIMAL[step]

    def __repr__(self) -> str:
        return f"Quantity({str(self)!r})"

    def __hash__(self) -> int:
        units, fraction = divmod(self._nanos, _NANO)
        return hash(self._nanos if fraction else units)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Quantity | int):
            return NotImplemented
        return self._nanos == _nanos_of(other)

    def __lt__(self, other: "Quantity | int") -> bool:
        if not isinstance(other, Quantity | int):
            return NotImplemented
        return self._nanos < _nanos_of(other)

    def __neg__(self) -> "Quantity":
        return self._with(-self._nanos)

    def __abs__(self) -> "Quantity":
        return self._with(abs(self._nanos))

    def __add__(self, other: "Quantity | int") -> "Quantity":
        if not isinstance(other, Quantity | int):
            return NotImplemented
        like = other if isinstance(other, Quantity) and not self else self  # zero has no unit
        return like._with(self._nanos + _nanos_of(other))

    def __radd__(self, other: int) -> "Quantity":
        return self.__add__(other)

    def __sub__(self, other: "Quantity | int") -> "Quantity":
        return self.__add__(-other) if isinstance(other, Quantity | int) else NotImplemented

    def __rsub__(self, other: int) -> "Quantity":
        return (-self).__add__(other)

    def __mul__(self, factor: float) -> "Quantity":
        text = number_text(factor)
        return self._with(scaled(text, self._nanos)) if text else NotImplemented

    def __rmul__(self, factor: float) -> "Quantity":
        return self.__mul__(factor)

    @overload
    def __truediv__(self, divisor: "Quantity") -> float: ...
    @overload
    def __truediv__(self, divisor: float) -> "Quantity": ...
    def __truediv__(self, divisor: "Quantity | float") -> "float | Quantity":
        if isinstance(divisor, Quantity):
            return self._nanos / divisor._nanos
        if not (text := number_text(divisor)):
            return NotImplemented
        whole = 10**400  # enough to make any float a whole number
        return self._with(_divided(self._nanos * whole, scaled(text, whole)))

    def __floordiv__(self, divisor: "Quantity") -> int:
        return self._nanos // divisor._nanos if isinstance(divisor, Quantity) else NotImplemented


def _nanos_of(value: Quantity | int) -> int:
    return value._nanos if isinstance(value, Quantity) else value * _NANO


def _parse(text: str) -> tuple[int, str]:
    found = re.fullmatch(PATTERN, text) if len(text) <= LONGEST else None
    if found is None:
        raise ValueError(f"{text[:LONGEST]!r} is not a quantity such as 500m, 2 or 1.5Gi")
    number, suffix = found[1], found[3] or ""
    if suffix.endswith("i"):
        return scaled(number, _NANO * 1024 ** _BINARY.index(suffix)), "binary"
    if suffix in _DECIMAL:
        return scaled(number, 1000 ** _DECIMAL.index(suffix)), "decimal"
    return scaled(number + suffix, _NANO), "exponent"
