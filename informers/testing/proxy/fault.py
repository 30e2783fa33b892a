"""A fault: which requests it hits, how often, and what it does to them."""

import json
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self, TypedDict

from informers.errors import UsageError
from informers.testing.proxy.record import READ_VERBS, WRITE_VERBS, RecordedRequest


class Where(TypedDict, total=False):
    """Narrows a fault. Each takes one value or several."""

    verb: str | Collection[str]
    resource: str | Collection[str]
    namespace: str | Collection[str]
    name: str | Collection[str]


@dataclass(frozen=True)
class Drop:
    clean: bool


@dataclass(frozen=True)
class Hold:
    seconds: float | None  # None holds everything until the fault is lifted


@dataclass(frozen=True)
class Answer:
    status: int
    body: bytes
    headers: dict[str, str]


@dataclass(frozen=True)
class Expire:
    as_event: bool


@dataclass(frozen=True)
class LoseResponse:
    pass


@dataclass(frozen=True)
class Hook:
    run: Callable[[], Awaitable[None]]
    before: bool


Effect = Drop | Hold | Answer | Expire | LoseResponse | Hook

_JSON = {"Content-Type": "application/json"}
_REASONS = {409: "Conflict", 422: "Invalid", 500: "InternalError", 504: "Timeout"}
EMPTY_WATCH = Answer(200, b"", _JSON)


class Fault:
    """A fault in force. It ends with `lift()`, or with the `with` block that it opens."""

    hits: int
    """How many requests it has affected, the open ones that it met included."""

    def __init__(
        self,
        effect: Effect,
        where: Where,
        times: int | None,
        on_lift: Callable[["Fault"], None],
        skip: int = 0,
    ) -> None:
        if times is not None and times < 0:
            raise UsageError(f"times is {times}: give 0 or more, or None for no limit")
        self.hits = 0
        self._effect = effect
        self._where = _checked(where)
        self._remaining = times
        self._skip = skip
        self._on_lift = on_lift

    def lift(self) -> None:
        """End the fault and release whatever it holds back. Lifting twice does no harm."""
        self._on_lift(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.lift()

    def _matches(self, request: RecordedRequest) -> bool:
        if isinstance(self._effect, Hook | LoseResponse) and not request.is_write:
            return False
        is_resuming = request.verb == "watch" or request.query.get("continue")
        if isinstance(self._effect, Expire) and not is_resuming:
            return False
        values = {
            "verb": {request.verb, "write"} if request.is_write else {request.verb},
            "resource": {request.resource, f"{request.resource}/{request.subresource}"},
            "namespace": {request.namespace},
            "name": {request.name},
        }
        return all(wanted & values[part] for part, wanted in self._where.items())

    def _take(self, request: RecordedRequest) -> bool:
        """Whether the fault hits this new request, which then counts against its limit."""
        if self._remaining == 0 or not self._matches(request):
            return False
        if self._skip:
            self._skip -= 1
            return False
        if self._remaining is not None:
            self._remaining -= 1
        self.hits += 1
        return True


def _checked(where: Where) -> dict[str, set[str]]:
    """Refuse filters that could never match, as the test would then pass without its fault."""
    wanted: dict[str, set[str]] = {}
    for part, value in where.items():
        if part not in Where.__annotations__:
            raise UsageError(
                f"a fault is narrowed by verb, resource, namespace or name: not {part}"
            )
        values = [value] if isinstance(value, str) else value
        if not isinstance(values, Collection) or not all(isinstance(v, str) for v in values):
            raise UsageError(f"{part} takes a string or several, not {value!r}")
        wanted[part] = set(values)
    verbs = READ_VERBS | WRITE_VERBS | {"write"}
    for verb in wanted.get("verb", set()) - verbs:
        raise UsageError(f"{verb!r} is not a verb: use one of {', '.join(sorted(verbs))}")
    for resource in wanted.get("resource", ()):
        if resource != resource.lower() or "." in resource:
            raise UsageError(f"{resource!r} is not a plural as in a URL, like 'pods'")
    return wanted


def failure_answer(code: int) -> Answer:
    if not 400 <= code <= 599:
        raise UsageError(f"{code} is not a failure: give a status from 400 to 599")
    phrase = next((status.phrase for status in HTTPStatus if status == code), "")
    status = _status(code, _REASONS.get(code, phrase.replace(" ", "")), "failed by the fault proxy")
    return Answer(code, json.dumps(status).encode(), _JSON)


def throttled_answer(retry_after: int) -> Answer:
    headers = {"Content-Type": "text/plain; charset=utf-8", "Retry-After": str(retry_after)}
    return Answer(429, b"Too many requests, please try again later.\n", headers)


def expired_answer(as_event: bool) -> Answer:
    status = _status(410, "Expired", "too old resource version")
    if as_event:
        return Answer(200, json.dumps({"type": "ERROR", "object": status}).encode() + b"\n", _JSON)
    return Answer(410, json.dumps(status).encode(), _JSON)


def _status(code: int, reason: str, message: str) -> dict[str, object]:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code,
    }
