"""The hub and `Programmed`, with scripted agents on a virtual clock."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from informers import Condition, Key, replace
from informers_examples.gateway.control.conversation import REPLY_SECONDS, Conversation
from informers_examples.gateway.control.hub import Hub
from informers_examples.gateway.control.programmed import RECONNECT_SECONDS, judge_replicas
from informers_examples.gateway.protocol import FORMAT, Push, Reply, decode
from tests.gateway.objects import gateway, http, plan_for, route, rule, service

pytestmark = pytest.mark.looptime
EDGE = Key("shop", "edge")
WAS_TRUE = Condition(type="Programmed", status="True", reason="Programmed", observed_generation=1)
WAS_INVALID = replace(WAS_TRUE, status="False", reason="Invalid", message="b: no port")


def plan(port, generation=1):
    edge = gateway(http(port))
    return plan_for(replace(edge, metadata=replace(edge.metadata, generation=generation)))


def new_hub():
    hub = Hub(lambda key: None)
    hub.store(plan(80))
    return hub


class Agent:
    def __init__(self):
        self.pushes, self.replies = [], asyncio.Queue()

    async def receive(self, message):
        self.pushes.append(decode(message, Push))

    async def stream(self):
        while True:
            yield await self.replies.get()

    async def reply(self, error=None, *, to=-1):
        self.replies.put_nowait(Reply(FORMAT, self.pushes[to].serial, error))
        await asyncio.sleep(0.01)

    @property
    def ports(self):
        return [push.configuration.routing.ports[0].number for push in self.pushes]


@asynccontextmanager
async def connected(hub, name):
    agent, channel = Agent(), hub.channels[EDGE]
    with hub.joined(channel, name) as replica:
        conversation = Conversation(hub, channel, replica)
        agent.pushing = asyncio.create_task(conversation.push(agent.receive))
        listening = asyncio.create_task(conversation.listen(agent.stream()))
        await asyncio.sleep(0.01)
        yield agent
        agent.pushing.cancel()
        listening.cancel()


def programmed(hub, ready=0, written=None):
    now = asyncio.get_running_loop().time()
    return judge_replicas(hub.channels[EDGE], ready, written, now).verdict


async def test_a_slow_agent_delays_nobody_and_skips_to_the_latest():
    hub = new_hub()
    async with connected(hub, "quick") as quick, connected(hub, "slow") as slow:
        for port in (81, 82, 83):
            await quick.reply()
            hub.store(plan(port))
            await asyncio.sleep(0.01)
        assert (quick.ports, slow.ports) == ([80, 81, 82, 83], [80])
        await slow.reply()
        assert slow.ports == [80, 83]
        async with connected(hub, "late") as late:
            assert late.ports == [83]


async def test_an_agent_is_sent_only_the_backends_that_it_lacks():
    def with_endpoints(**numbers):
        services = [service(name, ("10.0.0.1", port)) for name, port in numbers.items()]
        return plan_for(gateway(), route("r", rule(a=1, b=1, c=1)), *services)

    hub = new_hub()
    hub.store(with_endpoints(a=1, b=1, c=1))
    async with connected(hub, "slow") as agent:
        hub.store_backends(with_endpoints(a=2, b=1, c=1), ["shop/a:80"])
        hub.store_backends(with_endpoints(a=2, b=2, c=1), ["shop/b:80"])
        await agent.reply()
        assert agent.pushes[1].configuration is None
        assert {name: each.endpoints[0][1] for name, each in agent.pushes[1].backends.items()} == {
            "shop/a:80": 2,
            "shop/b:80": 2,
        }
        hub.store(with_endpoints(a=2, b=2))
        hub.store_backends(latest := with_endpoints(a=3, b=2), ["shop/a:80"])
        await agent.reply()
        assert agent.pushes[2].configuration == latest.configuration


async def test_an_equal_plan_is_not_sent_and_a_forgotten_one_disconnects():
    hub = new_hub()
    async with connected(hub, "a") as agent:
        await agent.reply()
        hub.store(plan(80))
        await asyncio.sleep(1)
        assert agent.ports == [80]
        hub.forget(EDGE)
        await asyncio.wait_for(agent.pushing, 1)


async def test_an_error_is_never_hidden_and_leaves_with_its_replica():
    hub = new_hub()
    async with connected(hub, "a") as good:
        async with connected(hub, "b") as bad:
            await bad.reply("no port")
            await good.reply()
            assert programmed(hub)[1:] == (False, "Invalid", "b: no port")
        assert programmed(hub, written=WAS_INVALID).holds


async def test_a_new_generation_is_pending_until_every_replica_serves_it():
    hub = new_hub()
    async with connected(hub, "a") as a, connected(hub, "b") as b:
        await a.reply(), await b.reply()
        hub.store(plan(81, generation=2))
        await asyncio.sleep(0.01)
        await a.reply()
        await b.reply(to=0)
        assert programmed(hub, written=WAS_TRUE).message == "1 of 2 agents serve this generation"
        await b.reply()
        assert programmed(hub).holds
        assert programmed(hub, ready=3).reason == "Pending"


async def test_silence_is_an_error_until_the_reply_comes():
    hub = new_hub()
    async with connected(hub, "a") as agent:
        await asyncio.sleep(REPLY_SECONDS + 1)
        assert programmed(hub).message == "a: it has not replied for 30 s"
        await agent.reply()
        assert programmed(hub).holds


@pytest.mark.parametrize("written", [WAS_TRUE, WAS_INVALID])
async def test_a_new_leader_waits_for_agents_before_changing_its_mind(written):
    hub = new_hub()
    async with connected(hub, "a") as agent:
        await agent.reply()
        assert programmed(hub, ready=2, written=written).reason == written.reason
        await asyncio.sleep(RECONNECT_SECONDS)
        assert programmed(hub, ready=2, written=written).reason == "Pending"
