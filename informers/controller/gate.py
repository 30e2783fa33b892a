"""Read-your-writes: a key waits, holding no worker, until the caches show what it wrote."""

import asyncio
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from informers.cache.reflector import Reflector
from informers.cache.visibility import shows
from informers.cache.watches import Watch
from informers.client.scope import Write
from informers.cluster import Cluster, watches_of
from informers.objects import Key
from informers.tasks import now

log = logging.getLogger("informers.controller")

RELIST_AFTER = 10.0
GIVE_UP_AFTER = 60.0
_IN_FLIGHT = 1.0
"""A write whose connection broke may be stored a moment later, so a list must not be too early."""
_TICK = 0.25


@dataclass
class Expectation:
    watch: Watch
    write: Write
    shown: Callable[[], bool]
    since: float
    relist_after: float
    relisted: int | None = None

    def met(self) -> bool:
        relisted = (
            self.relisted is not None and self.watch.reflector.requests_served >= self.relisted
        )
        return relisted or self.shown() or not self.watch.users

    def relist_if_late(self) -> None:
        if self.relisted is None and now() >= self.since + self.relist_after:
            self.relisted = self.watch.reflector.request_relist("unconfirmed_write")


def _patience(write: Write) -> float:
    if write.outcome != "unknown":
        return RELIST_AFTER
    return 0 if write.status in (500, 503) else _IN_FLIGHT


class Gate:
    def __init__(
        self, controller: str, clusters: Sequence[Cluster], release: Callable[[Key, int], None]
    ) -> None:
        self.expected: dict[Key, list[Expectation]] = {}
        self.parked: dict[Key, int] = {}
        """The keys that are due but waiting, with their priorities."""
        self.writes_seen = self.expired = 0
        self._controller, self._clusters, self._release = controller, clusters, release
        self._listening: set[Reflector] = set()
        self._timer: asyncio.TimerHandle | None = None

    def watches_at(self, write: Write) -> Iterator[Watch]:
        for cluster in self._clusters:
            watches = watches_of(cluster)
            if watches.transport is not None and watches.transport.session is write.server:
                yield from watches

    def expect(self, key: Key, write: Write) -> None:
        self.writes_seen += write.outcome != "rejected"
        for watch in self.watches_at(write):
            shown = shows(watch.reflector, write)
            if shown is not None:
                expectation = Expectation(watch, write, shown, now(), _patience(write))
                expectation.relist_if_late()
                self.expected.setdefault(key, []).append(expectation)
                if watch.reflector not in self._listening:
                    self._listening.add(watch.reflector)
                    watch.reflector.progress.listeners.append(self._release_parked)
        if self.expected and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def holds(self, key: Key, priority: int) -> bool:
        """If true, `key` is released later, at `priority` or higher."""
        if key in self.parked or self._waits(key):
            self.parked[key] = max(priority, self.parked.get(key, priority))
            return True
        return False

    def close(self) -> None:
        self.expected.clear()
        self.parked.clear()
        for reflector in self._listening:
            reflector.progress.listeners.remove(self._release_parked)
        self._listening.clear()
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _waits(self, key: Key) -> bool:
        # All must hold at once: an object can look deleted because its creation is still unseen.
        if all(expectation.met() for expectation in self.expected.get(key, ())):
            self.expected.pop(key, None)
        return key in self.expected

    def _release_parked(self) -> None:
        for key in [key for key in self.parked if not self._waits(key)]:
            self._release(key, self.parked[key])
            del self.parked[key]

    def _tick(self) -> None:
        # First, so that nothing that goes wrong below can take the deadlines away.
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)
        for key in [key for key in list(self.expected) if self._waits(key)]:
            late, *later = (each for each in self.expected[key] if not each.met())
            if now() - late.since > GIVE_UP_AFTER:
                self.expired += 1
                del self.expected[key]
                log.warning(
                    "going on although the cache of %s has not shown our %s",
                    *(late.watch.name, late.write.call),
                    extra={"controller": self._controller, "key": str(key)},
                )
            else:
                for expectation in (late, *later):
                    expectation.relist_if_late()
        self._release_parked()
        if not self.expected:
            self.close()
