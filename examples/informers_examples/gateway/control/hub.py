"""Where plans are stored for agents to fetch, and where their replies are collected."""

import asyncio
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property

import msgspec

from informers import Key

from ..builder.plan import Plan
from ..protocol import FORMAT, Configuration, Push


@dataclass(frozen=True)
class Release:
    """One configuration, as built for one generation of a Gateway."""

    serial: int
    generation: int
    configuration: Configuration

    @cached_property
    def message(self) -> bytes:
        return msgspec.json.encode(Push(FORMAT, self.serial, self.configuration))

    def message_about(self, names: Iterable[str]) -> bytes:
        """For an agent that lacks only these backends."""
        backends = {name: self.configuration.traffic.backends[name] for name in names}
        return msgspec.json.encode(Push(FORMAT, self.serial, backends=backends))


@dataclass(eq=False)
class Replica:
    """A connected agent. `generation` is the one it last replied about, with `error` if any.

    `behind_on` names the backends that it has not been sent. None stands for the whole release.
    """

    name: str
    generation: int | None = None
    error: str | None = None
    behind_on: set[str] | None = None
    stale: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass(eq=False)
class Channel:
    """All that is known of one Gateway. The times are the event loop's."""

    plan: Plan
    release: Release
    opened_at: float
    last_left_at: float
    replicas: list[Replica] = field(default_factory=list)
    closed: bool = False


class Hub:
    """Nothing here waits. `on_news` is called when what a Gateway's replicas report changes."""

    def __init__(self, on_news: Callable[[Key], object]) -> None:
        self.channels: dict[Key, Channel] = {}
        self._on_news = on_news
        self._serials = itertools.count(1)

    def plan(self, gateway: Key) -> Plan | None:
        channel = self.channels.get(gateway)
        return channel.plan if channel else None

    def store(self, plan: Plan) -> None:
        """Keep the plan, and wake the Gateway's replicas if it holds something new for them."""
        key, metadata = plan.gateway.key, plan.gateway.metadata
        release = Release(next(self._serials), metadata.generation, plan.configuration)
        channel = self.channels.get(key)
        if channel is None or channel.plan.gateway.metadata.uid != metadata.uid:
            self.forget(key)
            now = asyncio.get_running_loop().time()
            self.channels[key] = Channel(plan, release, opened_at=now, last_left_at=now)
            return
        channel.plan, sent = plan, channel.release
        if (sent.generation, sent.configuration) != (release.generation, release.configuration):
            channel.release = release
            for replica in channel.replicas:
                replica.behind_on = None
                replica.stale.set()

    def store_backends(self, plan: Plan, names: Collection[str]) -> None:
        """Keep a plan whose configuration differs from the last only in these backends."""
        channel = self.channels[plan.gateway.key]
        channel.plan = plan
        channel.release = Release(
            next(self._serials), channel.release.generation, plan.configuration
        )
        for replica in channel.replicas:
            if replica.behind_on is not None:
                replica.behind_on.update(names)
            replica.stale.set()

    def forget(self, gateway: Key) -> None:
        """Drop the plan and disconnect its replicas."""
        if channel := self.channels.pop(gateway, None):
            channel.closed = True
            for replica in channel.replicas:
                replica.stale.set()

    def clear(self) -> None:
        for gateway in list(self.channels):
            self.forget(gateway)

    @contextmanager
    def joined(self, channel: Channel, name: str) -> Iterator[Replica]:
        """A replica starts out stale, so it misses nothing. What it reported leaves with it."""
        replica = Replica(name)
        replica.stale.set()
        channel.replicas.append(replica)
        try:
            yield replica
        finally:
            channel.replicas.remove(replica)
            channel.last_left_at = asyncio.get_running_loop().time()
            self._on_news(channel.plan.gateway.key)

    def record(
        self, channel: Channel, replica: Replica, generation: int, error: str | None
    ) -> None:
        if (replica.generation, replica.error) != (generation, error):
            replica.generation, replica.error = generation, error
            self._on_news(channel.plan.gateway.key)
