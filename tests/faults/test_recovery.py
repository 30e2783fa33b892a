"""Each fault, once and for ever: the cache ends up right, and nothing spins or hangs."""

import asyncio

import pytest

from informers import NotSynced, connect
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import answers, hangs, hangs_up, line, status, streams
from tests.faults.support import gaps, scripted, watching
from tests.workqueue.support import now

TOO_LARGE = status(504, "Timeout", causes=[{"reason": "ResourceVersionTooLarge"}])
PLAIN_LIST = b'{"kind":"ConfigMapList","metadata":{"resourceVersion":"101"},"items":[]}'
HALF = b'{"type":"ADDED","object":{"metadata":{"name":"ghost","resourceVersion":"9'

RESUMED = {
    "clean close": streams(),
    "cut": streams(then="cut"),
    "hang-up": hangs_up,
    "429": answers(429, b"Too many requests\n", retry_after=2),
    "429 event": streams(line("ERROR", status(429, retryAfterSeconds=2))),
    "401": answers(401, status(401)),
    "502": answers(502, b"<html>Bad Gateway</html>"),
    "503": answers(503, b""),
    "cut mid-line": streams(HALF, then="cut", after=2),
    "clean close mid-line": streams(HALF, after=2),
    "no headers": hangs,
    "silence": streams(then="hang"),
    "silence mid-line": streams(HALF, then="hang"),
}
RELISTED = {
    "410": answers(410, status(410)),
    "410 event": streams(line("ERROR", status(410)), then="hang"),
    "500": answers(500, status(500)),
    "500 event": streams(line("ERROR", status(500)), then="hang"),
    "empty error": streams(b'{"type":"ERROR"}\n', then="hang"),
    "404": answers(404, b"404 page not found"),
    "redirect": answers(302, location="/login"),
    "too large": answers(504, TOO_LARGE),
    "too large event": streams(line("ERROR", status(504, "Too large resource version: 9"))),
    "garbage": streams(b"\x00\xff\xfe garbage\n", then="hang"),
    "html": answers(200, b"<html>Please log in</html>"),
    "not an event": streams(b"[1]\n", then="hang"),
    "unknown type": streams(line("PATCHED", {}), then="hang"),
    "null object": streams(line("ADDED", None), then="hang"),
    "no metadata": streams(line("MODIFIED", {"data": {}}), then="hang"),
    "no version": streams(line("ADDED", {"metadata": {"name": "ghost"}}), then="hang"),
    "plain list": answers(200, PLAIN_LIST + b"\n"),
    "slow plain list": streams(PLAIN_LIST, after=2),
    "absurd nesting": streams(line("ADDED", b'{"a":' + b"[" * 200_000), then="hang"),
}
FAULTS = RESUMED | RELISTED


def change_everything(server):
    server.put("kept", new="yes")
    server.delete("a")
    server.delete("reborn")
    server.put("reborn")
    server.put("new")


def fill(server):
    server.put("kept")
    server.put("reborn")


async def healthy_watch(server, informer):
    """Make the open watch useful, and end it, so that the next request meets the script."""
    server.put("kept", round=str(now()))
    await asyncio.sleep(2)
    await server.cut()


@pytest.mark.parametrize("fault", FAULTS)
@scripted
async def test_one_fault_is_over_within_a_minute(server, fault):
    fill(server)
    async with watching(server) as maps:
        server.next["watch"] = [FAULTS[fault]] * (2 if fault == "hang-up" else 1)
        await healthy_watch(server, maps)
        change_everything(server)
        await asyncio.sleep(60)
        assert (server.next["watch"], maps.problem) == ([], None)
        assert server.full_lists() == (2 if fault in RELISTED else 1)
        reborn = [type for type, name in maps.ledger.events if name == "reborn"]
        assert reborn == ["ADDED", "DELETED", "ADDED"]


@pytest.mark.parametrize("fault", FAULTS)
@scripted
async def test_a_lasting_fault_costs_a_handful_of_requests_a_minute(server, fault):
    fill(server)
    async with watching(server) as maps:
        server.always["watch"] = FAULTS[fault]
        await healthy_watch(server, maps)
        start = now()
        await asyncio.sleep(660)
        limit = 24 if fault == "404" else 5  # a CRD is awaited more eagerly
        assert len(server.times()) - len(server.times(since=start + 60)) <= limit + 20
        assert len(server.times(since=start + 60)) <= 10 * limit
        assert max(gaps([*server.times(), now()])) < 65
        if "mid-line" not in fault:  # those watches are open, and sound for all we know
            assert maps.problem
        change_everything(server)
        server.always.clear()
        await asyncio.sleep(115)
        assert maps.problem is None


@pytest.mark.parametrize("fault", ["clean close", "cut", "cut mid-line", "clean close mid-line"])
@scripted
async def test_a_watch_that_never_gets_past_one_event_is_relisted(server, fault):
    server.always["watch"] = FAULTS[fault]
    async with watching(server) as maps:
        server.put("b")
        await maps.wait_for("b", timeout=30)


BAD_LISTS = {
    "500": answers(500, status(500)),
    "429": answers(429, b"slow down", retry_after=1),
    "410": answers(410, status(410)),
    "too large": answers(504, TOO_LARGE),
    "html": answers(200, b"<html>"),
    "status": answers(200, {"kind": "Status", "metadata": {}}),
    "no version": answers(200, {"metadata": {}, "items": []}),
    "half": streams(PLAIN_LIST[:-2]),
    "cut": streams(PLAIN_LIST[:-2], then="cut"),
    "silence": streams(PLAIN_LIST[:-2], then="hang"),
    "same page": answers(200, {"metadata": {"resourceVersion": "1", "continue": "x"}, "items": []}),
}


@pytest.mark.parametrize("fault", BAD_LISTS)
@scripted
async def test_a_bad_list_never_reads_as_empty(server, fault):
    server.always["list"] = BAD_LISTS[fault]
    async with connect(server.kubeconfig) as cluster:
        with pytest.raises(NotSynced, match="did not sync within 120 s"):
            await cluster.informer(ConfigMap).__aenter__()
    assert len(server.requests) <= 20
    server.always.clear()
    server.next["list"] = [BAD_LISTS[fault]]
    async with watching(server) as maps:
        assert len(maps) == 1


@scripted
async def test_a_proxy_that_answers_watches_with_lists_is_named(server):
    server.always["watch"] = RELISTED["slow plain list"]
    async with watching(server) as maps:
        await asyncio.sleep(200)
        assert "answered with a list" in maps.problem
        assert "poll" in maps.problem


@scripted
async def test_a_healthy_quiet_watch_is_never_relisted(server):
    async with watching(server) as maps:
        for _ in range(600):
            await asyncio.sleep(3)
            assert maps.problem is None
    assert len(server.times("list")) == 1
    assert all(40 <= gap <= 51 for gap in gaps(server.times("watch")))


async def keeps_alive(request):
    request.begin()
    for _ in range(1000):
        await request.send(b"\n")
        await asyncio.sleep(20)


@pytest.mark.parametrize("silence", [hangs, streams(then="hang"), keeps_alive])
@scripted
async def test_every_silent_connection_is_replaced_within_a_minute(server, silence):
    server.always["watch"] = silence
    async with watching(server) as maps:
        await asyncio.sleep(600)
        assert "did not answer in time" in maps.problem
    assert len(server.times("watch")) >= 10
    assert max(gaps(server.times("watch"))) < 60
    assert server.full_lists() == 1


@pytest.mark.parametrize(("asked", "least", "most"), [(7, 7, 9), (10**20, 300, 375), ("x", 0, 1)])
@scripted
async def test_retry_after_is_obeyed_up_to_five_minutes(server, asked, least, most):
    server.next["watch"] = [answers(429, b"busy", retry_after=asked)]
    async with watching(server):
        await asyncio.sleep(400)
    assert least <= gaps(server.times("watch"))[0] <= most


@pytest.mark.parametrize("fault", ["503", "410"])
@scripted
async def test_delays_grow_with_jitter_and_start_afresh_after_a_calm(server, fault):
    server.next["watch"] = [FAULTS[fault]] * 8
    async with watching(server):
        await asyncio.sleep(400)
        delays = gaps(server.times("watch"))[:8]
        assert delays[:5] == sorted(delays[:5])
        assert all(30 <= delay <= 60 for delay in delays[5:])
        assert len(set(delays[5:])) == 3
        server.next["watch"], start = [FAULTS[fault]], now()
        await asyncio.sleep(60)
        assert gaps(server.times("watch", since=start))[0] <= 0.5


@scripted
async def test_an_outage_shows_after_ten_seconds_and_ends_soon_after_the_server_is_back(server):
    async with watching(server) as maps:
        await asyncio.sleep(5)
        await server.stop()
        await asyncio.sleep(9)
        assert maps.problem is None
        await asyncio.sleep(600)
        assert "cannot be reached" in maps.problem
        server.put("b")
        await server.start()
        await maps.wait_for("b", timeout=8)
        assert (maps.problem, server.full_lists()) == (None, 1)


def restore_from_backup(server):
    server.objects.clear()
    server.history.clear()
    server.version = 10
    return server.put("restored")


@pytest.mark.parametrize("gap", ["refused", "cut"])
@scripted
async def test_a_server_whose_versions_went_back_is_found_out_by_its_silence(server, gap):
    async with watching(server) as maps:
        await asyncio.sleep(5)
        restore_from_backup(server)
        if gap == "refused":
            await server.stop()
            await asyncio.sleep(30)
            await server.start()
        await server.cut()
        await maps.wait_for("restored", timeout=60)


@pytest.mark.parametrize("bookmark", [True, False])
@scripted
async def test_or_by_an_event_from_before_our_version(server, bookmark):
    async with watching(server) as maps:
        event = restore_from_backup(server)
        old = line("BOOKMARK", {"metadata": {"resourceVersion": "11"}}) if bookmark else event
        server.next["watch"] = [streams(old, then="hang")]
        await server.cut()
        await maps.wait_for_deletion("a", timeout=5)


@scripted
async def test_a_watch_whose_error_never_ends_is_given_up(server):
    async def half_an_error(request):
        request.writer.write(b"HTTP/1.1 503 X\r\nContent-Length: 100\r\n\r\n{")
        await hangs(request)

    server.next["watch"] = [half_an_error]
    async with watching(server) as maps:
        server.put("b")
        await maps.wait_for("b", timeout=60)
