"""Reach a replica as `kubectl port-forward` would, given its Pod or its Lease."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

import aiohttp
from yarl import URL

from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import Pod
from informers.client.auth import NETWORK_ERRORS
from informers.client.call import Call
from informers.cluster import Cluster
from informers.coordination.observed import GROUP_LABEL, ROLE_LABEL, SHARD, SHARDS_ANNOTATION
from informers.coordination.ownership import shard_of
from informers.errors import InformersError
from informers.objects import Key, resource_type
from informers.text import printable

_USUAL_PORT = 8080
_PROTOCOL = {"Sec-WebSocket-Protocol": "v4.channel.k8s.io"}
_DATA, _ERROR = 0, 1


async def holders(cluster: Cluster, lease: Key, key: Key | None) -> list[Key]:
    """The Pods that may work on `key`, the likeliest first. With no key, all that work."""
    leader = await cluster.get(Lease, lease)
    group = await cluster.list(Lease, namespace=lease.namespace, labels={GROUP_LABEL: lease.name})
    shards = [each for each in group if each.metadata.labels.get(ROLE_LABEL) == SHARD]
    count = leader.metadata.annotations.get(SHARDS_ANNOTATION, "")
    if key is not None and count.isdecimal() and int(count):
        ending = f"-shard-{shard_of(key, int(count))}-of-{count}"
        shards = [each for each in shards if each.metadata.name.endswith(ending)]
    identities = filter(None, (each.spec.holder_identity for each in (*shards, leader)))
    pods = [Key(lease.namespace, each.rpartition("_")[0] or each) for each in identities]
    if not pods:
        raise InformersError(f"no replica holds the Lease {lease}")
    return list(dict.fromkeys(pods))


@contextlib.asynccontextmanager
async def forwarded(cluster: Cluster, key: Key, port: int | None) -> AsyncIterator[URL]:
    """A loopback address that leads to the Pod's manager, for one connection."""
    port = port or _port_of(await cluster.get(Pod, key))
    call = Call("get", resource_type(Pod), key.namespace, key.name, "portforward")
    session, problem = cluster.connection.api.transport.session, bytearray()
    try:
        socket = await session.open_websocket(f"{call.path}?ports={port}", headers=_PROTOCOL)
    except NETWORK_ERRORS as error:  # Its text may hold the request's headers.
        status = getattr(error, "status", None)
        hint = ": it takes get and create on pods/portforward" if status == 403 else ""
        why = f"the API server answered {status}{hint}" if status else "the connection failed"
        raise InformersError(f"cannot forward a port of the Pod {key}: {why}") from None

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(*NETWORK_ERRORS):
            await socket.send_bytes(bytes([_DATA]) + await reader.readuntil(b"\r\n\r\n"))
            opened = set[int]()
            async for message in socket:
                if message.type is not aiohttp.WSMsgType.BINARY or not message.data:
                    continue
                channel = message.data[0]
                # Each channel starts with the number of its port.
                payload = message.data[1 if channel in opened else 3 :]
                opened.add(channel)
                if channel == _ERROR:
                    problem.extend(payload[: 2000 - len(problem)])
                else:
                    writer.write(payload)
                    await writer.drain()

    async with socket:
        server = await asyncio.start_server(relay, "127.0.0.1", 0)
        try:
            yield URL.build(
                scheme="http", host="127.0.0.1", port=server.sockets[0].getsockname()[1]
            )
        except InformersError:
            if not problem:
                raise
            said = printable(problem.decode(errors="replace"))
            raise InformersError(f"cannot reach port {port} of the Pod {key}: {said}") from None
        finally:
            server.close()


def _port_of(pod: Pod) -> int:
    """`informers manifests` gives the manager's port this name."""
    ports = (port for container in pod.spec.containers for port in container.ports or ())
    return next((each.container_port for each in ports if each.name == "metrics"), _USUAL_PORT)
