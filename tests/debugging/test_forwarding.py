"""`informers explain --pod` and `--lease`, through the real API server to a stand-in kubelet."""

import asyncio
import contextlib
import socket

import pytest
from aiohttp import web

from informers import Key, Manager, connect
from tests.auth.servers import Server
from tests.debugging.test_explain_command import explain
from tests.debugging.test_incidents import incident
from tests.support import debug_state, eventually

pytestmark = pytest.mark.usefixtures("restored_logging")


@contextlib.asynccontextmanager
async def kubelet(managers):
    """It speaks the kubelet's WebSocket protocol, and leads each Pod's port 8080 to its manager."""

    async def forward(request):
        channel = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await channel.prepare(request)
        port = int(request.query["port"])
        for number in (0, 1):
            await channel.send_bytes(bytes([number]) + port.to_bytes(2, "little"))
        if port != 8080:
            await channel.send_bytes(b"\x01connection refused")
            return channel
        url = managers[request.path.rpartition("/")[2]].url
        reader, writer = await asyncio.open_connection("127.0.0.1", url.rpartition(":")[2])
        with contextlib.closing(writer):
            writer.write((await channel.receive_bytes())[1:])

            async def answer():
                while data := await reader.read(1000):
                    await channel.send_bytes(b"\x00" + data)

            answering = asyncio.create_task(answer())
            await channel.receive()
            answering.cancel()
        return channel

    runner = web.ServerRunner(web.Server(forward), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=Server().context).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def place(cluster, namespace, names, port):
    status = {
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
    }
    head = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": namespace}}
    node = await cluster.create({**head, "status": status})
    for name in names:
        spec = {"nodeName": namespace, "containers": [{"name": "manager", "image": "none"}]}
        metadata = {"name": name, "namespace": namespace}
        await cluster.create({**head, "kind": "Pod", "metadata": metadata, "spec": spec})
    return node


@pytest.mark.parametrize("shards", [None, 4])
async def test_it_reaches_the_replica_that_does_the_work(
    shards, control_plane, cluster, namespace, monkeypatch
):
    managers, lease = {}, f"{namespace}/lock"
    flags = ["--kubeconfig", str(control_plane.kubeconfig)]
    async with contextlib.AsyncExitStack() as stack:
        for name in ("one", "two"):
            monkeypatch.setattr(socket, "gethostname", lambda name=name: name)
            manager = managers[name] = Manager(
                connect(control_plane.kubeconfig),
                namespace=namespace,
                listen="127.0.0.1:0",
                lease=lease,
                shards=shards,
            )
            incident(manager)
            await stack.enter_async_context(manager)
            await eventually(lambda: managers["one"].is_leader)
        node = await place(
            cluster, namespace, managers, await stack.enter_async_context(kubelet(managers))
        )
        stack.push_async_callback(cluster.delete, node)

        async def has_failed():
            return (await debug_state(managers["one"]))["attention_total"] == 61

        await eventually(has_failed)
        key = await explain("c", str(Key("zoo", "crash")), "--lease", lease, *flags)
        assert "KeyError: 'price'" in key.stdout, key.output
        listed = await explain("--lease", "lock", "-n", namespace, *flags)
        assert "    60  blocked  c: NoDatabase" in listed.stdout, listed.output
        other = await explain("--pod", f"{namespace}/two", *flags)
        assert ("Of 4 shards" if shards else "This replica does no work: one_") in other.stderr
        closed = await explain("--pod", f"{namespace}/two", "--port", "1", *flags)
        assert (closed.exit_code, "connection refused" in closed.stderr) == (1, True)
