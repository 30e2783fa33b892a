"""When a watch is opened again and when it lists again: after a fault, or on request."""

import asyncio
import contextlib
import math
import re
from collections.abc import AsyncIterator
from typing import NamedTuple

from informers.client import errors
from informers.client.auth import CredentialError
from informers.errors import InformersError
from informers.tasks import Backoff, jittered, now

SHORTEST_GOOD_WATCH = 1.0
_SECONDS_PER_FORGIVEN_FAILURE = 3.0
_FRUITLESS_WATCHES_PER_RELIST = 3
_CLOSEST = 1.0
_FARTHEST = 10.0
_GROWTH = 1.5
_CONVERTER_DOWN = re.compile(
    r"conversion webhook for .* failed: (Post |(an error on )?the server )"
)
"""A list would fail as well. If the webhook only refused one event, a list gets past that."""


class ClosedEarly(InformersError):
    """A watch ended at once, with nothing new to show."""


class NextStep(NamedTuple):
    cause: str
    delay: float
    relist: bool
    asked: float
    """The part of `delay` that the server asked for, and that nothing may cut short."""


class Recovery:
    """One backoff per kind of trouble, so that an outage does not slow the relist after it."""

    def __init__(self) -> None:
        self._waiting = Backoff(cap=4)  # for a server or a CRD; the attempts cost next to nothing
        self._resuming = Backoff()
        self._relisting = Backoff()
        self._fruitless = 0

    def after_watching(self, seconds: float, progressed: bool, mid_line: bool = False) -> None:
        """Forgive earlier failures, as far as this watch has earned it."""
        forgiven = seconds / _SECONDS_PER_FORGIVEN_FAILURE
        self._waiting.relax(math.inf if progressed else forgiven)
        self._resuming.relax(math.inf if progressed else forgiven)
        self._relisting.relax(forgiven)
        fruitless = not progressed and (mid_line or seconds < SHORTEST_GOOD_WATCH)
        self._fruitless = self._fruitless + 1 if fruitless else 0

    def after_listing(self) -> None:
        self._fruitless = 0

    def after_polling(self) -> None:
        self.after_watching(math.inf, True)

    def after(self, error: Exception) -> NextStep:
        cause, backoff, relist = self._classify(error)
        if cause == "silent":  # the deadline has been wait enough
            backoff.relax(math.inf)
        asked = errors.wait_asked_by(error)
        return NextStep(cause, max(backoff.next(), asked), relist, asked)

    def _classify(self, error: Exception) -> tuple[str, Backoff, bool]:
        # Some proxies just hang up on an expired version, or on an event that is too long for them.
        stuck = self._fruitless >= _FRUITLESS_WATCHES_PER_RELIST
        match error:
            case ClosedEarly():
                return "closed_early", self._resuming, stuck
            case errors.Expired():
                return "expired", self._relisting, True
            case errors.Refused():
                return "refused", self._waiting, False
            case errors.Silent():
                return "silent", self._resuming, stuck
            case errors.Unreachable():
                return "disconnected", self._resuming, stuck
            case errors.NotFound():
                return "not_found", self._waiting, True
            case errors.ApiError(status=429):
                return "throttled", self._resuming, False
            case errors.Unauthorized() | errors.Forbidden() | CredentialError():
                return "denied", self._resuming, False
            case errors.ApiError(status=502 | 503):  # the watch itself was never looked at
                return "unavailable", self._resuming, False
            case errors.ApiError(status=500) if _CONVERTER_DOWN.search(str(error)):
                return "conversion", self._resuming, False
            case errors.ProtocolError():
                return "garbled", self._relisting, True
        return "error", self._relisting, True


class RelistRequests:
    """Many requests share one list, and a steady run of them is served ever less often."""

    def __init__(self) -> None:
        self.made = self.served = 0
        self.cause: str | None = None
        """Of the first request that no list has yet been started for."""
        self._hurried = False
        self._spacing = _CLOSEST
        self._not_before = -math.inf
        self._interruption: asyncio.Timeout | None = None
        self._only_in_a_hurry = False

    def add(self, cause: str, at_once: bool) -> int:
        self.made += 1
        self.cause = self.cause or cause
        self._hurried |= at_once
        if self._interruption is not None and not self._interruption.expired():
            self._interruption.reschedule(self._due_at(self._only_in_a_hurry))
        return self.made

    @property
    def due(self) -> bool:
        moment = self._due_at(only_in_a_hurry=False)
        return moment is not None and moment <= now()

    def start_list(self) -> int:
        """Returns what `served` becomes if this list succeeds."""
        if self.cause is not None and not self._hurried:
            calm = now() > self._not_before + _FARTHEST
            self._spacing = _CLOSEST if calm else min(self._spacing * _GROWTH, _FARTHEST)
        self.cause, self._hurried = None, False
        return self.made

    def finish_list(self, ticket: int) -> None:
        if ticket > self.served:
            self._not_before = now() + jittered(self._spacing)
        self.served = ticket

    @contextlib.asynccontextmanager
    async def until_due(self, *, only_in_a_hurry: bool = False) -> AsyncIterator[None]:
        """Ends the block, without an error, when a list is due."""
        interruption = asyncio.timeout_at(self._due_at(only_in_a_hurry))
        self._only_in_a_hurry = only_in_a_hurry
        try:
            async with interruption as self._interruption:
                yield
        except TimeoutError:
            if not interruption.expired():
                raise
            self._not_before = min(self._not_before, now())  # a timer may ring a little early
        finally:
            self._interruption = None

    def _due_at(self, only_in_a_hurry: bool) -> float | None:
        if self._hurried:
            return now()
        return None if only_in_a_hurry or self.cause is None else max(now(), self._not_before)
