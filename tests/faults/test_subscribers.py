"""The store and `changes()` against a model: every subscriber's events add up to the state."""

import asyncio
import itertools
from contextlib import nullcontext
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from informers import Key, ObjectMeta, connect
from informers.api.core_v1 import ConfigMap
from informers.cache.changes import Backlog, Changes
from informers.cache.index import IndexTable
from informers.cache.informer import feed_of
from informers.cache.store import Snapshot, Store
from informers.tasks import Pacer
from tests.faults.support import Ledger, scripted, watching

NAMES = st.sampled_from("abcd")
STEPS = st.one_of(
    st.tuples(st.sampled_from(["write", "write", "delete", "recreate"]), NAMES),
    st.tuples(st.sampled_from(["lose the watch", "relist", "subscribe", "index"]), st.none()),
    st.tuples(st.sampled_from(["read", "turn"]), st.integers(1, 6)),
)


def parity(obj):
    return [int(obj.metadata.resource_version) % 2]


class RestsAfterEveryObject(Pacer):
    SLICE = -1


class Reader:
    """Reads as many changes as it has been allowed to."""

    def __init__(self, store):
        backlog = Backlog(list(store.objects.values()))
        store.subscribe(backlog)
        self.backlog, self.ledger, self.allowed = backlog, Ledger(), asyncio.Semaphore(0)
        self.task = asyncio.create_task(self._read(Changes(backlog, backlog.close)))

    async def _read(self, changes):
        versions = {}
        while await self.allowed.acquire():
            self.ledger.add(change := await anext(changes))
            version = int(change.object.metadata.resource_version)
            assert version >= versions.get(change.key, 0), "an object went back in time"
            versions[change.key] = version


class World:
    def __init__(self):
        self.server, self.store, self.versions = {}, Store(), itertools.count(1)
        self.readers, self.indexes = [Reader(self.store)], []
        self.watching, self.relisting = True, None

    async def take(self, step, argument):
        if step in ("write", "delete", "recreate"):
            self.change(step, Key("default", argument))
        elif step == "lose the watch":
            self.watching = False
        elif step == "relist":
            await self.finish_relisting()
            snapshot, self.watching = Snapshot(dict(self.server)), True
            self.relisting = asyncio.create_task(self.store.replace(snapshot))
        elif step == "subscribe":
            self.readers.append(Reader(self.store))
        elif step == "index":
            self.indexes.append(IndexTable(parity))
            self.store.add_index(self.indexes[-1])
        elif step == "read":
            for _ in range(argument):
                self.readers[argument % len(self.readers)].allowed.release()
        else:
            for _ in range(argument):
                await asyncio.sleep(0)

    def change(self, step, key):
        version, old = str(next(self.versions)), self.server.pop(key, None)
        if self.relisting is not None and not self.relisting.done():
            self.watching = False  # events never reach a store during its relist
        if step != "write" and self.watching:
            self.store.remove(key)
        if step != "delete":
            uid = old.metadata.uid if old and step == "write" else f"uid-{version}"
            metadata = ObjectMeta(
                namespace=key.namespace, name=key.name, uid=uid, resource_version=version
            )
            self.server[key] = ConfigMap(metadata=metadata)
            if self.watching:
                self.store.put(key, self.server[key])

    async def finish_relisting(self):
        if self.relisting is not None:
            await self.relisting

    def check_indexes(self):
        for index, value in itertools.product(self.indexes, (0, 1)):
            having = {key for key, obj in self.store.objects.items() if parity(obj) == [value]}
            assert set(index.keys.get(value, ())) == having


async def play(steps):
    world = World()
    for step in steps:
        await world.take(*step)
        world.check_indexes()
    if not world.watching:
        await world.take("relist", None)
    await world.finish_relisting()
    assert world.store.objects == world.server
    for reader in world.readers:
        for _ in range(100):
            reader.allowed.release()
        while len(reader.backlog) and not reader.task.done():  # noqa: ASYNC110
            await asyncio.sleep(0)
        assert not reader.task.done(), reader.task.exception()
        assert reader.ledger.objects == world.server


@settings(max_examples=100)
@given(st.lists(STEPS, min_size=15, max_size=50))
def test_events_add_up_to_the_state_whenever_a_subscriber_joins_or_reads(steps):
    with mock.patch("informers.cache.store.Pacer", RestsAfterEveryObject):
        asyncio.run(play(steps))


@scripted
async def test_a_stalled_reader_holds_one_change_for_each_object(server):
    async with watching(server) as maps:
        changes, ledger = maps.changes(), Ledger()
        ledger.add(await anext(changes))
        for turn in range(30):
            for number in range(50):
                server.put("a", number=str(number))
                server.put(f"brief-{turn}-{number}")
                server.delete(f"brief-{turn}-{number}")
            await asyncio.sleep(0.1)
            assert len(changes._backlog) == 1
        ledger.add(await anext(changes))
        assert ledger.state() == server.state()


@pytest.mark.parametrize("shared", [False, True])
@scripted
async def test_a_namespace_dropped_at_any_step_of_a_relist_leaves_no_ghost(server, shared):
    async def drop_after(turns):
        server.objects.clear()
        for name in "abc":
            server.put(name)
        async with (
            cluster.informer(ConfigMap, namespaces=["default"]) as maps,
            cluster.informer(ConfigMap, namespace="default") if shared else nullcontext(),
            Ledger().following(maps) as ledger,
        ):
            server.delete("a")
            server.put("c")
            server.put("d")
            server.history.clear()
            reflector = feed_of(maps).reflectors["default"]
            ticket = reflector.request_relist("test", at_once=True)
            for _ in range(turns):
                await asyncio.sleep(0)
            finished = reflector.requests_served >= ticket
            maps.set_namespaces([])
            await asyncio.sleep(1)
        assert ledger.state() == {}
        return finished

    with mock.patch("informers.cache.store.Pacer", RestsAfterEveryObject):
        async with connect(server.kubeconfig) as cluster:
            for turns in range(200):
                if await drop_after(turns):
                    return
    pytest.fail("the relist never finished")
