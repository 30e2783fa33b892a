"""What this replica has seen of a group's Leases, and when.

No time written by another machine is ever compared with ours. A Lease has expired once we have
seen it unchanged for its duration, so clocks may differ by any offset.
"""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from informers.api.coordination_v1 import Lease
from informers.cache.spec import Subscriber
from informers.objects import Key
from informers.objects.metadata import is_older

Clock = Callable[[], float]

# These are stored on Leases, and read by other versions of this library: never change them.
GROUP_LABEL = "leases.informers/group"
ROLE_LABEL = "leases.informers/role"
SHARDS_ANNOTATION = "leases.informers/shards"
LEADER, MEMBER, SHARD = "leader", "member", "shard"


def uptime() -> float:
    """Seconds on a clock that, unlike the event loop's, runs on while the machine is suspended."""
    if not hasattr(time, "clock_gettime"):  # Windows, whose monotonic clock does
        return time.monotonic()
    return time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


@dataclass
class ObservedLease:
    lease: Lease
    seen: float
    expires: float
    deleted: bool = False

    @property
    def role(self) -> str:
        return self.lease.metadata.labels.get(ROLE_LABEL, LEADER)

    @property
    def shards(self) -> int:
        """How many its writer divides the keys into; 0 for not at all."""
        text = self.lease.metadata.annotations.get(SHARDS_ANNOTATION, "")
        return int(text) if text.isdecimal() and len(text) < 10 else 0


class ObservedLeases(Subscriber):
    """Fed by a watch, as its subscriber, and by the answers to our own requests."""

    def __init__(self, clock: Clock, usual_duration: int, on_news: Callable[[], object]) -> None:
        self.by_name: dict[str, ObservedLease] = {}
        self._clock, self._usual_duration, self._on_news = clock, usual_duration, on_news

    def holder(self, name: str) -> str | None:
        """None if the Lease is missing, released or expired."""
        seen = self.by_name.get(name)
        if seen is None or seen.expires <= self._clock():
            return None
        return seen.lease.spec.holder_identity or None

    def held(self, role: str) -> list[ObservedLease]:
        live = (each for name, each in list(self.by_name.items()) if self.holder(name))
        return [each for each in live if each.role == role]

    def next_expiry(self) -> float:
        now = self._clock()
        ahead = (each.expires for each in self.by_name.values() if each.expires > now)
        return min(ahead, default=math.inf) - now

    def see(self, lease: Lease, asked_at: float = -math.inf) -> None:
        """An answer to a request made at `asked_at` overrules all that was seen before then."""
        name, now = lease.metadata.name, self._clock()
        old = self.by_name.get(name)
        if old is not None and old.seen >= asked_at:  # noqa: SIM102
            if is_older(lease.metadata.resource_version, old.lease.metadata.resource_version):
                return
        was_held_by = self.holder(name)
        expires = now + (lease.spec.lease_duration_seconds or self._usual_duration)
        if old is not None and not old.deleted and old.lease.spec == lease.spec:
            expires = old.expires
        self.by_name[name] = ObservedLease(lease, now, expires)
        if old is None or self.holder(name) != was_held_by:
            self._on_news()

    def miss(self, name: str) -> None:
        """A Lease that was deleted under its holder still protects it, until it would expire."""
        old = self.by_name.get(name)
        if old is None:
            return
        if old.role == MEMBER or not self.holder(name):
            del self.by_name[name]
        elif not old.deleted:
            duration = old.lease.spec.lease_duration_seconds or self._usual_duration
            old.deleted, old.expires = True, self._clock() + duration
        self._on_news()

    def see_all(self, leases: Iterable[Lease], asked_at: float) -> None:
        missing = {name for name, each in self.by_name.items() if each.seen < asked_at}
        for lease in leases:
            missing.discard(lease.metadata.name)
            self.see(lease, asked_at)
        for name in missing:
            self.miss(name)

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        if new is not None:
            self.see(new)
        elif (known := self.by_name.get(key.name)) is not None:  # noqa: SIM102
            if known.lease.metadata.uid == old.metadata.uid:
                self.see(old)
                self.miss(key.name)
