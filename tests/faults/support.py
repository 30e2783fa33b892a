import asyncio
import contextlib
import functools
import inspect
import itertools
import random
import warnings

from informers import Manager, connect
from informers.api.core_v1 import ConfigMap
from tests.faults.scripted import ScriptedServer
from tests.workqueue.support import run_virtually


def scripted(test):
    """Run an async test on a virtual clock, with seeded jitter and a `server` that holds "a"."""

    @functools.wraps(test)
    def run(tmp_path, **fixtures):
        async def main():
            server = ScriptedServer(tmp_path)
            server.put("a")
            await server.start()
            try:
                async with asyncio.timeout(24 * 3600):
                    await test(server, **fixtures)
            finally:
                await server.stop()

        state = random.getstate()
        random.seed(test.__name__)
        try:
            with warnings.catch_warnings():  # the loop's wait for its threads expires at once
                warnings.filterwarnings("ignore", "The executor did not finish")
                run_virtually(main())
        finally:
            random.setstate(state)

    server, *fixtures = inspect.signature(test).parameters.values()
    run.__signature__ = inspect.Signature([server.replace(name="tmp_path"), *fixtures])
    del run.__wrapped__
    return run


def state_of(objects):
    return {o.metadata.name: (o.metadata.uid, o.metadata.resource_version) for o in objects}


class Ledger:
    """Adds up a subscriber's events, and refuses one that does not follow from the last."""

    def __init__(self):
        self.objects, self.events = {}, []

    def add(self, change):
        known, new = self.objects.get(change.key), change.object
        self.events.append((change.type, change.key.name))
        if change.type == "ADDED":
            assert known is None, f"{change.key} was added twice"
        else:
            assert known is not None, f"{change.key} was {change.type} but never added"
            assert known.metadata.uid == new.metadata.uid
        if change.type == "MODIFIED":
            assert change.old is known
        if change.type == "DELETED":
            del self.objects[change.key]
        else:
            self.objects[change.key] = new

    def state(self):
        return state_of(self.objects.values())

    @contextlib.asynccontextmanager
    async def following(self, informer):
        async def read(changes):
            async for change in changes:
                self.add(change)

        reader = asyncio.create_task(read(informer.changes()))
        try:
            yield self
        finally:
            reader.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await reader


@contextlib.asynccontextmanager
async def watching(server, cls=ConfigMap, **options):
    """An informer that must equal the server when the block ends, as must its events."""
    async with (
        connect(server.kubeconfig) as cluster,
        cluster.informer(cls, namespace="default", **options) as informer,
        Ledger().following(informer) as ledger,
    ):
        informer.ledger, informer.registry = ledger, cluster.registry
        yield informer
        await asyncio.sleep(0.1)
        unfit = {key.name for key in informer.set_aside}
        wanted = {name: state for name, state in server.state().items() if name not in unfit}
        assert {name: s for name, s in state_of(informer).items() if name not in unfit} == wanted
        assert ledger.state() == state_of(informer)


def manager_on(server, **options):
    """A manager of the namespace "default", which serves its probes and debug routes."""
    options = {"listen": "127.0.0.1:0", "preflight": False, "grace_period": 0, **options}
    return Manager(connect(server.kubeconfig), namespace="default", **options)


def gaps(times):
    return [later - earlier for earlier, later in itertools.pairwise(times)]
