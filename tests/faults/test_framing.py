"""A watch's body arrives whole, however HTTP frames it and wherever the reads end."""

import asyncio
import contextlib
import gzip
import time

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from informers import connect
from informers.api.core_v1 import Pod
from informers.client.event_lines import SILENCE_TIMEOUT, EventLines
from tests.auth.helpers import config, write
from tests.auth.servers import Server
from tests.faults.test_bytes import cut
from tests.workqueue.support import run_virtually

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
END = b"0\r\n\r\n"
LINES = [b'{"n":%d}\n' % number for number in range(3)]
BODY = b"".join(LINES)


def chunk(data, size=b"%x"):
    return size % len(data) + b"\r\n" + data + b"\r\n"


@contextlib.asynccontextmanager
async def serving(answer):
    """Yields a function that opens a watch, and the connections that were made."""
    connections = []

    async def serve(reader, writer):
        connections.append(asyncio.current_task())
        with contextlib.closing(writer), contextlib.suppress(asyncio.CancelledError, OSError):
            while await reader.read(2**16) and await answer(writer) != "hang up":
                pass

    @contextlib.asynccontextmanager
    async def watch():
        async with http.get(url) as response:
            with contextlib.closing(EventLines(response.content, lambda error: error)) as lines:
                yield lines

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    try:
        async with aiohttp.ClientSession() as http:
            yield watch, connections
    finally:
        server.close()
        for task in connections:
            task.cancel()
        await asyncio.gather(*connections)


def sends(*reads, then=None):
    async def answer(writer):
        for data in reads:
            writer.write(data)
            await asyncio.sleep(0.01)
        return then

    return answer


async def read_all(watch):
    async with watch() as lines:
        return [line async for batch in lines for line in batch]


DATA = st.lists(
    st.sampled_from([b"\n", b"\r\n", b"0", b"1\r\n", b"a" * 17]), min_size=1, max_size=4
)
SIZE = st.sampled_from([b"%x"] * 8 + [b"%X", b"%04x", b"%x;name=value"])


@settings(max_examples=60)
@given(
    chunks=st.lists(st.tuples(DATA.map(b"".join), SIZE), max_size=6),
    end=st.sampled_from([END, b"0\r\nTrailer: x\r\n\r\n"]),
    positions=st.lists(st.integers(0, 300)),
)
def test_any_chunks_in_any_reads_give_the_body_and_leave_the_connection_usable(
    chunks, end, positions
):
    chunks = [*chunks, (b"\n", b"%x")]
    first, *rest = cut(b"".join(chunk(*each) for each in chunks) + end, positions)

    async def main():
        async with serving(sends(CHUNKED + first, *rest)) as (watch, connections):
            for _ in range(2):
                assert b"".join(await read_all(watch)) == b"".join(data for data, _ in chunks)
            assert len(connections) == 1

    run_virtually(main())


ANSWERS = {
    "byte by byte": [CHUNKED, *(bytes([each]) for each in b"".join(map(chunk, LINES)) + END)],
    "a head in two reads": [CHUNKED[:20], CHUNKED[20:] + chunk(BODY) + END],
    "after an early hint": [b"HTTP/1.1 103 Hint\r\n\r\n", CHUNKED + chunk(BODY) + END],
    "with a length": [b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(BODY), BODY],
    "until it closes": [b"HTTP/1.0 200 OK\r\n\r\n", BODY],
    "compressed": [
        CHUNKED[:-2] + b"Content-Encoding: gzip\r\n\r\n" + chunk(gzip.compress(BODY)) + END
    ],
}


@pytest.mark.parametrize("answer", ANSWERS)
async def test_other_answers_are_read_too(answer):
    async with serving(sends(*ANSWERS[answer], then="hang up")) as (watch, _):
        assert await read_all(watch) == LINES


@pytest.mark.parametrize("ending", [b"", b"9", b'9\r\n{"n"'])
async def test_a_body_that_breaks_off_is_an_error_after_its_whole_lines(ending):
    answer = sends(CHUNKED + chunk(BODY) + ending, then="hang up")
    async with serving(answer) as (watch, _), watch() as lines:
        assert await anext(lines) == LINES
        with pytest.raises(aiohttp.ClientError):
            await anext(lines)
        assert lines.mid_line == (b"{" in ending)


@pytest.mark.parametrize("busy_for", [0, 1])
def test_malformed_chunks_end_the_watch(busy_for):
    async def main():
        answer = sends(CHUNKED + chunk(BODY), b"not a size\r\n")
        async with serving(answer) as (watch, _), watch() as lines:
            assert await anext(lines) == LINES
            await asyncio.sleep(busy_for)
            async with asyncio.timeout(SILENCE_TIMEOUT + 1):
                with pytest.raises((aiohttp.ClientError, TimeoutError, RuntimeError)):
                    await anext(lines)

    run_virtually(main())


def test_a_reader_that_pauses_holds_the_server_back():
    line, count, sent = b"x" * 2**16 + b"\n", 2000, []

    async def floods(writer):
        writer.write(CHUNKED)
        for _ in range(count):
            writer.write(chunk(line))
            sent.append(await writer.drain())
        writer.write(END)

    async def main():
        async with serving(floods) as (watch, _), watch() as lines:
            await asyncio.sleep(10)
            assert len(sent) < count / 2  # what the sockets' buffers hold
            assert sum([len(batch) async for batch in lines]) == count

    run_virtually(main())


async def test_a_blocked_event_loop_is_not_taken_for_a_silent_server(monkeypatch):
    async def speaks_while_the_loop_is_blocked(writer):
        writer.write(CHUNKED)
        await opened.wait()
        writer.write(chunk(BODY))
        monkeypatch.setattr(asyncio.get_running_loop(), "time", lambda: time.monotonic() + 100)
        await received.wait()
        writer.write(END)

    opened, received = asyncio.Event(), asyncio.Event()
    async with serving(speaks_while_the_loop_is_blocked) as (watch, _), watch() as lines:
        opened.set()
        assert await anext(lines) == LINES
        received.set()
        assert await anext(lines, None) is None


def test_a_busy_reader_is_not_taken_for_a_silent_server():
    async def speaks_often(writer):
        writer.write(CHUNKED)
        for line in LINES:
            writer.write(chunk(line))
            await asyncio.sleep(SILENCE_TIMEOUT / 2)
        writer.write(END)

    async def main():
        async with serving(speaks_often) as (watch, _), watch() as lines:
            await asyncio.sleep(SILENCE_TIMEOUT * 1.2)
            assert [line async for batch in lines for line in batch] == LINES

    run_virtually(main())


def test_silence_that_began_while_the_reader_was_busy_is_noticed():
    async def main():
        async with serving(sends(CHUNKED)) as (watch, _), watch() as lines:
            await asyncio.sleep(SILENCE_TIMEOUT * 2)
            async with asyncio.timeout(1):
                with pytest.raises(TimeoutError):
                    await anext(lines)

    run_virtually(main())


@contextlib.asynccontextmanager
async def cluster_at(serve, tmp_path):
    server = await asyncio.start_server(serve, "127.0.0.1", 0, ssl=Server().context)
    url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    with contextlib.closing(server):
        async with connect(write(tmp_path / "config", config(url))) as cluster:
            yield cluster


@pytest.mark.parametrize("answer", [b"", CHUNKED + chunk(b"{")], ids=["no head", "half a body"])
@pytest.mark.parametrize("verb", ["watch", "list"])
async def test_giving_up_on_a_dead_tls_peer_leaves_no_socket(tmp_path, monkeypatch, verb, answer):
    async def goes_deaf(reader, writer):
        await reader.read(2**16)
        writer.write(answer)
        writer.transport.pause_reading()
        peers.append(writer)

    async def start(response, connection, start=aiohttp.ClientResponse.start):
        sockets.append(connection.transport.get_extra_info("socket"))
        await start(response, connection)
        started.append(response)

    async def watch():
        async with cluster.informer(Pod, mode="stream"):
            pass

    peers, sockets, started = [], [], []
    monkeypatch.setattr(aiohttp.ClientResponse, "start", start)
    async with cluster_at(goes_deaf, tmp_path) as cluster:
        request = asyncio.create_task(watch() if verb == "watch" else cluster.list(Pod))
        while not (started if answer else peers):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        request.cancel()
        await asyncio.wait([request])
    left_open = sockets[0].fileno() != -1
    peers[0].transport.abort()
    assert not left_open
