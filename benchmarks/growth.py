"""What three operations cost at two sizes, the second ten times the first."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from benchmarks.process import Failed
from benchmarks.scenarios import Bench, Figures
from benchmarks.subjects.catalog import Subject
from informers import Key, ObjectMeta, resource_type
from informers.api.core_v1 import ConfigMap
from informers.client.call import Call
from informers.client.patches import patch_between
from informers.client.scope import Write
from informers.controller.gate import Gate
from informers.testing.offline import OfflineCluster


def measure(bench: Bench, subject: Subject) -> Figures:
    figures = {}
    for size, times in (("small", 1), ("large", 10)):
        figures[f"patch_{size}"] = _patch_per_record(300 * times)
        figures[f"gate_{size}"] = asyncio.run(_event_while_keys_wait(300 * times))
        figures[f"index_{size}"] = asyncio.run(_index_lookup(100 * times))
    return figures


def _microseconds(work: Callable[[], object], times: int) -> float:
    started = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - started) / times * 1e6


def _patch_per_record(records: int) -> float:
    """Every record of a status list changes, and they come in the opposite order."""
    old = [{"name": f"record-{number}", "count": 1} for number in range(records)]
    new = [{**each, "count": 2} for each in reversed(old)]
    bodies = [{"status": {"records": each}} for each in (old, new)]
    return _microseconds(lambda: patch_between(*bodies), 15_000 // records) / records


async def _event_while_keys_wait(keys: int) -> float:
    """Each key waits for a write that its watch has yet to show."""
    kind, released = resource_type(ConfigMap), list[Key]()
    async with OfflineCluster([]) as cluster:
        (cache := cluster.connection.cache(ConfigMap)).start()
        await cache.wait_until_synced()
        gate = Gate("c", [cluster.connection.watches], (), lambda key, _: released.append(key))
        server = cluster.connection.api.transport.session
        for number in range(keys):
            key, metadata = Key("a", str(number)), ObjectMeta(resource_version=str(number + 2))
            gate.expect(
                key, Write(server, Call("patch", kind), kind, key, "done", metadata=metadata)
            )
            gate.holds(key, lambda key: 0)
        cost = _microseconds(cache.reflectors[""].progress.fire, 1000)
        if len(gate.held) != keys or released:
            raise Failed(f"{len(gate.held)} keys waited instead of {keys}")
        gate.close()
        return cost


async def _index_lookup(namespaces: int) -> float:
    names = [f"team-{number}" for number in range(namespaces)]
    objects: Any = [ConfigMap(metadata=ObjectMeta(namespace=each, name=each)) for each in names]
    async with (
        OfflineCluster(objects) as cluster,
        cluster.informer(ConfigMap, namespaces=names) as it,
    ):
        by_name = it.index(lambda obj: [obj.metadata.name])
        if len(by_name.get(names[-1])) != 1:
            raise Failed("the index lacks an object")
        return _microseconds(lambda: by_name.get(names[-1]), 10_000)
