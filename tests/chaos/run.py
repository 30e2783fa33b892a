"""Two replicas and three informers behind a fault proxy, while everything goes wrong."""

import asyncio
import contextlib
from collections import Counter
from random import Random

from informers import connect
from informers.api.core_v1 import ConfigMap, ReplicationController
from informers.testing import FaultProxy, SimulatedNode
from tests.chaos.replica import Replica
from tests.chaos.workload import OURS, PATIENCE, Workload
from tests.faults.support import Ledger, state_of
from tests.support import eventually

CONFIGS = 3
SECONDS_PER_SERVER_KILL = 75
SECONDS_PER_CONTROLLER_KILL = 25
FAULTS = {
    "cut": lambda proxy, random: proxy.drop(times=random.randint(0, 3)),
    "clean close": lambda proxy, random: proxy.drop(clean=True, times=random.randint(0, 6)),
    "stall": lambda proxy, random: proxy.stall(verb=random.choice(["watch", "write"])),
    "delay": lambda proxy, random: proxy.delay(random.uniform(0.1, 2), verb="watch"),
    "throttle": lambda proxy, random: proxy.throttle(times=random.randint(1, 5)),
    "5xx": lambda proxy, random: proxy.fail(random.choice([500, 503, 504]), times=4),
    "expire": lambda proxy, random: proxy.expire(random.choice(["event", "status"]), times=6),
    "lost response": lambda proxy, random: proxy.lose_response(times=random.randint(1, 4)),
}


class Chaos:
    """The seed fixes every choice, though not how the processes happen to interleave."""

    def __init__(self, plane, namespace, directory, seed, *flags):
        self._plane, self._namespace, self._directory = plane, namespace, directory
        self._seed, self._flags = seed, flags
        self._observers, self._storms = [], 0
        self.happened = Counter()

    @contextlib.asynccontextmanager
    async def running(self):
        plane, namespace = self._plane, self._namespace
        async with contextlib.AsyncExitStack() as stack:
            enter = stack.enter_async_context
            self._proxy = await enter(FaultProxy(plane))
            self.cluster = await enter(connect(plane.kubeconfig))
            flags = ("--kubeconfig", self._proxy.kubeconfig, "-n", namespace, "--install-crds")
            flags += ("--lease", f"{namespace}/chaos", "--lease-duration", "5", *self._flags)
            self.victim = Replica(self._directory / "victim.log", *flags)
            self.survivor = Replica(self._directory / "survivor.log", *flags)
            for replica in (self.victim, self.survivor):  # so the victim leads at first
                stack.push_async_callback(replica.kill)
                await replica.start()
                await replica.until_ready()
            await enter(SimulatedNode(self.cluster, namespace=namespace))
            versions = await enter(
                self.cluster.informer(ReplicationController, namespace=namespace)
            )
            self._audit = await enter(Ledger().following(versions))
            self.workload = Workload(self.cluster, namespace, versions)
            proxied = await enter(connect(self._proxy.kubeconfig))
            for mode in ("watch", "stream", "poll"):
                options = {"namespace": namespace, "labels": OURS, "mode": mode, "poll_interval": 1}
                informer = await enter(proxied.informer(ConfigMap, **options))
                self._observers.append((informer, await enter(Ledger().following(informer))))
            yield self

    async def storm(self, seconds):
        """Write and break things for so long, then check that nothing was lost or done twice."""
        self._storms += 1
        self._audit.events.clear()
        over = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.workload.churn(self._random("churn"), over))
            for name in (f"app{self._storms}{letter}" for letter in "abcdefgh"[:CONFIGS]):
                tasks.create_task(self.workload.edit(name, self._random(name), over))
            tasks.create_task(self._break_requests(self._random("faults"), over))
            await asyncio.gather(
                self._now_and_then(self._kill_server, seconds, SECONDS_PER_SERVER_KILL),
                self._now_and_then(self._kill_controller, seconds, SECONDS_PER_CONTROLLER_KILL),
            )
            over.set()
        await self._check()

    async def _check(self):
        await self.workload.check()
        assert not [event for event in self._audit.events if event[0] == "DELETED"]
        listed = await self.cluster.list(ConfigMap, namespace=self._namespace, labels=OURS)
        for informer, ledger in self._observers:
            await self._until_equal(informer, ledger, state_of(listed))
        await self.survivor.until_ready()
        for replica in (self.victim, self.survivor):
            _, traceback, rest = replica.log.read_text().partition("Traceback")
            assert not traceback, rest[:3000]

    async def _until_equal(self, informer, ledger, wanted):
        await eventually(lambda: state_of(informer) == ledger.state() == wanted, PATIENCE)

    def _random(self, purpose):
        return Random(f"{self._seed} {self._storms} {purpose}")

    async def _break_requests(self, random, over):
        while not over.is_set():
            for name in random.sample(sorted(FAULTS), len(FAULTS)):
                with FAULTS[name](self._proxy, random) as fault, contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(over.wait(), random.uniform(0.3, 2))
                self.happened[name] += fault.hits > 0
            self._proxy.requests.clear()
            self._proxy.writes.clear()
            with contextlib.suppress(TimeoutError):  # a lull, in which rollouts get under way
                await asyncio.wait_for(over.wait(), random.uniform(2, 10))

    async def _now_and_then(self, action, seconds, period):
        """Once in each period, and at least once."""
        random, clock = self._random(action.__name__), asyncio.get_running_loop().time
        count, start = max(1, round(seconds / period)), clock()
        for number in range(count):
            moment = start + (number + random.uniform(0.2, 0.6)) * seconds / count
            await asyncio.sleep(moment - clock())
            await action()
        await asyncio.sleep(start + seconds - clock())

    async def _kill_server(self):
        self.happened["API server kill"] += 1
        await self._plane.kill_api_server()
        await self._plane.start_api_server()

    async def _kill_controller(self):
        self.happened["controller kill"] += self.victim.alive
        await self.victim.kill()
        await self.victim.start()
