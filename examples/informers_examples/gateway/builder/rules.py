"""Translates a rule's matches and filters, refusing whatever nginx could not honour."""

import re
from collections.abc import Iterable

from ..api import Header, PathModifier, RequestRedirect, RouteMatch, RouteRule, ValueMatch
from ..protocol import Filters, Match, Pairs, Redirect
from .hostnames import is_hostname
from .verdict import Refusal, unsupported

_TOKEN = re.compile(r"[-A-Za-z0-9!#$%&'*+.^_`|~]{1,256}")
_HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f]{1,4096}")
_PATH = re.compile(r"/(?:[-A-Za-z0-9/._~!$&'()*+,;=:@]|%[0-9a-fA-F]{2}){0,1023}")
_NEVER_IN_A_REQUEST = re.compile(r"//|/\.\.?(?:/|$)|%2[fF]|%00")  # nginx normalises these away
_FRAMING_HEADERS = {"connection", "content-length", "transfer-encoding", "upgrade", "expect", "te"}
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)


def translate_matches(rule: RouteRule, rule_id: str) -> list[Match]:
    """Raises `Refusal`."""
    return [_match(match, rule_id) for match in rule.matches or [RouteMatch()]]


def precedence(match: Match) -> tuple[bool, int, int]:
    """Orders matches of one path. Lua itself tries exact paths first, then the longest prefix."""
    return match.method is None, -len(match.headers), -len(match.query)


def translate_filters(rule: RouteRule) -> Filters | None:
    """Raises `Refusal`, also for features that must not be skipped in silence."""
    if rule.timeouts or rule.retry is not None or rule.session_persistence is not None:
        raise Refusal("UnsupportedValue", "timeouts, retry and sessionPersistence are unsupported")
    for backend in rule.backend_refs:
        if backend.filters:
            raise Refusal("UnsupportedValue", "filters on a backendRef are not supported")
        if not 0 <= backend.weight <= 1_000_000:
            raise unsupported("the weight", backend.weight)
    if not rule.filters:
        return None
    replaced: Pairs = ()
    added: Pairs = ()
    removed: tuple[str, ...] = ()
    redirect = None
    for each in rule.filters:
        if each.type == "RequestHeaderModifier" and (changes := each.request_header_modifier):
            replaced += _headers(changes.set)
            added += _headers(changes.add)
            removed += tuple(map(_modifiable, changes.remove))
        elif each.type == "RequestRedirect" and each.request_redirect:
            redirect = _redirect(each.request_redirect)
        else:
            raise unsupported("the filter", each.type)
    return Filters(replaced, added, removed, redirect)


def _match(match: RouteMatch, rule_id: str) -> Match:
    path = match.path
    if path.type not in ("Exact", "PathPrefix"):
        raise unsupported("the path match type", path.type)
    if not _PATH.fullmatch(path.value) or _NEVER_IN_A_REQUEST.search(path.value):
        raise unsupported("the path", path.value)
    return Match(
        rule_id,
        path.value,
        exact=path.type == "Exact",
        method=None if match.method is None else _token("the method", match.method),
        headers=_wanted(match.headers, ignore_case=True),
        query=_wanted(match.query_params, ignore_case=False),
    )


def _wanted(matches: Iterable[ValueMatch], *, ignore_case: bool) -> Pairs:
    values: dict[str, str] = {}
    for match in matches:
        if match.type != "Exact":
            raise unsupported("the match type", match.type)
        name = _token("the name", match.name)
        values.setdefault(name.lower() if ignore_case else name, match.value)
    return tuple(values.items())


def _token(what: str, text: str) -> str:
    if not _TOKEN.fullmatch(text):
        raise unsupported(what, text)
    return text


def _modifiable(name: str) -> str:
    if name.lower() in _FRAMING_HEADERS:
        raise unsupported("changing the header", name)
    return _token("the header name", name)


def _headers(headers: Iterable[Header]) -> Pairs:
    first: dict[str, tuple[str, str]] = {}
    for header in headers:
        name = _modifiable(header.name)
        if not _HEADER_VALUE.fullmatch(header.value):  # not quoted: it may be a credential
            raise Refusal(
                "UnsupportedValue",
                f"the value of {name} must be 1 to 4096 characters, without control characters",
            )
        first.setdefault(name.lower(), (name, header.value))
    return tuple(first.values())


def _redirect(redirect: RequestRedirect) -> Redirect:
    if redirect.status_code not in _REDIRECT_STATUSES:
        raise unsupported("the redirect status", redirect.status_code)
    if redirect.scheme not in (None, "http", "https"):
        raise unsupported("the scheme", redirect.scheme)
    hostname = redirect.hostname
    if hostname is not None and (not is_hostname(hostname) or "*" in hostname):
        raise unsupported("the redirect hostname", hostname)
    if redirect.port is not None and not 0 < redirect.port < 65536:
        raise unsupported("the port", redirect.port)
    full_path, prefix = _new_path(redirect.path) if redirect.path else (None, None)
    return Redirect(
        redirect.status_code, redirect.scheme, hostname, redirect.port, full_path, prefix
    )


def _new_path(change: PathModifier) -> tuple[str | None, str | None]:
    if change.type not in ("ReplaceFullPath", "ReplacePrefixMatch"):
        raise unsupported("the path modifier", change.type)
    whole = change.type == "ReplaceFullPath"
    path = (change.replace_full_path if whole else change.replace_prefix_match) or "/"
    if not _PATH.fullmatch(path):
        raise unsupported("the redirect path", path)
    return (path, None) if whole else (None, path)
