"""What the routes and the history tell when many keys fail, or one has run very often."""

import asyncio
import json

import pytest

from informers import Blocked, Key, Manager
from informers.api.core_v1 import ConfigMap
from tests.debugging.test_history import error_shown, explain, raising
from tests.faults.support import manager_on, scripted
from tests.support import Widget, config_map, debug_state, eventually, fetch, widget


async def listing(manager, **query):
    return json.loads((await fetch(manager, "/debug/attention", **query))[1])


def incident(manager):
    """Sixty keys are blocked for one reason, and then one crashes."""

    async def reconcile(key, ctx):
        if key.name == "crash":
            raise KeyError("price")
        raise Blocked("NoDatabase", f"{key.name} waits")

    controller = manager.key_controller("c", reconcile)
    for number in range(60):
        controller.enqueue(Key(f"team-{number % 2}", f"shop-{number:02}"))
    controller.enqueue(Key("zoo", "crash"))


@scripted
async def test_keys_are_grouped_filtered_and_paged(server):
    incident(manager := manager_on(server))
    async with manager:
        await asyncio.sleep(1)
        first, second = await listing(manager), await listing(manager, offset="50")
        crash, blocked = first["groups"]
        assert (crash["count"], crash["cause"].split(":")[0]) == (
            1,
            "KeyError at debugging/test_incidents.py",
        )
        assert (blocked["count"], blocked["cause"]) == (60, "NoDatabase")
        keys = [each["key"] for each in first["keys"] + second["keys"]]
        assert (keys[0], len(set(keys))) == ("zoo/crash", 61)
        assert (await debug_state(manager))["attention"][0]["key"] == "zoo/crash"
        for query, total in [
            ({"namespace": "team-1"}, 30),
            ({"state": "backing_off"}, 1),
            ({"text": "PRICE"}, 1),
            ({"cause": "NoDatabase", "text": "shop-0"}, 10),
            ({"controller": "other"}, 0),
        ]:
            assert (await listing(manager, **query))["total"] == total
        assert "whole number" in (await listing(manager, offset="-1"))["error"]
        steps = (await debug_state(manager))["controllers"][0]["steps"]
        assert (steps[-1]["blocked"], steps[-1]["success"]) == (60, 0)


@scripted
async def test_a_chart_covers_ten_minutes(server):
    manager = manager_on(server)
    manager.key_controller("c", raising(Blocked("No"))).enqueue(Key("default", "k"))
    async with manager:
        counts = []
        for seconds in (595, 10):
            await asyncio.sleep(seconds)
            steps = (await debug_state(manager))["controllers"][0]["steps"]
            counts.append((len(steps), sum(step["blocked"] for step in steps)))
    assert counts == [(60, 1), (60, 0)]


async def test_the_last_write_and_failure_outlast_other_reconciles(
    manager, cluster, namespace, ask
):
    async def reconcile(obj, ctx):
        await ctx.apply(config_map(namespace, "child", size=str(obj.spec.size), fixed="yes"))
        ctx.set_status(size=obj.spec.size)
        if trouble:
            raise trouble.pop()

    async def daemon(obj, ctx):
        await asyncio.Event().wait()

    stored, trouble = await cluster.create(widget(namespace)), []
    widgets, owns = manager.informer(Widget), [manager.informer(ConfigMap)]
    controller = manager.controller("c", widgets, reconcile, owns=owns)
    manager.daemon("d", widgets, daemon)
    async with manager:
        await manager.settle()
        await cluster.patch(stored, {"spec": {"size": 2}}, if_unchanged=False)
        for errors in [[], [ValueError("once")], *[[Blocked("No")], []] * 10, *[[]] * 30]:
            await manager.settle()
            trouble += errors
            controller.enqueue(stored.key)
        await manager.settle()
        found = await ask(manager).explain("w")
    history = found["history"]
    assert len(history) == 8 and history[0]["repeats"] >= 30
    assert history[-2]["error"] == "ValueError: once"
    assert history[-1]["changed"] == [
        f"data.size of ConfigMap {namespace}/child",
        f"status.size of Widget {namespace}/w",
    ]
    assert found["children"] == [f"ConfigMap {namespace}/child"]
    assert [(each["controller"], each["state"]) for each in found["daemons"]] == [("d", "running")]


@scripted
async def test_a_timeout_keeps_where_it_hung(server):
    async def call_the_bank():
        await asyncio.Event().wait()

    async def reconcile(key, ctx):
        await asyncio.gather(call_the_bank())

    manager = manager_on(server)
    manager.key_controller("c", reconcile, timeout=2).enqueue(Key("default", "k"))
    async with manager:
        await asyncio.sleep(3)
        assert (await explain(manager, "k"))["history"][0]["raised_at"][
            "function"
        ] == "call_the_bank"


@scripted
async def test_each_exception_of_a_chain_has_its_line(server):
    def parse():
        raise KeyError("price")

    async def quote():
        try:
            parse()
        except KeyError as error:
            raise ValueError("no quote") from error

    async def reconcile(key, ctx):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(quote())

    manager = manager_on(server)
    manager.key_controller("c", reconcile).enqueue(Key("default", "k"))
    async with manager:
        await asyncio.sleep(0.001)
        run = (await explain(manager, "k"))["history"][0]
    assert run["raised_at"]["function"] == "quote"
    assert [(each["error"], each["raised_at"]["function"]) for each in run["chain"]] == [
        ("ValueError: no quote", "quote"),
        ("KeyError: 'price'", "parse"),
    ]


@pytest.mark.parametrize(
    "text",
    ['{"kind": "quota", "retry": 3}', '{"data": null, "metadata": {"request": "7"}}'],
)
@scripted
async def test_another_services_json_stays_readable(server, text):
    assert await error_shown(server, raising(ValueError(text))) == f"ValueError: {text}"


async def test_a_failing_key_stays_listed_while_it_is_tried_again(cluster, namespace):
    async def reconcile(key, ctx):
        if not retried.is_set() and not failed:
            failed.append(key)
            raise ValueError
        retried.set()
        await asyncio.Event().wait()

    failed, retried = [], asyncio.Event()
    manager = Manager(cluster, namespace=namespace, listen="127.0.0.1:0", grace_period=0)
    manager.key_controller("c", reconcile).enqueue(Key("default", "k"))
    async with manager:
        await eventually(retried.is_set)
        assert (await listing(manager))["total"] == 1
