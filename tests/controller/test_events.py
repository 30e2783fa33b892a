import base64
import logging

from informers import Conflict, ObjectMeta
from informers.api.core_v1 import Event, Secret
from tests.support import Widget, eventually, names_in_memory, widget


async def record(manager, cluster, namespace, messages):
    async def reconcile(obj, ctx):
        for message in messages:
            ctx.event("Noted", message)

    manager.controller("c", manager.informer(Widget), reconcile)
    await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        dropped = {
            cause: manager.registry.get_sample_value(
                "controller_events_dropped_total", {"controller": "c", "cause": cause}
            )
            for cause in ("spam", "failed")
        }
    return {e.message: e.count for e in await cluster.list(Event, namespace=namespace)}, dropped


async def test_repeats_are_counted_and_a_flood_is_dropped(manager, cluster, namespace):
    events, dropped = await record(manager, cluster, namespace, ["again"] * 30)
    assert (events, dropped) == ({"again": 25}, {"spam": 5, "failed": 0})


async def test_from_the_tenth_similar_message_on_they_combine(manager, cluster, namespace):
    events, _ = await record(manager, cluster, namespace, [f"m{n}" for n in range(1, 13)])
    assert events.pop("(combined from similar events): m12") == 3
    assert events == {f"m{n}": 1 for n in range(1, 10)}


async def test_a_refused_event_is_counted(manager, cluster, fault_proxy, namespace):
    fault_proxy.fail(403, resource="events")
    assert await record(manager, cluster, namespace, ["a"]) == ({}, {"spam": 0, "failed": 1})


async def test_a_conflict_that_quotes_a_secret_is_logged_without_it(
    manager, cluster, namespace, caplog
):
    caplog.set_level(logging.DEBUG, "informers.controller")
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        raise Conflict(f"{base64.b64decode(secrets.get('login').data['password'])} is taken")

    manager.controller("c", manager.informer(Widget), reconcile)
    metadata = ObjectMeta(name="login", namespace=namespace)
    await cluster.create(Secret(metadata=metadata, string_data={"password": "hunter2"}))
    await cluster.create(widget(namespace))
    async with manager:
        await eventually(lambda: "conflict 2: " in caplog.text)
    assert "conflict 1: b'[secret]' is taken" in caplog.text
    assert "hunter2" not in caplog.text


async def test_a_deleted_object_frees_what_was_remembered_of_it(manager, cluster, namespace):
    async def reconcile(obj, ctx):
        ctx.event("Noted", "hello")

    manager.controller("c", manager.informer(Widget), reconcile)
    objects = [await cluster.create(widget(namespace, f"w{number}")) for number in range(30)]
    async with manager:
        await manager.settle()
        assert len(names_in_memory(namespace)) == 30
        for obj in objects:
            await cluster.delete(obj)
        await manager.settle()
        assert len(names_in_memory(namespace)) == 20  # the history keeps the last deleted
