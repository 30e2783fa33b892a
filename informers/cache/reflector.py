"""Keep a store equal to the server: list, then watch, and recover from whatever happens."""

import asyncio
import contextlib
import logging
import random

from msgspec.structs import replace

from informers.cache.decoding.intake import Intake
from informers.cache.health import WatchHealth
from informers.cache.recovery import (
    SHORTEST_GOOD_WATCH,
    ClosedEarly,
    NextStep,
    Recovery,
    RelistRequests,
)
from informers.cache.spec import WatchSpec
from informers.cache.store import Snapshot, Store
from informers.client import errors
from informers.client.api import list_call, pages
from informers.client.call import Call
from informers.client.codec import codec_for, read_page
from informers.client.event_lines import EventLines
from informers.client.transport import Transport
from informers.errors import InformersError
from informers.objects.metadata import is_older
from informers.tasks import Pacer, Signal, jittered, now

log = logging.getLogger("informers.cache")

# The server ends each watch within this time, so a longer silence proves a dead connection.
_WATCH_SECONDS = (40, 50)
_STREAM_TIMEOUT = 10.0
_NOT_ABOUT_STREAMING = (401, 404, 429, 502, 503)
_CONNECTION_TROUBLE = ("refused", "unavailable", "disconnected", "silent", "closed_early")


class _CannotStream(Exception):
    """The server does not send initial events, or never marks their end."""


class Reflector:
    def __init__(self, spec: WatchSpec, transport: Transport) -> None:
        self.spec, self._transport = spec, transport
        self.codec = codec_for(spec.cls)
        self.store = Store()
        self.health = WatchHealth(spec.poll_interval if spec.mode == "poll" else 0)
        self.progress = Signal()
        """Fires after the store has changed, or the health."""
        self._list_call = list_call(self.codec, spec.namespace, spec.labels, spec.fields)
        self._watch_call = replace(self._list_call, verb="watch", accept=self.codec.accept_one)
        self.intake = Intake(spec, self.store, self._watch_call)
        self._recovery = Recovery()
        self._streams = spec.mode == "stream" and not spec.optional
        self.is_served = True
        """False while an optional kind is missing, which is then polled for."""
        self._relist_cause: str | None = "initial"
        self._requests = RelistRequests()
        self._server_was_away = False

    def request_relist(self, cause: str, *, at_once: bool = False) -> int:
        """Have the cache catch up with the server as it is now.

        That has happened once `requests_served` reaches the number returned. Requested lists
        come 1 to 10 s apart and wait out any backoff; `at_once` waits only for a `Retry-After`.
        """
        return self._requests.add(cause, at_once)

    @property
    def requests_served(self) -> int:
        return self._requests.served

    async def run(self) -> None:
        while True:
            started, asked = now(), 0.0
            try:
                await self._advance()
                resume = started + (0 if self._requests.due else jittered(SHORTEST_GOOD_WATCH))
            except Exception as error:
                step = self._recover_from(error)
                resume, asked = now() + step.delay, step.asked
            self.progress.fire()
            await asyncio.sleep(asked)
            async with self._requests.until_due(only_in_a_hurry=True):
                await asyncio.sleep(resume - now())

    async def _advance(self) -> None:
        if self._requests.due:
            self._relist_cause = self._relist_cause or self._requests.cause
        if self._relist_cause and self._streams:
            try:
                return await self._stream()
            except _CannotStream as reason:
                log.info("%s: listing instead of streaming: %s", self.spec, reason)
        if self._relist_cause:
            await self._list_if_served()
        if self._requests.due:  # asked for again meanwhile
            return None
        if self.spec.mode == "poll" or not self.is_served:
            return await self._wait_to_poll()
        return await self._watch()

    def _recover_from(self, error: Exception) -> NextStep:
        step = self._recovery.after(error)
        expected = isinstance(error, InformersError)
        is_uninstalled = self.spec.optional and step.cause == "not_found"
        routine = (
            is_uninstalled or step.cause == "expired" or str(error) == str(self.health.failure)
        )
        log.log(
            logging.INFO if routine else logging.WARNING,
            "%s: %s; trying again in %.1f s",
            *(self.spec, error, step.delay),
            exc_info=None if expected else error,
        )
        error.__context__ = None  # like the traceback, it would keep half a list alive
        self.health.failed(error.with_traceback(None))
        self.health.restarts[step.cause] += 1
        self._server_was_away |= step.cause in _CONNECTION_TROUBLE
        if step.relist:
            self._relist_cause = self._relist_cause or step.cause
        return step

    async def _list_if_served(self) -> None:
        started, requests = now(), self._requests.start_list()
        try:
            snapshot = await self._list()
        except errors.NotFound:
            # A 404 may pass, so it never empties a cache.
            if not self.spec.optional or self.store.objects or self.store.misfits:
                raise
            await self._adopt(self.store.new_snapshot(), started, requests, is_served=False)
        else:
            await self._adopt(snapshot, started, requests)

    async def _list(self) -> Snapshot:
        snapshot, pacer = self.store.new_snapshot(), Pacer()
        async for page in pages(self._transport.request_once, self._list_call):
            if page is None:
                snapshot = self.store.new_snapshot()
                continue
            snapshot.resource_version = page.metadata.resource_version
            for item in page.items or ():
                self.intake.gather(snapshot, item)
                if pacer.due():
                    await pacer.rest()
        if not snapshot.resource_version and self.spec.mode != "poll":
            raise errors.ProtocolError(
                f"cannot {self._list_call}: the list has no resource version, "
                'so it needs mode="poll"'
            )
        return snapshot

    async def _adopt(
        self, snapshot: Snapshot, started: float, requests: int, *, is_served: bool = True
    ) -> None:
        self.health.lists[self._relist_cause or ""] += 1
        self.health.list_seconds.observe(now() - started)
        await self.store.replace(snapshot)
        self.is_served = is_served
        self._requests.finish_list(requests)
        self._recovery.after_listing()
        self._relist_cause, self._server_was_away = None, False
        self.health.heard()
        self.progress.fire()

    async def _wait_to_poll(self) -> None:
        self.health.attempted = True
        self.health.working()
        self._recovery.after_polling()
        self.progress.fire()
        async with self._requests.until_due():
            await asyncio.sleep(jittered(self.spec.poll_interval))
            self._relist_cause = "poll"

    async def _watch(self) -> None:
        call = self._watching({"resourceVersion": self.store.resource_version})
        async with self._requests.until_due(), self._transport.watch(call) as lines:
            await self._follow(lines)

    async def _stream(self) -> None:
        """List and watch in one request, which spares the server from building pages."""
        call = self._watching({"sendInitialEvents": "true", "resourceVersionMatch": "NotOlderThan"})
        snapshot, started, requests = self.store.new_snapshot(), now(), self._requests.start_list()
        try:
            async with self._transport.watch(call) as lines:
                rest = await self._gather_initial_events(lines, snapshot)
                await self._adopt(snapshot, started, requests)
                self.intake.apply(rest)
                async with self._requests.until_due():
                    await self._follow(lines)
        except (errors.ApiError, errors.Unreachable, errors.ProtocolError) as error:
            status = getattr(error, "status", None)
            no_list_either = isinstance(error, errors.Refused) or status in _NOT_ABOUT_STREAMING
            if snapshot.resource_version or no_list_either:
                raise
            self._streams = status is None  # a broken connection is worth another try next time
            raise _CannotStream(error) from None

    async def _gather_initial_events(self, lines: EventLines, snapshot: Snapshot) -> list[bytes]:
        """Returns the events that arrived together with the last initial one."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STREAM_TIMEOUT) as deadline:
                async for batch in lines:
                    gathered = len(snapshot.objects)
                    for count, line in enumerate(batch, 1):
                        self.intake.gather_event(snapshot, line)
                        if snapshot.resource_version:
                            return batch[count:]
                    if len(snapshot.objects) > gathered:
                        deadline.reschedule(now() + _STREAM_TIMEOUT)
        self._streams = False
        raise _CannotStream("the server did not mark the end of the initial events")

    async def _follow(self, lines: EventLines) -> None:
        store, health, intake = self.store, self.health, self.intake
        opened, version, events = now(), store.resource_version, intake.events.total()
        heard = False
        health.opened()
        self.progress.fire()
        try:
            async for batch in lines:
                before = store.resource_version
                intake.apply(batch)
                heard = heard or any(map(bytes.strip, batch))
                if store.resource_version != before:
                    if is_older(store.resource_version, version):
                        raise _rewound()
                    health.working()
                if self.progress.listeners:
                    self.progress.fire()
        finally:
            progressed = intake.events.total() > events and store.resource_version != version
            self._recovery.after_watching(now() - opened, progressed, lines.mid_line)
            health.closed()
        if not progressed and now() - opened < SHORTEST_GOOD_WATCH:
            raise ClosedEarly("the watch closed at once")
        if self._server_was_away and not heard:
            await self._check_for_a_rewound_server()
        self._server_was_away = False
        health.working()
        health.restarts["closed"] += 1

    async def _check_for_a_rewound_server(self) -> None:
        """Restored from a backup, a server accepts a watch from its future, and stays silent."""
        call = replace(self._list_call, query={"limit": "1"})
        current = read_page(await self._transport.request_once(call)).metadata.resource_version
        if is_older(current, self.store.resource_version):
            raise _rewound()

    def _watching(self, query: dict[str, str]) -> Call:
        seconds = str(random.randint(*_WATCH_SECONDS))
        always = {"watch": "true", "allowWatchBookmarks": "true", "timeoutSeconds": seconds}
        return replace(self._watch_call, query={**self._watch_call.query, **always, **query})


def _rewound() -> errors.Expired:
    return errors.Expired("the server's resource version has gone back", status=410)
