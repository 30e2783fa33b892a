"""`informers watch`, as a process."""

import asyncio
import contextlib
import json
import os
import signal
import sys

import pytest

from tests.faults.scripted import ScriptedServer, answers, line, status, streams
from tests.support import config_map, eventually

DISCOVERY = {"resources": [{"name": "configmaps", "kind": "ConfigMap", "namespaced": True}]}


@contextlib.asynccontextmanager
async def watch(kubeconfig, *arguments, stdout=asyncio.subprocess.PIPE):
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "informers", "watch", "--kubeconfig", kubeconfig, *arguments),
        stdout=stdout,
        stderr=asyncio.subprocess.PIPE,
        limit=2**24,
    )
    try:
        async with asyncio.timeout(90):
            yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def read(process, count):
    events = [json.loads(await process.stdout.readline()) for _ in range(count)]
    return [(e["type"], e["object"]["metadata"]["name"]) if "object" in e else e for e in events]


@pytest.fixture
async def server(tmp_path):
    server = ScriptedServer(tmp_path)
    server.put("a")
    server.next["list"] = [answers(200, DISCOVERY)]
    await server.start()
    yield server
    await server.stop()


async def test_json_tells_what_happened_in_a_gap(cluster, fault_proxy, namespace):
    ours = {"test": "yes"}
    gone, reborn = [await cluster.create(config_map(namespace, name, ours)) for name in "ab"]
    arguments = ["cm", "-n", namespace, "-l", "test=yes", "-o", "json"]
    async with watch(fault_proxy.kubeconfig, *arguments) as process:
        assert await read(process, 3) == [("ADDED", "a"), ("ADDED", "b"), {"type": "SYNCED"}]
        fault_proxy.stall(times=0)
        await cluster.delete(gone)
        await cluster.delete(reborn)
        await cluster.create(config_map(namespace, "b", ours))
        fault_proxy.throttle(times=1)
        fault_proxy.expire(times=2)
        assert await read(process, 3) == [("DELETED", "a"), ("DELETED", "b"), ("ADDED", "b")]
        process.send_signal(signal.SIGINT)
        rest, errors = await process.communicate()
    assert (process.returncode, rest, b"Traceback" in errors) == (130, b"", False)


@pytest.mark.parametrize("output", ["json", "text"])
async def test_no_bytes_from_the_server_end_it(server, output):
    server.next["watch"] = [
        streams(b'{"type":"ADDED","obj'),
        streams(line("BOOKMARK", {}), b"garbage\n"),
        streams(line("ERROR", status(500))),
    ]
    async with watch(server.kubeconfig, "configmaps", "-o", output) as process:
        await eventually(lambda: len(server.times("watch")) == 4)
        for depth in [*range(300, 1000, 50), *range(960, 1000), 9_000]:
            server.put("a", b'"tree":' + b'{"a":' * depth + b"1" + b"}" * depth)
        server.put("big", text="x" * 6 * 10**6)
        server.put("last")
        while b"last" not in (printed := await process.stdout.readline()):
            assert printed, await process.stderr.read()


async def test_it_ends_as_soon_as_head_has_read_enough(server):
    reading, writing = os.pipe()
    async with watch(server.kubeconfig, "configmaps", "-o", "json", stdout=writing) as process:
        head = await asyncio.create_subprocess_exec(
            "head", "-n", "2", stdin=reading, stdout=asyncio.subprocess.PIPE
        )
        os.close(reading)
        os.close(writing)
        assert (await head.communicate())[0].endswith(b'{"type":"SYNCED"}\n')
        assert (await process.stderr.read(), await process.wait()) == (b"", 0)


async def test_a_reader_that_has_stalled_does_not_make_it_deaf_to_signals(server):
    server.put("big", text="x" * 10**6)
    reading, writing = os.pipe()
    async with watch(server.kubeconfig, "configmaps", "-o", "json", stdout=writing) as process:
        await asyncio.to_thread(os.read, reading, 1)
        process.terminate()
        assert await process.wait() == 143
    os.close(reading)
    os.close(writing)
