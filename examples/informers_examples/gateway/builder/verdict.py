"""Conditions before they have a time and a generation."""

from typing import NamedTuple


class Verdict(NamedTuple):
    type: str
    holds: bool
    reason: str
    message: str = ""


def fine(type: str) -> Verdict:
    return Verdict(type, True, type)


class Refusal(Exception):
    """Part of an object cannot be served. Always caught, and turned into a verdict."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason

    def as_verdict(self, type: str) -> Verdict:
        return Verdict(type, False, self.reason, str(self))


def unsupported(what: str, value: object) -> Refusal:
    return Refusal("UnsupportedValue", f"{what} {str(value)[:80]!r} is not supported")
