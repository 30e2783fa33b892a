"""No reader takes another shard's objects for absent, and a cache is whole only if it must be."""

import contextlib

import pytest

from informers import Denied, Forbidden, Key, ObjectMeta, controller_reference
from informers.api.core_v1 import ConfigMap, Secret, ServiceAccount
from tests.scaling.support import Replica, parent, shard_of
from tests.support import eventually

SHARDS = 2


class Pair:
    """Two replicas, each with a parent that has a child. Only `one` runs the code under test."""

    def __init__(self, cluster, kubeconfig, namespace, reconcile=None, **options):
        self._cluster, self._namespace = cluster, namespace
        self.one = Replica(kubeconfig, namespace, reconcile, shards=SHARDS, **options)
        self._other = Replica(kubeconfig, namespace, shards=SHARDS).declare()
        self.manager, self.children = self.one.manager, self.one.manager.informer(Secret)

    @contextlib.asynccontextmanager
    async def running(self):
        async with self.manager, self._other.manager:
            await eventually(lambda: len(self.one.shards) == len(self._other.shards) == 1)
            self.ours, self.theirs = [await self._family(each) for each in (self.one, self._other)]
            await self.manager.settle()
            assert await self.sharded() == 2
            yield

    async def _family(self, replica):
        keys = (Key(self._namespace, f"p{number}") for number in range(50))
        key = next(each for each in keys if shard_of(each, SHARDS) in replica.shards)
        await self._cluster.create(parent(*key))
        owner = await self._cluster.get(ConfigMap, key)
        metadata = ObjectMeta(
            namespace=key.namespace,
            name=key.name,
            labels={"team": key.name},
            owner_references=[controller_reference(owner)],
        )
        return await self._cluster.create(Secret(metadata=metadata, type="example.com/login"))

    async def wake(self, step):
        await self._cluster.apply(parent(*self.ours.key, step=step))
        await self.manager.settle()

    async def sharded(self):
        return len(await self.one.ownership("sharded_informers"))


@pytest.fixture
def pair(cluster, control_plane, namespace):
    return lambda *reconcile, **options: Pair(
        cluster, control_plane.kubeconfig, namespace, *reconcile, **options
    )


@pytest.mark.parametrize("read", ["iterate", "index of the body", "late index"])
async def test_a_controller_finds_the_children_of_other_shards(read, pair, caplog):
    async def reconcile(obj, ctx):
        if obj.data:
            if read == "late index":
                indexes.append(both.children.index(lambda child: ["example.com/login"]))
            found = both.children if read == "iterate" else indexes[-1].get("example.com/login")
            counts.add(len(found))

    both, counts = pair(reconcile), set()
    indexes = [both.children.index(lambda child: [getattr(child, "type", "")])]
    both.one.declare(owns=[both.children])
    async with both.running():
        await both.wake("read")
        await eventually(lambda: counts)
    assert counts == {2}
    assert "ERROR" not in caplog.text


async def test_an_index_of_metadata_stays_sharded_until_another_shard_has_the_value(pair, cluster):
    async def reconcile(obj, ctx):
        if obj.data:
            counts.setdefault(obj.data["step"], set()).add(len(by_team.get(obj.metadata.name)))

    async def move(child, team):
        await cluster.patch(child, {"metadata": {"labels": {"team": team}}}, if_unchanged=False)
        await both.manager.settle()

    both, counts = pair(reconcile), {}
    by_team = both.children.index(lambda child: child.metadata.labels.values())
    both.one.declare(owns=[both.children], prune=True)
    async with both.running():
        await move(both.theirs, both.ours.metadata.name)
        await move(both.theirs, "another")
        await both.wake("apart")
        assert await both.sharded() == 2
        await move(both.theirs, both.ours.metadata.name)
        await both.wake("together")
        await eventually(lambda: "together" in counts)
        assert await both.sharded() == 1
    assert counts == {"apart": {1}, "together": {2}}


@pytest.mark.parametrize("callback", ["watches", "when"])
async def test_a_callback_finds_all_of_another_controllers_objects(
    callback, pair, cluster, namespace
):
    async def note(obj, ctx):
        woken.append(obj.metadata.name)

    async def nothing(obj, ctx):
        pass

    def exists(obj):
        return "asks" in obj.metadata.labels and both.children.get(both.theirs.key)

    def keys(account):
        own = [each.key for each in both.one.parents]  # its own source stays sharded
        return own if exists(account) else []

    both, woken = pair(), []
    both.manager.controller("children", both.children, nothing)
    if callback == "watches":
        options = {"watches": {both.manager.informer(ServiceAccount): keys}}
    else:
        options = {"when": lambda change: exists(change.object)}
    both.manager.controller("parents", both.one.parents, note, **options)
    async with both.running():
        woken.clear()
        metadata = ObjectMeta(namespace=namespace, name=both.ours.key.name, labels={"asks": ""})
        cls = ServiceAccount if callback == "watches" else ConfigMap
        await cluster.apply(cls(metadata=metadata))
        await both.manager.settle()
        assert (woken, await both.sharded()) == ([both.ours.key.name], 1)


async def test_a_validator_judges_by_every_shard(pair, cluster, namespace):
    async def unique(request):
        if both.children.get(request.key):
            raise Denied("a Secret has this name")

    both = pair(install_crds=True, webhook_listen="127.0.0.1:0")
    both.one.declare(owns=[both.children])
    both.manager.validator(ServiceAccount, unique)
    async with both.running():
        with pytest.raises(Forbidden, match="a Secret has this name"):
            metadata = ObjectMeta(namespace=namespace, name=both.theirs.key.name)
            await cluster.create(ServiceAccount(metadata=metadata))
