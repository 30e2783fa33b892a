"""The running watches of one cluster. Each starts with its first user and stops with its last."""

import asyncio
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count

from informers.cache.changes import Backlog
from informers.cache.reflector import Reflector
from informers.cache.spec import Subscriber, WatchSpec
from informers.cache.store import Misfit
from informers.cache.visibility import Expectation, shows
from informers.client.scope import Write
from informers.client.transport import Transport
from informers.errors import UsageError
from informers.objects import Key, ResourceType
from informers.objects.resource import same_kind
from informers.tasks import TaskSet
from workqueue.exposition import Report

on_start: list[Callable[[ResourceType], Subscriber]] = []
"""Each gives a subscriber for every new watch. Only tests add one, to detect mutation."""


@dataclass(frozen=True)
class WatchStatus:
    name: str
    is_synced: bool
    has_died: bool
    objects: int
    misfits: Mapping[Key, Misfit]
    events: int
    progress: object
    """Changes whenever the watch advances, lists or fails."""
    poll_interval: float
    failure: Exception | None
    """The error that it has not yet recovered from."""
    last_error: Exception | None
    is_stale: bool
    contact_age: float


@dataclass
class _Watch:
    name: str
    """Unique in its cluster, as it labels metrics."""
    reflector: Reflector
    task: asyncio.Task[None]
    users: int = 0


class Watches:
    def __init__(self) -> None:
        self.tasks = TaskSet()
        self.users: set[Callable[[], object]] = set()
        """For each running informer, what stops it if the cluster is closed first."""
        self._transport: Transport | None = None
        self._running: dict[WatchSpec, _Watch] = {}

    def open(self, transport: Transport) -> None:
        self._transport = transport

    async def close(self) -> None:
        self._transport = None
        for halt in list(self.users):
            halt()
        self._running.clear()
        await self.tasks.close()

    def acquire(self, spec: WatchSpec) -> Reflector:
        if self._transport is None:
            raise UsageError("the cluster is not connected: use `async with connect() as cluster`")
        if spec not in self._running:
            reflector, name = Reflector(spec, self._transport), self._unused_name(spec)
            for subscriber_for in on_start:
                reflector.store.subscribe(subscriber_for(reflector.codec.kind))
            task = self.tasks.spawn(reflector.run(), f"watch {name}")
            self._running[spec] = _Watch(name, reflector, task)
        self._running[spec].users += 1
        return self._running[spec].reflector

    def release(self, spec: WatchSpec) -> asyncio.Task[None] | None:
        """Returns the watch's task, cancelled, if that was its last user."""
        watch = self._running.get(spec)
        if watch is None:  # the cluster was closed first
            return None
        watch.users -= 1
        if watch.users:
            return None
        del self._running[spec]
        watch.task.cancel()
        return watch.task

    def expect(self, write: Write) -> Iterator[Expectation]:
        """One expectation for each watch that has yet to show `write`."""
        for watch in self._of_the_kind(write):
            if is_shown := shows(watch.reflector, write):
                yield Expectation(watch.name, write, watch.reflector, is_shown, watch.task)

    def versions_of(self, write: Write) -> dict[Callable[[str], object], str]:
        """Each cached version of the written object, by the function that relists its watch."""
        return {
            watch.reflector.request_relist: metadata.resource_version
            for watch in self._of_the_kind(write)
            if (metadata := watch.reflector.store.metadata_of(write.key))
        }

    def statuses(self) -> Iterator[WatchStatus]:
        for watch in list(self._running.values()):  # a scrape may come from another thread
            store, health = watch.reflector.store, watch.reflector.health
            yield WatchStatus(
                name=watch.name,
                is_synced=store.synced,
                has_died=watch.task.done(),
                objects=len(store.objects),
                misfits=store.misfits,
                events=watch.reflector.intake.events.total(),
                progress=(health.lists.total(), health.restarts.total(), store.resource_version),
                poll_interval=watch.reflector.spec.poll_interval,
                failure=health.failure,
                last_error=health.last_error,
                is_stale=health.staleness() is not None,
                contact_age=health.contact_age,
            )

    def report(self, report: Report, where: Mapping[str, str]) -> None:
        for watch in list(self._running.values()):
            _report(report, watch, where)

    def _of_the_kind(self, write: Write) -> list[_Watch]:
        if self._transport is None or self._transport.session is not write.server:
            return []
        return [w for w in self._running.values() if same_kind(w.reflector.codec.kind, write.kind)]

    def _unused_name(self, spec: WatchSpec) -> str:
        taken = {watch.name for watch in self._running.values()}
        names = (str(spec) if number == 1 else f"{spec} ({number})" for number in count(1))
        return next(name for name in names if name not in taken)


def _report(report: Report, watch: _Watch, where: Mapping[str, str]) -> None:
    reflector = watch.reflector
    store, health, kind = reflector.store, reflector.health, reflector.codec.kind
    labels = {
        "name": watch.name, "group": kind.group, "version": kind.version, "resource": kind.plural,
        **where,
    }  # fmt: skip
    backlog = sum(len(each) for each in store.subscribers if isinstance(each, Backlog))
    version = store.resource_version[-15:]  # all that a float holds exactly
    for name, summary, value in (
        ("objects", "Objects in the cache", len(store.objects)),
        ("objects_set_aside", "Objects that do not fit their class", len(store.misfits)),
        ("healthy", "1 while synced and not stale", store.synced and not health.staleness()),
        ("last_contact_age_seconds", "Time since the cache was known current", health.contact_age),
        ("queued_items", "Changes that subscribers have yet to read", backlog),
        ("store_resource_version", "Last version seen", int(version) if version.isdecimal() else 0),
    ):
        report.gauge(f"informer_{name}", summary, labels, float(value))
    events = {name: reflector.intake.events[name] for name in ("ADDED", "MODIFIED", "DELETED")}
    for name, summary, label, counts in (
        ("events_total", "Watch events received", "type", events),
        ("lists_total", "Completed lists", "cause", {"initial": 0, **health.lists}),
        ("watch_restarts_total", "Watches that ended", "cause", {"closed": 0, **health.restarts}),
    ):
        for which, total in counts.items():
            report.counter(f"informer_{name}", summary, {**labels, label: which}, total)
    report.histogram("informer_list_duration_seconds", "Time to list", labels, health.list_seconds)
