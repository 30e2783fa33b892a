"""A fault: which requests it hits, how often, and what it does to them."""

from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass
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
        if isinstance(self._effect, Expire) and not (
            request.verb == "watch" or request.query.get("continue")
        ):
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
    """Refuse what could never match: a fault that silently misses makes a test pass."""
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
