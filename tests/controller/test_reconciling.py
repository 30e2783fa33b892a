import asyncio

from informers import (
    Blocked,
    Key,
    Manager,
    Terminal,
    find_condition,
    from_dict,
    generation_changed,
)
from informers.api.core_v1 import ConfigMap, Event, Pod
from tests.support import Widget, config_map, eventually, widget


async def ready(cluster, obj):
    return find_condition((await cluster.get(Widget, obj.key)).status.conditions, "Ready")


def declare_parts(manager):
    async def reconcile(obj, ctx):
        for part in obj.spec.parts:
            await ctx.apply(config_map("", part, size=str(obj.spec.size)))
        ctx.set_status(size=obj.spec.size)

    owns = [manager.informer(ConfigMap)]
    manager.controller(
        "parts", manager.informer(Widget), reconcile, owns=owns, condition="Ready", prune=True
    )


async def test_children_are_made_repaired_and_pruned(manager, cluster, namespace):
    declare_parts(manager)
    obj = await cluster.create(widget(namespace, parts=["a", "b", "c"], size=2))
    async with manager:
        await manager.settle()
        a, b = [await cluster.get(ConfigMap, Key(namespace, name)) for name in "ab"]
        assert a.metadata.controller.uid == obj.metadata.uid
        await cluster.patch(a, {"data": {"size": "drift", "foreign": "stays"}})
        await cluster.delete(b)
        await cluster.patch(obj, {"spec": {"parts": ["a", "b"]}}, if_unchanged=False)
        await manager.settle()
    children = await cluster.list(ConfigMap, namespace=namespace)
    assert {c.metadata.name: c.data for c in children if c.metadata.controller} == {
        "a": {"size": "2", "foreign": "stays"},
        "b": {"size": "2"},
    }
    status = (await cluster.get(Widget, obj.key)).status
    assert (status.size, status.observed_generation, status.conditions[0].status) == (2, 2, "True")


async def test_a_restart_with_nothing_to_do_only_lists_and_watches(manager, fault_proxy, namespace):
    declare_parts(manager)
    await manager.cluster.create(widget(namespace, parts=["a"]))
    async with manager:
        await manager.settle()
    fault_proxy.requests.clear()
    again = Manager(manager.cluster, namespace=namespace)
    declare_parts(again)
    async with again:
        await again.settle()
    ours = [
        each
        for each in fault_proxy.requests
        if each.resource in ("widgets", "configmaps", "events")
    ]
    assert {request.verb for request in ours} == {"list", "watch"}


async def test_another_controllers_child_is_left_alone(manager, cluster, namespace):
    declare_parts(manager)
    async with manager:
        await cluster.create(widget(namespace, "first", parts=["a"]))
        await manager.settle()
        second = await cluster.create(widget(namespace, "second", parts=["a"], size=9))
        assert (
            "controlled by Widget first"
            in (await eventually(lambda: ready(cluster, second))).message
        )
    assert (await cluster.get(ConfigMap, Key(namespace, "a"))).data == {"size": "1"}


async def test_blocked_and_terminal_show_in_status_and_wait_for_a_change(
    manager, cluster, namespace
):
    maps, runs = manager.informer(ConfigMap), []

    async def reconcile(obj, ctx):
        runs.append(obj.spec.size)
        if obj.spec.size < 0:
            raise Terminal("NegativeSize")
        if maps.get("needed") is None:
            raise Blocked("ConfigMapMissing", "needed")

    watches = {maps: lambda each: [Key(namespace, "w")]}
    manager.controller("c", manager.informer(Widget), reconcile, watches=watches, condition="Ready")
    async with manager:
        obj = await cluster.create(widget(namespace, size=-1))
        await manager.settle()
        assert ((await ready(cluster, obj)).reason, runs) == ("NegativeSize", [-1])
        await cluster.patch(obj, {"spec": {"size": 1}}, if_unchanged=False)
        await manager.settle()
        assert (await ready(cluster, obj)).reason == "ConfigMapMissing"
        await cluster.create(config_map(namespace, "needed"))
        await manager.settle()
    events = await cluster.list(Event, namespace=namespace)
    assert [event.reason for event in events] == ["NegativeSize", "ConfigMapMissing", "Reconciled"]


async def test_a_finalizer_comes_before_work_and_goes_after_cleanup(manager, cluster, namespace):
    seen, cleanups = [], []

    async def reconcile(obj, ctx):
        seen.append(obj.metadata.finalizers)

    async def finalize(obj, ctx):
        cleanups.append(obj.key)
        if len(cleanups) == 1:
            raise RuntimeError("not yet")

    widgets = manager.informer(Widget)
    manager.controller("c", widgets, reconcile, finalize=finalize, when=generation_changed)
    obj = await cluster.create(widget(namespace))
    async with manager:
        await manager.settle()
        await cluster.delete(obj)
        await manager.settle()
        assert widgets.get(obj.key) is None
    assert (seen, cleanups) == ([("finalizers.informers/c",)], [obj.key] * 2)


async def test_a_reconciler_sees_its_own_writes(manager, cluster, fault_proxy, namespace):
    pods, runs = manager.informer(Pod), []

    async def reconcile(obj, ctx):
        runs.append(len(pods))
        if not pods:
            spec = {"containers": [{"name": "a", "image": "a"}]}
            metadata = {"generateName": "p-", "namespace": namespace}
            await ctx.cluster.create(from_dict(Pod, {"metadata": metadata, "spec": spec}))
            ctx.requeue_after(0)

    manager.controller("c", manager.informer(Widget), reconcile)
    async with manager:
        fault_proxy.delay(2, verb="watch", resource="pods")
        await cluster.create(widget(namespace))
        await eventually(lambda: len(runs) > 1)
    assert runs == [0, 1]


async def test_a_timeout_fails_the_reconcile_and_it_is_retried(manager, cluster, namespace):
    runs = []

    async def reconcile(key, ctx):
        runs.append(key)
        if len(runs) == 1:
            await asyncio.Event().wait()

    controller = manager.key_controller("c", reconcile, timeout=0.05)
    controller.enqueue(Key("", "job"))
    async with manager:
        await manager.settle()
        value, labels = manager.registry.get_sample_value, {"controller": "c"}
        assert value("controller_runtime_reconcile_timeouts_total", labels) == 1
        assert value("controller_runtime_reconcile_total", {**labels, "result": "success"}) == 1
