"""Hostname patterns: `a.com`, `*.a.com` for any depth below it, and "" for all."""

import re
from collections.abc import Sequence

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_PATTERN = re.compile(rf"(?:\*\.)?{_LABEL}(?:\.{_LABEL})*")


def is_hostname(text: str) -> bool:
    return len(text) <= 253 and _PATTERN.fullmatch(text) is not None


def covers(pattern: str, other: str) -> bool:
    return pattern in ("", other) or (pattern[0] == "*" and other.endswith(pattern[1:]))


def intersection(listener: str, route: Sequence[str]) -> set[str]:
    """The patterns that both a listener and a route serve."""
    return {
        name if covers(listener, name) else listener
        for name in route or [""]
        if covers(listener, name) or covers(name, listener)
    }
