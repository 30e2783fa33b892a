"""Keys wait, holding no worker, while a cache of their namespace is unsynced or forbidden."""

import asyncio
from collections.abc import Callable

from informers.cache.feed import Feed
from informers.objects import Key

_RECHECK = 0.5


class NamespaceGate:
    def __init__(self, release: Callable[[Key, int], None]) -> None:
        self.feeds: list[Feed] = []
        """Those that watch each namespace apart."""
        self.parked: dict[str, dict[Key, int]] = {}
        self._release = release
        self._timer: asyncio.TimerHandle | None = None

    def holds(self, key: Key, priority: int) -> bool:
        """If true, `key` is released later, at `priority` or higher."""
        if self._is_open(key.namespace):
            return False
        keys = self.parked.setdefault(key.namespace, {})
        keys[key] = max(priority, keys.get(key, priority))
        self._recheck_later()
        return True

    def close(self) -> None:
        self.parked.clear()
        if self._timer is not None:
            self._timer.cancel()

    def _is_open(self, namespace: str) -> bool:
        return not any(feed.lacks(namespace) for feed in self.feeds)

    def _recheck_later(self) -> None:
        if self.parked and self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(_RECHECK, self._recheck)

    def _recheck(self) -> None:
        self._timer = None
        for namespace in list(filter(self._is_open, self.parked)):
            for key, priority in self.parked.pop(namespace).items():
                self._release(key, priority)
        self._recheck_later()
