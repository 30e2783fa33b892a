"""Paging, streaming, polling and requested lists."""

import asyncio

import pytest

from informers import connect
from informers.api.core_v1 import ConfigMap
from informers.cache.informer import feed_of
from tests.faults.scripted import answers, hangs, line, status, streams
from tests.faults.support import gaps, scripted, state_of, watching
from tests.workqueue.support import now


def reflector_of(informer):
    return feed_of(informer).reflectors["default"]


async def served(reflector, ticket):
    """The seconds until a requested list has been served."""
    start = now()
    await reflector.progress.until(lambda: reflector.requests_served >= ticket)
    return now() - start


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

    async with watching(server, mode=mode, poll_interval=1000) as maps:
        server.next["watch" if mode == "stream" else "list"] = [slowly]
        reflector = reflector_of(maps)
        reflector.request_relist("test", at_once=True)
        await asyncio.sleep(2)
        server.put("b")
        server.history.clear()  # only a list can tell
        waited = await served(reflector, reflector.request_relist("test", at_once=at_once))
        assert "b" in maps
        assert 3 <= waited < (3.1 if at_once else 5)


@scripted
async def test_a_request_waits_out_a_backoff_unless_it_is_in_a_hurry(server):
    server.always["watch"] = answers(503)
    async with watching(server) as maps:
        reflector = reflector_of(maps)
        await asyncio.sleep(100)
        await reflector.progress.until(lambda: now() == server.times()[-1])
        assert await served(reflector, reflector.request_relist("test")) >= 30
        await asyncio.sleep(1)
        assert await served(reflector, reflector.request_relist("test", at_once=True)) == 0


@scripted
async def test_no_hurry_overrides_retry_after(server):
    server.next["watch"] = [answers(429, retry_after=20)]
    async with watching(server) as maps:
        reflector = reflector_of(maps)
        assert await served(reflector, reflector.request_relist("test", at_once=True)) >= 20


@scripted
async def test_a_hurried_list_that_fails_backs_off_and_is_served_in_the_end(server):
    async with watching(server) as maps:
        server.next["list"], reflector = [answers(500)] * 4, reflector_of(maps)
        assert await served(reflector, reflector.request_relist("test", at_once=True)) >= 10


@scripted
async def test_a_flood_of_requests_costs_few_lists_and_does_not_stop_the_watch(server):
    async with watching(server) as maps:
        for number in range(600):
            reflector_of(maps).request_relist("test")
            server.put("a", number=str(number))
            await asyncio.sleep(0.5)
            assert maps.get("a").data == {"number": str(number)}
        assert 6 <= len(server.times("list", since=now() - 60)) + 1 <= 8
        await asyncio.sleep(60)
        assert await served(reflector_of(maps), reflector_of(maps).request_relist("test")) == 0
