"""Replicas in one process, each with its own connection."""

import asyncio
from collections import Counter
from hashlib import blake2b

from informers import Manager, connect
from informers.api.core_v1 import ConfigMap
from tests.support import debug_state

# Work stops after 4 s without a renewal, which a loaded machine does not reach by accident.
DURATION = 6


def shard_of(key, shards):
    """Replicas of every release agree on this."""
    digest = blake2b(f"{key.namespace}/{key.name}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) % shards


class Replica:
    """Reconciles the ConfigMaps labelled `role=parent`, and notes which."""

    def __init__(self, kubeconfig, namespace, reconcile=None, **options):
        options = {"lease": "group", "lease_duration": DURATION, "preflight": False, **options}
        self.manager = Manager(
            connect(kubeconfig), namespace=namespace, listen="127.0.0.1:0", **options
        )
        self.parents = self.manager.informer(ConfigMap, labels={"role": "parent"})
        self.reconciled, self.latest = Counter(), {}
        self._reconcile = reconcile

    def declare(self, **options):
        self.manager.controller("parents", self.parents, self.reconcile, workers=4, **options)
        return self

    async def reconcile(self, parent, ctx):
        self.reconciled[parent.metadata.name] += 1
        self.latest[parent.metadata.name] = parent
        if self._reconcile:
            await self._reconcile(parent, ctx)

    async def ownership(self, field):
        return (await debug_state(self.manager))["ownership"][field]

    @property
    def shards(self):
        return {
            int(sample.labels["shard"])
            for family in self.manager.registry.collect()
            for sample in family.samples
            if sample.name == "shard_held" and sample.value
        }

    def metric(self, name, /, **labels):
        return self.manager.registry.get_sample_value(name, {"name": "group", **labels})


async def create_parents(cluster, namespace, count, prefix="p"):
    names = [f"{prefix}{number}" for number in range(count)]
    await asyncio.gather(*(cluster.create(parent(namespace, name)) for name in names))
    return names


def parent(namespace, name, **data):
    metadata = {"namespace": namespace, "name": name, "labels": {"role": "parent"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
