"""Translates a rule's filters and timeouts, refusing whatever nginx could not honour."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from ..api import (
    CORSFilter,
    Header,
    HeaderModifier,
    PathModifier,
    RequestMirror,
    RequestRedirect,
    RouteFilter,
    RouteRule,
    ServiceReference,
    URLRewrite,
)
from ..protocol import Cors, Filters, HeaderChanges, Mirror, Pairs, Redirect, Rewrite
from .hostnames import is_hostname
from .matches import PATH, token
from .verdict import Refusal, unsupported

_HEADER_VALUE = re.compile(r"[^\x00-\x08\x0a-\x1f\x7f]{1,4096}")
_FRAMING_HEADERS = {"connection", "content-length", "transfer-encoding", "upgrade", "expect", "te"}
_REDIRECT_STATUSES = (301, 302, 303, 307, 308)
_ORIGIN = re.compile(r"(https?)://([^:]+)(?::([0-9]{1,5}))?")
_DURATION_PART = "([0-9]{1,5})(h|ms|m|s)"
_MILLISECONDS = {"h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}
_NOTHING = Filters()


def translate_filters(
    rule: RouteRule, resolve: Callable[[ServiceReference], str | None]
) -> Filters | None:
    """`resolve` names a mirror's backend, if it is valid. Raises `Refusal`."""
    if rule.retry is not None or rule.session_persistence is not None:
        raise Refusal("UnsupportedValue", "retry and sessionPersistence are not supported")
    result = _NOTHING if rule.timeouts is None else Filters(timeout=_timeout(rule.timeouts))
    for each in rule.filters:
        if each.type == "RequestRedirect" and each.request_redirect:
            result = replace(result, redirect=_redirect(each.request_redirect))
        elif each.type == "URLRewrite" and each.url_rewrite:
            result = replace(result, rewrite=_rewrite(each.url_rewrite))
        elif each.type == "CORS" and each.cors:
            result = replace(result, cors=_cors(each.cors))
        elif each.type == "RequestMirror" and (mirror := each.request_mirror):
            fraction, backend = _fraction(mirror), resolve(mirror.backend_ref)
            if backend and fraction:
                result = replace(result, mirrors=(*result.mirrors, Mirror(backend, fraction)))
        else:
            result = _with_header_filter(result, each, "the filter")
    if result.redirect and result.rewrite:
        raise Refusal("UnsupportedValue", "a rule cannot both redirect and rewrite")
    return None if result == _NOTHING else result


def translate_backend_filters(filters: Sequence[RouteFilter]) -> Filters | None:
    """Raises `Refusal`."""
    result = _NOTHING
    for each in filters:
        result = _with_header_filter(result, each, "on a backendRef, the filter")
    return None if result == _NOTHING else result


def _with_header_filter(filters: Filters, each: RouteFilter, what: str) -> Filters:
    if each.type == "RequestHeaderModifier" and each.request_header_modifier:
        changes = _extended(filters, each.request_header_modifier)
        return replace(filters, set=changes.set, add=changes.add, remove=changes.remove)
    if each.type == "ResponseHeaderModifier" and each.response_header_modifier:
        earlier = filters.response or HeaderChanges()
        return replace(filters, response=_extended(earlier, each.response_header_modifier))
    raise unsupported(what, each.type)


def _extended(earlier: HeaderChanges, more: HeaderModifier) -> HeaderChanges:
    return HeaderChanges(
        earlier.set + _headers(more.set),
        earlier.add + _headers(more.add),
        earlier.remove + tuple(map(_modifiable, more.remove)),
    )


def _modifiable(name: str) -> str:
    if name.lower() in _FRAMING_HEADERS:
        raise unsupported("changing the header", name)
    return token("the header name", name)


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
    hostname = _hostname(redirect.hostname)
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
    if not PATH.fullmatch(path):
        raise unsupported("the new path", path)
    return (path, None) if whole else (None, path)


def _hostname(name: str | None) -> str | None:
    if name is not None and (not is_hostname(name) or "*" in name):
        raise unsupported("the new hostname", name)
    return name


def _rewrite(rewrite: URLRewrite) -> Rewrite:
    full_path, prefix = _new_path(rewrite.path) if rewrite.path else (None, None)
    return Rewrite(_hostname(rewrite.hostname), full_path, prefix)


def _fraction(mirror: RequestMirror) -> float:
    part, whole = 100 if mirror.percent is None else mirror.percent, 100
    if mirror.fraction is not None:
        part, whole = mirror.fraction.numerator, mirror.fraction.denominator
    if not (whole > 0 and 0 <= part <= whole):
        raise unsupported("the mirror's fraction", f"{part}/{whole}")
    return part / whole


def _cors(cors: CORSFilter) -> Cors:
    origins: dict[str, tuple[str, ...]] = {}
    for origin in cors.allow_origins:
        where, pattern = _origin(origin)
        origins[where] = (*origins.get(where, ()), pattern)
    return Cors(
        origins,
        tuple(token("the method", name) for name in cors.allow_methods),
        tuple(token("the header name", name) for name in cors.allow_headers),
        tuple(token("the header name", name) for name in cors.expose_headers),
        cors.allow_credentials,
        cors.max_age,
    )


def _origin(origin: str) -> tuple[str, str]:
    if origin == "*":
        return "*", ""
    parts = _ORIGIN.fullmatch(origin.lower())
    if not parts or not (parts[2] == "*" or is_hostname(parts[2])):
        raise unsupported("the origin", origin)
    scheme, host, port = parts.groups()
    return (
        f"{scheme}:{int(port or (443 if scheme == 'https' else 80))}",
        "" if host == "*" else host,
    )


def _timeout(timeouts: object) -> float | None:
    """A request that has timed out is not tried again, so the shorter limit is the only one."""
    if not isinstance(timeouts, Mapping):
        raise unsupported("the timeouts", timeouts)
    limits = timeouts.get("request"), timeouts.get("backendRequest")
    given = [_seconds(str(each)) for each in limits if each is not None]
    return min(filter(None, given), default=0.0) if given else None


def _seconds(text: str) -> float:
    if not re.fullmatch(f"(?:{_DURATION_PART}){{1,4}}", text):
        raise unsupported("the duration", text)
    return sum(int(n) * _MILLISECONDS[unit] for n, unit in re.findall(_DURATION_PART, text)) / 1000
