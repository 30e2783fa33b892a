"""Whether a watch is working, and what has gone wrong with it."""

import asyncio
from collections import Counter

from informers.client.errors import Silent
from workqueue.exposition import Histogram

_LIST_SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_FAILING_TOLERATED = 10.0
_SILENCE_TOLERATED = 60.0
_PROOF_OF_LIFE = 1.0
_PROOF_AFTER_A_FALSE_START = 5.0
"""The server can accept a watch, and take three seconds to send the error."""


class WatchHealth:
    def __init__(self, poll_interval: float = 0.0) -> None:
        self.lists: Counter[str] = Counter()
        self.restarts: Counter[str] = Counter()
        self.list_seconds = Histogram(_LIST_SECONDS)
        self.last_error: Exception | None = None
        self.attempted = False
        """Whether a watch has been opened, or has failed to open, at least once."""
        self._clock = asyncio.get_running_loop().time  # a scrape may come from another thread
        self._silence_tolerated = _SILENCE_TOLERATED + 1.1 * poll_interval
        self._contact = self._clock()
        self._failing_since: float | None = None
        self._open_since: float | None = None
        self._proof, self._was_open = _PROOF_OF_LIFE, False

    def heard(self) -> None:
        """The server has shown that the cache is current."""
        self._contact = self._clock()

    def working(self) -> None:
        self._contact, self._failing_since = self._clock(), None

    def opened(self) -> None:
        self.attempted, self._open_since = True, self._clock()

    def closed(self) -> None:
        self._credit_open_watch()
        self._open_since, self._was_open = None, True

    def failed(self, error: Exception) -> None:
        self.attempted, self.last_error = True, error
        self._proof = _PROOF_AFTER_A_FALSE_START if self._was_open else _PROOF_OF_LIFE
        self._was_open = False
        if self._failing_since is None:
            self._failing_since = self._clock()

    @property
    def failure(self) -> Exception | None:
        """The error that the watch has not yet recovered from."""
        self._credit_open_watch()
        return None if self._failing_since is None else self.last_error

    @property
    def contact_age(self) -> float:
        self._credit_open_watch()
        return self._clock() - self._contact

    def staleness(self) -> str | None:
        """Why the cache may be behind the server, if there is reason to think so."""
        failure, age = self.failure, self.contact_age
        failing_for = 0.0 if self._failing_since is None else self._clock() - self._failing_since
        if failing_for > _FAILING_TOLERATED or age > self._silence_tolerated:
            why = f": {failure}" if failure else ""
            return f"last heard from the server {age:.0f} s ago{why}"
        return None

    def _credit_open_watch(self) -> None:
        """A quiet watch that stays open is working, unless the last one died just that way."""
        if self._open_since is None or self._failing_since is None:
            return
        lasted = self._clock() - self._open_since > self._proof
        if lasted and not isinstance(self.last_error, Silent):
            self._contact, self._failing_since = max(self._contact, self._open_since), None
