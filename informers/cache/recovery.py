"""What to do when a list or a watch ends: how long to wait, and whether to list again."""

import math
import random
from typing import NamedTuple

from informers.client import errors
from informers.errors import InformersError
from informers.tasks import Backoff

SHORTEST_GOOD_WATCH = 1.0
_SECONDS_PER_FORGIVEN_FAILURE = 3.0
_EARLY_CLOSES_PER_RELIST = 3


class ClosedEarly(InformersError):
    """A watch ended at once, with nothing new to show."""


class Plan(NamedTuple):
    cause: str
    delay: float
    relist: bool


class Recovery:
    """One backoff per kind of trouble, so that an outage does not slow the relist after it."""

    def __init__(self) -> None:
        self._waiting = Backoff(cap=4)  # for a server or a CRD; the attempts cost next to nothing
        self._resuming = Backoff()
        self._relisting = Backoff()
        self._early_closes = 0

    def after_watching(self, seconds: float, progressed: bool) -> None:
        """Forgive earlier failures, as far as this watch has earned it."""
        forgiven = seconds / _SECONDS_PER_FORGIVEN_FAILURE
        self._waiting.relax(math.inf if progressed else forgiven)
        self._resuming.relax(math.inf if progressed else forgiven)
        self._relisting.relax(forgiven)
        if progressed or seconds >= SHORTEST_GOOD_WATCH:
            self._early_closes = 0

    def after_polling(self) -> None:
        self.after_watching(math.inf, True)

    def plan(self, error: Exception) -> Plan:
        cause, backoff, relist = self._classify(error)
        asked = getattr(error, "retry_after", None) or 0
        return Plan(cause, max(backoff.next(), asked * random.uniform(1, 1.25)), relist)

    def _classify(self, error: Exception) -> tuple[str, Backoff, bool]:
        match error:
            case ClosedEarly():  # some proxies answer an expired version this way
                self._early_closes += 1
                relist = self._early_closes % _EARLY_CLOSES_PER_RELIST == 0
                return "closed_early", self._resuming, relist
            case errors.Expired():
                return "expired", self._relisting, True
            case errors.Refused():
                return "refused", self._waiting, False
            case errors.Silent():
                return "silent", self._resuming, False
            case errors.Unreachable():
                return "disconnected", self._resuming, False
            case errors.NotFound():
                return "not_found", self._waiting, True
            case errors.ApiError(status=429):
                return "throttled", self._resuming, False
            case errors.Unauthorized() | errors.Forbidden():
                return "denied", self._resuming, False
            case errors.ApiError(status=502 | 503):  # the watch itself was never looked at
                return "unavailable", self._resuming, False
            case errors.ProtocolError():
                return "garbled", self._relisting, True
        return "error", self._relisting, True
