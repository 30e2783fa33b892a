"""Hold a key back, without a worker, while the caches are not fit to reconcile it from.

That is while they have yet to show the key's own last writes, or while one that watches the key's
namespace separately is not synced or is forbidden.
"""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import Callable, Sequence

from informers.cache.cache import Cache
from informers.cache.visibility import Expectation
from informers.cache.watches import Watches
from informers.client.scope import Write
from informers.objects import Key
from informers.tasks import Signal, now

log = logging.getLogger("informers.controller")

GIVE_UP_AFTER = 60.0
_TICK = 0.25
_ASKED_PER_EVENT = 16


class Gate:
    def __init__(
        self,
        controller: str,
        watches: Sequence[Watches],
        caches: Sequence[Cache],
        release: Callable[[Key, int], None],
    ) -> None:
        """`watches` are those of every cluster, and `caches` those that the reconciler may read."""
        self.expected: dict[Key, list[Expectation]] = {}
        self.held = OrderedDict[Key, int]()
        """The keys that are due but waiting, with their priorities."""
        self.writes_seen = self.expired = 0
        self._controller, self._watches, self._release = controller, watches, release
        self._caches = [cache for cache in caches if cache.several]
        self._listening: set[Signal] = set()
        self._timer: asyncio.TimerHandle | None = None

    def expect(self, key: Key, write: Write) -> None:
        self.writes_seen += write.outcome != "rejected"
        for expectation in (each for watches in self._watches for each in watches.expect(write)):
            expectation.relist_if_late()
            self.expected.setdefault(key, []).append(expectation)
            if expectation.progress not in self._listening:
                self._listening.add(expectation.progress)
                expectation.progress.listeners.append(self._release_those_shown)
            self._keep_ticking()

    def holds(self, key: Key, priority: Callable[[Key], int]) -> bool:
        """If true, `key` is released later, at its `priority` now or a higher one."""
        if not (self.expected or self._caches) or not (key in self.held or self._waits(key)):
            return False
        self.held[key] = max(priority(key), self.held.get(key, priority(key)))
        self._keep_ticking()
        return True

    def unmet(self, key: Key) -> Expectation | None:
        return next((each for each in self.expected.get(key, ()) if not each.is_met()), None)

    def cache_lacking(self, namespace: str) -> Cache | None:
        return next((cache for cache in self._caches if cache.lacks(namespace)), None)

    def close(self) -> None:
        self.expected.clear()
        self.held.clear()
        while self._listening:
            self._listening.pop().listeners.remove(self._release_those_shown)
        if self._timer is not None:
            self._timer.cancel()
            self._timer = None

    def _waits(self, key: Key) -> bool:
        # All must hold at once: an object can look deleted because its creation is still unseen.
        if key in self.expected and self.unmet(key) is None:
            del self.expected[key]
        return key in self.expected or self.cache_lacking(key.namespace) is not None

    def _release_those_shown(self) -> None:
        """Keys mostly become free in the order in which they came, so only the first are asked."""
        free, waiting = [], 0
        for key in self.held:
            if key in self.expected and not self._waits(key):
                free.append(key)
            elif (waiting := waiting + 1) == _ASKED_PER_EVENT:  # the next tick asks the rest
                break
        for key in free:
            self._release(key, self.held.pop(key))

    def _keep_ticking(self) -> None:
        if self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def _tick(self) -> None:
        # First, so that nothing that goes wrong below can take the deadlines away.
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)
        for key, expectations in list(self.expected.items()):
            unmet = [each for each in expectations if not each.is_met()]
            if unmet and now() - unmet[0].since <= GIVE_UP_AFTER:
                for expectation in unmet:
                    expectation.relist_if_late()
                continue
            del self.expected[key]
            if unmet:
                self.expired += 1
                log.warning(
                    "going on although the cache of %s has not shown our %s",
                    *(unmet[0].watch, unmet[0].write.call),
                    extra={"controller": self._controller, "key": str(key)},
                )
        lacking = set(filter(self.cache_lacking, {key.namespace for key in self.held}))
        for key in [k for k in self.held if k not in self.expected and k.namespace not in lacking]:
            self._release(key, self.held.pop(key))
        if not (self.expected or self.held):
            self.close()
