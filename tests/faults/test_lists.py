"""Paging, streaming, polling and requested lists."""

import asyncio
import contextlib

import pytest

from informers import Key, OutcomeUnknown, connect
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import answers, hangs, hangs_up, line, status, streams
from tests.faults.support import gaps, manager_on, scripted, state_of, watching
from tests.support import config_map
from tests.workqueue.support import now


class Relists:
    """A manager that asks for lists: at once to settle, or a second after a write is lost."""

    def __init__(self, server, **options):
        self.manager, self._written, self._reruns = manager_on(server), set(), {}
        self.maps = self.manager.informer(ConfigMap, **options)
        self._controller = self.manager.key_controller("c", self._reconcile)
        server.always["write"] = hangs_up

    def lose_a_write(self):
        """Returns an event that is set when the key runs again, which it does after a list."""
        key = Key("default", f"lost-{len(self._reruns)}")
        self._controller.enqueue(key)
        return self._reruns.setdefault(key, asyncio.Event())

    async def served(self, *, at_once):
        """Ask for a list. Returns the seconds until the cache has it."""
        start = now()
        await (self.manager.settle(1000) if at_once else self.lose_a_write().wait())
        return now() - start

    async def _reconcile(self, key, ctx):
        if key in self._written:
            self._reruns[key].set()
        else:
            self._written.add(key)
            self._controller.enqueue(key)
            with contextlib.suppress(OutcomeUnknown):
                await ctx.cluster.create(config_map("default", key.name))


def expire_every_token(server):
    for number in range(600):
        server.put(f"m{number}")

    async def expire(request):
        if "continue" not in request.query:
            return await server.list(request)
        server.delete(next(iter(server.objects)))  # it was on the first page
        return await request.answer(410, status(410))

    server.always["list"] = expire


@scripted
async def test_an_informer_syncs_although_every_continue_token_expires(server):
    expire_every_token(server)
    async with watching(server) as maps:
        assert len(maps) == 599
    limits = [r.query.get("limit") for r in server.requests if r.verb == "list"]
    assert limits == ["500", "500", "500", "500", None]


@scripted
async def test_and_so_does_a_plain_list(server):
    expire_every_token(server)
    async with connect(server.kubeconfig) as cluster:
        found = await cluster.list(ConfigMap)
    assert (state_of(found), len(found)) == (server.state(), 599)


GHOST = line("ADDED", {"metadata": {"name": "ghost", "resourceVersion": "1"}})
CANNOT_STREAM = {
    "422": answers(422, status(422)),
    "500 event": streams(line("ERROR", status(500))),
    "too large": streams(line("ERROR", status(504, "Too large resource version")), after=3),
    "no marker": streams(GHOST, then="hang"),
    "early close": streams(GHOST),
    "cut": streams(GHOST, then="cut", after=1),
    "buffered by a proxy": hangs,
    "plain list": answers(200, {"metadata": {}, "items": []}),
}


@pytest.mark.parametrize("fault", CANNOT_STREAM)
@scripted
async def test_a_stream_that_never_works_falls_back_to_a_list(server, fault):
    def only_plain_watches(request):
        return (CANNOT_STREAM[fault] if "sendInitialEvents" in request.query else server.watch)(
            request
        )

    server.always["watch"] = only_plain_watches
    async with watching(server, mode="stream") as maps:
        assert now() < 60
        server.put("b")
        await maps.wait_for("b", timeout=1)
    assert [request.verb for request in server.requests] == ["watch", "list", "watch"]


@pytest.mark.parametrize("code", [404, 429, 503])
@scripted
async def test_a_passing_fault_does_not_end_streaming(server, code):
    server.next["watch"] = [answers(code, status(code))]
    async with watching(server, mode="stream"):
        server.put("b")
    assert server.times("list") == []


@scripted
async def test_polling_never_watches_and_survives_faults(server):
    async with watching(server, mode="poll", poll_interval=100) as maps:
        for _ in range(100):
            await asyncio.sleep(5)
            assert maps.problem is None
        assert all(90 <= gap <= 110 for gap in gaps(server.times()))
        server.always["list"] = answers(500)
        await asyncio.sleep(130)
        assert "(500)" in maps.problem
        server.always.clear()
        server.delete("a")
        await asyncio.sleep(60)
        assert (maps.problem, server.times("watch")) == (None, [])


@pytest.mark.parametrize("mode", ["watch", "stream", "poll"])
@pytest.mark.parametrize("at_once", [False, True])
@scripted
async def test_a_list_that_began_before_a_request_does_not_serve_it(server, mode, at_once):
    async def slowly(request):
        """Answers with the state as it is now, five seconds from now."""
        write, held = request.writer.write, []
        request.writer.write = held.append
        answering = asyncio.ensure_future(getattr(server, request.verb)(request))
        await asyncio.sleep(5)
        answering.cancel()
        write(b"".join(held))
        await asyncio.sleep(100)

    relists = Relists(server, mode=mode, poll_interval=1000)
    async with relists.manager:
        server.next["watch" if mode == "stream" else "list"] = [slowly]
        earlier = asyncio.create_task(relists.served(at_once=True))
        await asyncio.sleep(2)
        earlier.cancel()
        server.put("b")
        server.history.clear()  # only a list can tell
        waited = await relists.served(at_once=at_once)
        assert "b" in relists.maps
        assert 3 <= waited < (3.1 if at_once else 5)


@scripted
async def test_a_request_waits_out_a_backoff_unless_it_is_in_a_hurry(server):
    server.always["watch"], relists = answers(503), Relists(server)
    async with relists.manager:
        await asyncio.sleep(100)
        await server.next_request("watch")
        assert await relists.served(at_once=False) >= 30
        await asyncio.sleep(1)
        assert (server.full_lists(), await relists.served(at_once=True)) == (2, 0)
        assert server.full_lists() == 3


@scripted
async def test_no_hurry_overrides_retry_after(server):
    server.next["watch"], relists = [answers(429, retry_after=20)], Relists(server)
    async with relists.manager:
        assert await relists.served(at_once=True) >= 20


@scripted
async def test_a_hurried_list_that_fails_backs_off_and_is_served_in_the_end(server):
    relists = Relists(server)
    async with relists.manager:
        server.next["list"] = [answers(500)] * 4
        assert await relists.served(at_once=True) >= 10


@scripted
async def test_a_flood_of_requests_costs_few_lists_and_does_not_stop_the_watch(server):
    relists = Relists(server)
    async with relists.manager:
        for number in range(600):
            relists.lose_a_write()
            server.put("a", number=str(number))
            await asyncio.sleep(0.5)
            assert relists.maps.get("a").data == {"number": str(number)}
        assert 6 <= len(server.times("list", since=now() - 60)) + 1 <= 8
        await asyncio.sleep(60)
        assert 1 <= await relists.served(at_once=False) <= 1.25  # only the lost write's own wait
