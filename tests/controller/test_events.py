from informers.api.core_v1 import Event
from tests.support import Widget, widget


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
