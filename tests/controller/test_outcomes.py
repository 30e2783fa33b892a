"""However a reconcile ends, its condition tells the truth."""

import asyncio
import logging

import pytest
from kubernetes_asyncio.client import V1ConfigMap

from informers import (
    Blocked,
    Conflict,
    Key,
    Manager,
    Resource,
    Terminal,
    UsageError,
    find_condition,
    from_dict,
)
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap
from informers.testing import reconcile_once
from tests.support import Widget, WidgetStatus, config_map, eventually, widget


async def fail(error):
    raise error


async def in_a_group(*errors):
    async with asyncio.TaskGroup() as group:
        for error in errors:
            group.create_task(fail(error))


async def from_terminal(ctx):
    raise ValueError("wrapped") from Terminal("BadSpec", "too big")


async def cancelled(ctx):
    future = asyncio.Future()
    future.cancel()
    await future


async def wrong_type(ctx):
    ctx.set_status(size="large")


async def wrong_type_and_blocked(ctx):
    ctx.set_status(size=object())
    raise Blocked("Waiting")


ENDINGS = {
    "from-terminal": (from_terminal, "BadSpec", "too big"),
    "key-as-message": (lambda ctx: fail(Blocked("Missing", Key("a", "b"))), "Missing", "a/b"),
    "surrogate": (lambda ctx: fail(Blocked("Bad", "bad \udcff name")), "Bad", "bad ? name"),
    "group-blocked": (lambda ctx: in_a_group(Blocked("Missing", "it")), "Missing", "it"),
    "group-mixed": (
        lambda ctx: in_a_group(Blocked("Missing"), KeyError("k")),
        "ReconcileError",
        "Missing; KeyError (see the log",
    ),
    "cancelled": (cancelled, "ReconcileError", "something that was cancelled"),
    "wrong-type": (wrong_type, "ReconcileError", "status.size: Expected"),
    "unsendable": (wrong_type_and_blocked, "ReconcileError", "cannot send a object"),
}


async def test_the_condition_names_the_cause(manager, cluster, namespace):
    async def reconcile(obj, ctx):
        await ENDINGS[obj.metadata.name][0](ctx)

    widgets = manager.informer(Widget)
    manager.controller("c", widgets, reconcile, condition="Ready")
    async with manager:
        for name, (_, reason, message) in ENDINGS.items():
            key = (await cluster.create(widget(namespace, name))).key
            async with asyncio.timeout(45):
                obj = await widgets.wait_for(key, lambda obj: obj.status.conditions)
            ready = find_condition(obj.status.conditions, "Ready")
            assert (ready.status, ready.reason) == ("False", reason), name
            assert message in ready.message


def declaring(cls, reconcile, **options):
    return lambda manager: manager.controller("c", manager.informer(cls), reconcile, **options)


async def nothing(obj, ctx):
    pass


async def test_a_conflict_inside_a_task_group_is_still_a_conflict():
    setup = declaring(Widget, lambda obj, ctx: in_a_group(Conflict("stale")), condition="Ready")
    with pytest.raises(Conflict):
        await reconcile_once(setup, widget("shop"))


async def test_a_status_may_be_optional():
    class Bare(Resource, api="tests.example.com/v1", kind="Widget"):
        status: WidgetStatus | None = None

    obj = from_dict(Bare, {"metadata": {"name": "w"}})
    outcome = await reconcile_once(declaring(Bare, nothing, condition="Ready"), obj)
    assert outcome.object.status.conditions[0].status == "True"


async def test_a_built_in_kind_keeps_its_own_observed_generation():
    given = {"metadata": {"name": "d", "generation": 2}, "status": {"observedGeneration": 1}}
    setup = declaring(Deployment, nothing, condition="Audited")
    status = (await reconcile_once(setup, from_dict(Deployment, given))).object.status
    assert (status.observed_generation, status.conditions[0].type) == (1, "Audited")


async def test_a_model_can_be_finalized(manager, cluster, namespace):
    finalized = []

    async def finalize(obj, ctx):
        finalized.append(obj.metadata.name)

    models = manager.informer(V1ConfigMap, labels={"a": "b"})
    manager.controller("c", models, nothing, finalize=finalize)
    obj = await cluster.create(config_map(namespace, "x", {"a": "b"}))
    async with manager:
        await eventually(lambda: models.get(obj.key).metadata.finalizers)
        await cluster.delete(obj)
        await manager.settle()
    assert finalized == ["x"]
    assert await cluster.list(ConfigMap, namespace=namespace, labels={"a": "b"}) == []


async def test_the_log_keeps_the_callers_own_fields(caplog):
    async def reconcile(obj, ctx):
        ctx.log.warning("hello", extra={"order": 7})

    with caplog.at_level(logging.WARNING):
        await reconcile_once(declaring(Widget, reconcile), widget("shop"))
    assert [(record.order, record.key) for record in caplog.records] == [(7, "shop/w")]


async def test_settling_a_manager_that_was_never_started_is_refused():
    with pytest.raises(UsageError, match="async with manager"):
        await Manager().settle()


async def test_settling_waits_for_the_start(manager, cluster, namespace):
    widgets = manager.informer(Widget)
    manager.controller("c", widgets, nothing, condition="Ready")
    key = (await cluster.create(widget(namespace))).key
    running = asyncio.create_task(manager.run())
    try:
        await manager.settle()
        assert widgets.get(key).status.conditions
    finally:
        manager.stop()
        await running
