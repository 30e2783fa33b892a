"""Gives each LoadBalancer Service an address, and forwards its ports to the ready Pods."""

import asyncio
import random
from contextlib import AsyncExitStack, closing, suppress
from functools import partial
from ipaddress import ip_network

from informers import find_condition


class LoadBalancer:
    def __init__(self, cluster, pods):
        self._cluster, self._pods = cluster, pods
        self._free = map(str, ip_network("198.18.128.0/17").hosts())
        self._addresses = {}

    async def run(self, service):
        """Until it is cancelled, which is when the Service has gone or its spec has changed."""
        if service.spec.type != "LoadBalancer":
            return
        address = self._addresses.setdefault(service.metadata.uid, next(self._free))
        async with AsyncExitStack() as stack:
            for port in service.spec.ports:
                forward = partial(self._forward, service, port.target_port)
                stack.callback((await asyncio.start_server(forward, address, port.port)).close)
            status = {"status": {"loadBalancer": {"ingress": [{"ip": address}]}}}
            await self._cluster.patch(service, status, subresource="status", if_unchanged=False)
            await asyncio.Event().wait()

    async def _forward(self, service, port, client_reader, client_writer):
        ready = [
            pod.status.pod_ip
            for pod in self._pods
            if pod.metadata.namespace == service.metadata.namespace
            and service.spec.selector.items() <= pod.metadata.labels.items()
            and (condition := find_condition(pod.status.conditions, "Ready"))
            and condition.status == "True"
        ]
        with closing(client_writer), suppress(OSError, asyncio.CancelledError):
            if ready:
                reader, writer = await asyncio.open_connection(random.choice(ready), port)
                await asyncio.gather(_copy(client_reader, writer), _copy(reader, client_writer))


async def _copy(reader, writer):
    with closing(writer), suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
