"""Translates a rule's matches, refusing whatever nginx could not honour."""

import re
from collections.abc import Iterable

from ..api import RouteMatch, RouteRule, ValueMatch
from ..protocol import Match, Pairs
from .verdict import unsupported

_TOKEN = re.compile(r"[-A-Za-z0-9!#$%&'*+.^_`|~]{1,256}")
PATH = re.compile(r"/(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2}){0,1023}")
_NEVER_IN_A_REQUEST = re.compile(r"//|/\.\.?(?:/|$)|%2[fF]|%00")  # nginx normalises these away


def translate_matches(rule: RouteRule, rule_id: str) -> list[Match]:
    """Raises `Refusal`."""
    return [_match(match, rule_id) for match in rule.matches or [RouteMatch()]]


def precedence(match: Match) -> tuple[bool, int, int]:
    """Orders matches of one path. Lua itself tries exact paths first, then the longest prefix."""
    return match.method is None, -len(match.headers), -len(match.query)


def _match(match: RouteMatch, rule_id: str) -> Match:
    path = match.path
    if path.type not in ("Exact", "PathPrefix"):
        raise unsupported("the path match type", path.type)
    if not PATH.fullmatch(path.value) or _NEVER_IN_A_REQUEST.search(path.value):
        raise unsupported("the path", path.value)
    return Match(
        rule_id,
        path.value,
        exact=path.type == "Exact",
        method=None if match.method is None else token("the method", match.method),
        headers=_wanted(match.headers, ignore_case=True),
        query=_wanted(match.query_params, ignore_case=False),
    )


def _wanted(matches: Iterable[ValueMatch], *, ignore_case: bool) -> Pairs:
    values: dict[str, str] = {}
    for match in matches:
        if match.type != "Exact":
            raise unsupported("the match type", match.type)
        name = token("the name", match.name)
        values.setdefault(name.lower() if ignore_case else name, match.value)
    return tuple(values.items())


def token(what: str, text: str) -> str:
    """`text`, if HTTP allows it as a method or a header's name. Raises `Refusal`."""
    if not _TOKEN.fullmatch(text):
        raise unsupported(what, text)
    return text
