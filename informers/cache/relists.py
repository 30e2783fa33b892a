"""Requests for a cache to catch up with the server, and when each may be served."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator

from informers.tasks import jittered, now

_CLOSEST = 1.0
_FARTHEST = 10.0
_GROWTH = 1.5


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
