"""A status that says nothing new is not written, whatever the server has added or dropped."""

from collections.abc import Sequence

import pytest

from informers import InvalidRequest, ObjectMeta, Resource, ResourceStatus, Struct, Terminal
from informers.api.core_v1 import ConfigMap
from tests.faults.support import manager_on, scripted
from tests.support import config_map, install, names_in_memory


class Shard(Struct):
    name: str = ""
    lag: int = 0


class DatabaseStatus(ResourceStatus):
    phase: str = "Pending"
    shards: Sequence[Shard] = ()


class Database(Resource, api="tests.example.com/v1"):
    status: DatabaseStatus = DatabaseStatus()


async def test_defaults_that_the_server_fills_in_cause_no_write(
    manager, cluster, fault_proxy, namespace
):
    staged = {"phase": None, "shards": [Shard(name="a")]}

    async def reconcile(obj, ctx):
        ctx.set_status(**staged)

    await install(cluster, Database)
    databases = manager.informer(Database)
    controller = manager.controller("c", databases, reconcile)
    key = (await cluster.create(Database(metadata=ObjectMeta(name="d", namespace=namespace)))).key
    async with manager:
        for phase, writes in [(None, 1), ("Up", 2), (None, 3), (None, 3)]:
            staged["phase"] = phase
            controller.enqueue(key)
            await manager.settle()
            status = databases.get(key).status
            assert (status.phase, status.shards) == (phase or "Pending", (Shard(name="a", lag=0),))
            assert len(fault_proxy.writes) == writes


async def test_a_misspelt_field_is_invalid_and_its_error_is_short(cluster, namespace):
    obj = await cluster.create(config_map(namespace, "x", text='"long" ' * 1000))
    with pytest.raises(InvalidRequest, match=r'unknown field "date"') as refused:
        await cluster.patch(obj, {"date": {}})
    assert "long" not in str(refused.value)
    metadata = {"name": "x", "namespace": namespace}
    for mistake in ({"date": {}}, {"binaryData": {"a": "not base64"}}):
        with pytest.raises(InvalidRequest):
            await cluster.apply(
                {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, **mistake}
            )


@scripted
async def test_only_the_history_is_kept_of_a_deleted_key_that_was_given_up(server):
    async def reconcile(key, ctx):
        raise Terminal("Hopeless")

    manager, names = manager_on(server), {f"hopeless-{number}" for number in range(2100)}
    manager.key_controller("c", reconcile, source=manager.informer(ConfigMap))
    for name in names:
        server.put(name)
    async with manager:
        await manager.settle()
        assert names <= names_in_memory("default")
        for name in names:
            server.delete(name)
        await manager.settle()
        assert len(names & names_in_memory("default")) <= 2000 + 20
