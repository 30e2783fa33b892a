"""Who works on a key: this replica alone, the leader, or the holder of the key's shard.

Each controller is built with an `Ownership`, and knows nothing else of Leases.
"""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from hashlib import blake2b
from typing import Protocol

from informers.coordination.leases import Tenure
from informers.coordination.observed import LEADER, SHARD
from informers.objects import Key

Keys = Callable[[Key], bool]
"""A set of keys, as the test of whether one belongs to it."""


def every_key(key: Key) -> bool:
    return True


class Worker(Protocol):
    """A controller, or a group of tasks: what an `Ownership` tells of the keys that come and go."""

    async def catch_up(self) -> None:
        """Return once the caches hold all that the last holder of the keys wrote."""

    async def take_up(self, keys: Keys) -> None: ...

    def cancel(self, keys: Keys) -> None: ...

    def unfinished(self, keys: Keys) -> list[str]:
        """Name the work that is worth waiting for."""

    def has_unsent_events(self) -> bool: ...


class Ownership(Protocol):
    async def serve(self, worker: Worker) -> None:
        """From now on, tell `worker` of the keys that this replica gains and loses."""

    def owns(self, key: Key) -> bool:
        """Whether work on `key` may start here."""

    def fence(self, key: Key | None) -> Callable[[], bool]:
        """A test of whether work that starts now, on an owned `key` or on none, may write."""


class Alone:
    async def serve(self, worker: Worker) -> None:
        await worker.take_up(every_key)

    def owns(self, key: Key) -> bool:
        return True

    def fence(self, key: Key | None) -> Callable[[], bool]:
        return lambda: True


class Leader:
    """All keys go with the leader's Lease. `Handover` calls the methods after `fence`."""

    role = LEADER

    def __init__(self) -> None:
        self.worker: Worker | None = None
        self._is_served = asyncio.Event()
        self._tenures: dict[int | None, Tenure] = {}
        """Those for which the worker has caught up, by shard."""

    async def serve(self, worker: Worker) -> None:
        self.worker = worker
        self._is_served.set()

    def owns(self, key: Key) -> bool:
        tenure = self._tenures.get(self._shard(key))
        return tenure is not None and tenure.valid() and not tenure.leaving.is_set()

    def fence(self, key: Key | None) -> Callable[[], bool]:
        if key is None:
            tenures = list(self._tenures.values())
            return lambda: any(each.valid() for each in tenures)
        return self._tenures[self._shard(key)].valid

    async def gain(self, tenures: Sequence[Tenure]) -> None:
        await self._is_served.wait()
        assert self.worker is not None
        await self.worker.catch_up()
        if gained := {each.shard: each for each in tenures if not each.leaving.is_set()}:
            self._tenures |= gained
            await self.worker.take_up(lambda key: self._shard(key) in gained)

    def keys_of(self, tenure: Tenure) -> Keys | None:
        """None if the worker has no keys under this tenure."""
        if self._tenures.get(tenure.shard) is not tenure:
            return None
        return lambda key: self._shard(key) == tenure.shard

    def lose(self, tenure: Tenure) -> None:
        if self._tenures.get(tenure.shard) is tenure:
            del self._tenures[tenure.shard]

    def _shard(self, key: Key) -> int | None:
        return None


class Shards(Leader):
    """Each key goes with the Lease of its shard."""

    role = SHARD

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def _shard(self, key: Key) -> int | None:
        return shard_of(key, self._count)


def shard_of(key: Key, shards: int) -> int:
    """Replicas of different versions must agree on this: never change it."""
    digest = blake2b(f"{key.namespace}/{key.name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % shards


def divide(shards: int, members: Iterable[str], holders: Mapping[int, str]) -> dict[str, list[int]]:
    """What each member should hold next: an even share, reached with the fewest moves.

    A shard that must move goes to nobody until its holder has let go. Members that act on this
    one after another, each on its own view, never undo each other's moves.
    """
    wanted: dict[str, list[int]] = {member: [] for member in sorted(members)}
    if not wanted:
        return wanted
    for shard, holder in sorted(holders.items()):
        if holder in wanted:
            wanted[holder].append(shard)
    each, left_over = divmod(shards, len(wanted))
    free = [shard for shard in range(shards) if shard not in holders]
    # Those who already have more than `each` are first to keep one of the shards left over.
    for rank, member in enumerate(sorted(wanted, key=lambda one: len(wanted[one]) <= each)):
        quota, held = each + (rank < left_over), wanted[member]
        del held[quota:]
        while free and len(held) < quota:
            held.append(free.pop(0))
    return wanted
