"""Replicas in one process, each with its own connection."""

import asyncio
from collections import Counter

import msgspec

from informers import Manager, connect
from informers.api.core_v1 import ConfigMap

# Work stops after 4 s without a renewal, which a loaded machine does not reach by accident.
DURATION = 6


def lifecycle_of(manager):
    return manager._lifecycle


class Replica:
    """Reconciles the ConfigMaps labelled `role=parent`, and notes which."""

    def __init__(self, kubeconfig, namespace, reconcile=None, **options):
        options = {"lease": "group", "lease_duration": DURATION, "preflight": False, **options}
        self.manager = Manager(connect(kubeconfig), namespace=namespace, **options)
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

    @property
    def ownership(self):
        return msgspec.to_builtins(lifecycle_of(self.manager).ownership())

    @property
    def shards(self):
        return {each["shard"] for each in self.ownership["shards"] if each["held_here"]}

    def metric(self, name, /, **labels):
        return self.manager.registry.get_sample_value(name, {"name": "group", **labels})


async def create_parents(cluster, namespace, count, prefix="p"):
    names = [f"{prefix}{number}" for number in range(count)]
    await asyncio.gather(*(cluster.create(parent(namespace, name)) for name in names))
    return names


def parent(namespace, name, **data):
    metadata = {"namespace": namespace, "name": name, "labels": {"role": "parent"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
