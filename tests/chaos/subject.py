"""What each replica runs: the DeploymentConfig controllers, a restless informer, and gauges."""

import asyncio
import contextlib
import ctypes
import gc
import os
import sys

from prometheus_client import Gauge

from informers import InformersError
from informers.api.core_v1 import ConfigMap
from informers_examples import deployments


def heap_blocks():
    gc.collect()
    return sys.getallocatedblocks()


class _MallocInfo(ctypes.Structure):
    """glibc's `struct mallinfo2`."""

    _fields_ = [("fields", ctypes.c_size_t * 10)]


def malloc_kib():
    """What is in use outside Python's small blocks: buffers, large tables and OpenSSL."""
    read = getattr(ctypes.CDLL(None), "mallinfo2", None)
    if read is None:
        return 0
    read.restype = _MallocInfo
    fields = read().fields
    mapped, in_arenas = fields[4], fields[7]
    return (mapped + in_arenas) // 1024


def sockets():
    found = 0
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            found += os.readlink(f"/proc/self/fd/{name}").startswith("socket:")
    return found


def setup(manager):
    async def come_and_go():
        """Enters and leaves an informer once a second, unless a ConfigMap "pause" exists."""
        while True:
            maps = manager.cluster.informer(ConfigMap, namespace=manager.namespace, resync=1)
            with contextlib.suppress(InformersError, TimeoutError):
                async with asyncio.timeout(1), maps:
                    async for _ in maps.changes():
                        pass
            await asyncio.sleep(0.1)
            while "pause" in switches:
                await switches.wait_for_deletion("pause")

    async def count_tasks():
        loop = asyncio.get_running_loop()
        gauge("tasks", lambda: len(asyncio.all_tasks(loop)))

    def pooled_sockets():
        """Idle, and taken in turn, so that Lease renewals keep as many as a burst once opened."""
        pools = manager.cluster.connection.api.transport.session._http.connector._conns
        return sum(each.is_connected() for pool in pools.values() for each, _ in pool)

    def gauge(name, measure):
        Gauge(f"chaos_{name}", name, registry=manager.registry).set_function(measure)

    deployments.setup(manager, allow_namespaces=())
    switches = manager.informer(ConfigMap, fields="metadata.name=pause")
    manager.task("come and go", come_and_go, leader_only=False)
    manager.task("count tasks", count_tasks, leader_only=False)
    gauge("heap_blocks", heap_blocks)
    gauge("malloc_kib", malloc_kib)
    gauge("sockets", lambda: sockets() - pooled_sockets())
    gauge("pooled_sockets", pooled_sockets)
