"""An informer against a model: every subscriber's events add up to the server's state."""

import asyncio
import itertools
import tempfile
from contextlib import nullcontext
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from informers import connect
from informers.api.core_v1 import ConfigMap
from tests.faults.support import Ledger, scripted, state_of, watching
from tests.internals import relists_yield_after_every_object
from tests.support import total

NAMES = st.sampled_from("abcd")
STEPS = st.one_of(
    st.tuples(st.sampled_from(["write", "write", "delete", "recreate"]), NAMES),
    st.tuples(st.sampled_from(["lose the watch", "relist", "subscribe", "index"]), st.none()),
    st.tuples(st.sampled_from(["read", "turn"]), st.integers(1, 6)),
)


def parity(obj):
    return [int(obj.metadata.resource_version) % 2]


class Reader:
    """Reads as many changes as it has been allowed to."""

    def __init__(self, informer):
        self.ledger, self.allowed = Ledger(), asyncio.Semaphore(0)
        self.task = asyncio.create_task(self._read(informer.changes()))

    async def _read(self, changes):
        versions = {}
        while await self.allowed.acquire():
            self.ledger.add(change := await anext(changes))
            version = int(change.object.metadata.resource_version)
            assert version >= versions.get(change.key, 0), "an object went back in time"
            versions[change.key] = version


class World:
    def __init__(self, server, informer):
        self.server, self.informer = server, informer
        self.readers, self.indexes, self.watching = [Reader(informer)], [], True

    async def take(self, step, argument):
        if step in ("write", "delete", "recreate"):
            self.change(step, argument)
        elif step == "lose the watch":
            self.watching = False
        elif step == "relist":
            await self.server.expire()
            self.watching = True
        elif step == "subscribe":
            self.readers.append(Reader(self.informer))
        elif step == "index":
            self.indexes.append(self.informer.index(parity))
        elif step == "read":
            for _ in range(argument):
                self.readers[argument % len(self.readers)].allowed.release()
        else:
            for _ in range(argument):
                await asyncio.sleep(0)

    def change(self, step, name):
        server, announced = self.server, len(self.server.history)
        if step != "write" and name in server.objects:
            server.delete(name)
        if step != "delete":
            server.put(name)
        if not self.watching:
            del server.history[announced:]

    def check_indexes(self):
        for index, value in itertools.product(self.indexes, (0, 1)):
            having = {obj.key for obj in self.informer if parity(obj) == [value]}
            assert set(index.keys_for(value)) == having


@scripted
async def play(server, steps):
    async with connect(server.kubeconfig) as cluster, cluster.informer(ConfigMap) as maps:
        world = World(server, maps)
        for step in steps:
            await world.take(*step)
            world.check_indexes()
        if not world.watching:
            await world.take("relist", None)
        for reader, _ in itertools.product(world.readers, range(200)):
            reader.allowed.release()
        await asyncio.sleep(1)
        world.check_indexes()
        assert state_of(maps) == server.state()
        for reader in world.readers:
            assert not reader.task.done(), reader.task.exception()
            assert reader.ledger.objects == {obj.key: obj for obj in maps}
            reader.task.cancel()


@settings(max_examples=100)
@given(st.lists(STEPS, min_size=15, max_size=50))
def test_events_add_up_to_the_state_whenever_a_subscriber_joins_or_reads(steps):
    with relists_yield_after_every_object(), tempfile.TemporaryDirectory() as directory:
        play(Path(directory), steps=steps)


def test_a_subscriber_or_an_index_may_join_at_any_step_of_a_relist(tmp_path):
    before = [("write", "b"), ("write", "c"), ("index", None), ("relist", None), ("turn", 40)]
    missed = [("lose the watch", None), ("delete", "a"), ("recreate", "b"), ("write", "c")]
    missed += [("write", "d"), ("relist", None)]
    joining = [("turn", 1), ("subscribe", None), ("read", 6)]
    with relists_yield_after_every_object():
        for turns in range(25):
            steps = [*before, *missed, *joining * turns, ("index", None), *joining * 10]
            play(tmp_path, steps=steps)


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
            assert total(maps.registry, "informer_queued_items") == 1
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
            await server.expire()
            for _ in range(turns):
                await asyncio.sleep(0)
            finished = server.requests[-1].verb == "watch"
            maps.set_namespaces([])
            await asyncio.sleep(1)
        assert ledger.state() == {}
        return finished

    with relists_yield_after_every_object():
        async with connect(server.kubeconfig) as cluster:
            for turns in range(200):
                if await drop_after(turns):
                    return
    pytest.fail("the relist never finished")
