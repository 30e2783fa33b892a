"""Odd but legal bytes cost no relist; bytes past a limit are refused in bounded memory."""

import asyncio
import io
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st
from kubernetes_asyncio.client import V1ConfigMap

from informers import InvalidObject, Key, ProtocolError, Unstructured
from informers.api.core_v1 import ConfigMap
from informers.client import salvage
from informers.client.event_lines import LineSplitter
from tests.faults.scripted import as_bytes, line, streams
from tests.faults.support import scripted, watching

CLASSES = pytest.mark.parametrize("cls", [ConfigMap, Unstructured.of("v1", "ConfigMap")])


def cut(data, positions):
    bounds = sorted({0, len(data), *(position % (len(data) + 1) for position in positions)})
    return [data[start:end] for start, end in zip(bounds, bounds[1:], strict=False)]  # noqa: RUF007


PIECES = st.sampled_from([b"\n", b"\r", b"a", b"{}", "\x85\u2028".encode(), b"\x00", b"long" * 3])
STREAMS = st.lists(PIECES, max_size=40).map(b"".join)


@given(STREAMS, st.lists(st.integers(0, 500)))
def test_lines_do_not_depend_on_where_chunks_end(data, positions):
    splitter, (*complete, rest) = LineSplitter(), data.split(b"\n")
    assert [line for part in cut(data, positions) for line in splitter.feed(part)] == [
        each + b"\n" for each in complete
    ]
    assert (splitter.mid_line, splitter.finish()) == (bool(rest), rest)


@given(STREAMS, st.lists(st.integers(0, 500)), st.integers(1, 30))
def test_exactly_the_lines_over_the_limit_are_refused(data, positions, limit):
    splitter, refused = LineSplitter(limit), False
    try:
        for chunk in cut(data, positions):
            splitter.feed(chunk)
    except ProtocolError:
        refused = True
    assert refused == (max(map(len, io.BytesIO(data)), default=0) > limit)


JSON = st.recursive(
    st.integers() | st.text('a"\\[]{}'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k"}'), inner, max_size=3),
)


@given(st.lists(JSON, max_size=4))
def test_salvage_finds_each_part_whatever_its_strings_hold(values):
    _, parts = salvage.cut_out(as_bytes(values), level=2)
    assert parts == [as_bytes(value) for value in values if isinstance(value, list | dict)]


@CLASSES
@scripted
async def test_hollow_bookmarks_blank_lines_and_odd_framing_are_harmless(server, cls):
    async with watching(server, cls) as maps:
        b, c = server.put("b"), server.put("c", text="\x85")
        hollow = {"metadata": {"resourceVersion": "103"}, "data": 5, "spec": {"containers": None}}
        server.next["watch"] = [
            streams(
                *(line("BOOKMARK", each) for each in ({}, {"metadata": None}, {"metadata": {}})),
                b'{"type":"BOOKMARK"}\n\r\n',
                *(bytes([byte]) for byte in b.replace(b"\n", b"\r\n")),
                c + c + line("BOOKMARK", hollow),
                line("BOOKMARK", {"metadata": {"resourceVersion": "500"}}).strip(),
            )
        ]
        await server.cut()
        await asyncio.sleep(10)
        assert maps.ledger.events == [("ADDED", name) for name in "abc"]
        assert (server.requests[-1].query["resourceVersion"], server.full_lists()) == ("500", 1)


UNREADABLE = {
    "deep": b'"immutable":' + b'{"a":' * 9_990 + b"1" + b"}" * 9_990,
    "invalid UTF-8": b'"binaryData":{"k":"\xff"}',
    "half a surrogate pair": rb'"binaryData":{"k":"\ud800"}',
}


@CLASSES
@pytest.mark.parametrize("mode", ["watch", "stream"])
@pytest.mark.parametrize("flaw", UNREADABLE)
@scripted
async def test_an_unreadable_object_stops_nothing_else(server, cls, mode, flaw):
    server.put("listed", UNREADABLE[flaw])
    server.put("z")
    async with watching(server, cls, mode=mode) as maps:
        server.put("a", UNREADABLE[flaw])
        server.put("b")
        await maps.wait_for("b", timeout=1)
        if flaw == "deep" and cls is not ConfigMap and not maps.set_aside:
            assert "listed" in maps  # newer Pythons recurse deeply enough to decode it
        else:
            assert {key.name for key in maps.set_aside} == {"a", "listed"}
            assert maps.get("a").metadata.resource_version == "101"
            with pytest.raises(InvalidObject, match="default/listed does not fit"):
                maps.get("listed")
        server.put("a")
        server.delete("listed")
        await asyncio.sleep(1)
        assert (maps.set_aside, maps.problem) == ({}, None)
    assert len(server.requests) == (2 if mode == "watch" else 1)


@pytest.mark.parametrize("flaw", ["invalid UTF-8", "half a surrogate pair"])
@scripted
async def test_an_unreadable_object_does_not_become_an_empty_model(server, flaw):
    server.put("b", UNREADABLE[flaw])
    async with watching(server, V1ConfigMap) as maps:
        assert (len(maps), list(maps.set_aside)) == (1, [Key("default", "b")])


@pytest.mark.parametrize("flaw", [b'"annotations":{"k":"\xff"}', b'"labels":{"k":5}'])
@scripted
async def test_an_object_with_unreadable_metadata_is_still_named(server, flaw):
    async with watching(server) as maps:
        event = server.put("b").replace(b'"uid"', flaw + b',"uid"')
        server.next["watch"] = [streams(event + server.put("c"), then="hang")]
        await server.cut()
        await maps.wait_for("c", timeout=5)
        assert (list(maps.set_aside), server.full_lists()) == ([Key("default", "b")], 1)


@scripted
async def test_absurd_nesting_is_refused_by_name(server, caplog):
    server.next["watch"] = [streams(line("ADDED", b"[" * 5_000_000 + b"]" * 5_000_000))]
    async with watching(server):
        await asyncio.sleep(5)
    assert "a watch event is nested too deeply" in caplog.text


@scripted
async def test_an_endless_line_is_refused_in_bounded_memory(server, caplog):
    sent = []

    async def endless(request):
        request.begin()
        for megabytes in range(200):
            await request.send(b"x" * 2**20)
            sent.append(megabytes)

    async with watching(server):
        server.next["watch"] = [endless]
        tracemalloc.start()
        try:
            await server.cut()
            await asyncio.sleep(5)
            held, peak = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert "longer than 64 MiB" in caplog.text
        assert (len(sent) < 90, peak < 80 * 2**20, held < 5 * 2**20) == (True, True, True)
        server.put("b")
