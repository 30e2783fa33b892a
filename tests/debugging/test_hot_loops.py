import asyncio
import base64
from itertools import count

import pytest

from informers import Key, Manager, ObjectMeta, Resource
from informers.api.core_v1 import ConfigMap, Secret
from tests.support import Widget, config_map, eventually, widget


def warnings(caplog):
    return [record for record in caplog.records if record.getMessage().startswith("hot loop")]


async def first_warning(manager, caplog):
    async with manager:
        return (await eventually(lambda: warnings(caplog)))[0].getMessage()


async def test_a_status_that_always_differs_is_named(manager, cluster, namespace, ask, caplog):
    numbers = count()

    async def reconcile(obj, ctx):
        ctx.set_status(size=obj.spec.size, note=f"check {next(numbers)}")

    await cluster.create(widget(namespace))
    manager.controller("c", manager.informer(Widget), reconcile)
    async with manager:
        await eventually(lambda: warnings(caplog))
        assert "changes status.note of Widget" in (await ask(manager).explain("w"))["hot_loop"]
        assert (await ask(manager).overview())["attention"][0]["hot_loop"]
        assert 'controller_hot_keys{controller="c"} 1.0' in await ask(manager).text("/metrics")
    (warning,) = warnings(caplog)
    assert (warning.controller, warning.key) == ("c", f"{namespace}/w")


class ConfigMapName(Resource, api="v1", kind="ConfigMap"):
    pass


@pytest.mark.parametrize(
    ("cached_as", "field"),
    [(ConfigMapName, "data.stamp of ConfigMap"), (Secret, "data of Secret")],
)
async def test_a_childs_field_is_named_with_no_server(
    manager, cluster, namespace, caplog, cached_as, field
):
    numbers, cls = count(), Secret if cached_as is Secret else ConfigMap

    async def reconcile(obj, ctx):
        stamp = base64.b64encode(b"%d" % next(numbers)).decode()
        await ctx.apply(cls(metadata=ObjectMeta(name="child"), data={"stamp": stamp}))

    await cluster.create(widget(namespace))
    manager = Manager(cluster, namespace=namespace)
    manager.controller("c", manager.informer(Widget), reconcile, owns=[manager.informer(cached_as)])
    assert f"Each reconcile changes {field} {namespace}/child," in await first_warning(
        manager, caplog
    )


async def test_two_controllers_that_fight_are_told_over_what(manager, cluster, namespace, caplog):
    def insisting_on(note):
        async def reconcile(obj, ctx):
            ctx.set_status(note=note)

        return reconcile

    await cluster.create(widget(namespace))
    for name in ("left", "right"):
        manager.controller(name, manager.informer(Widget), insisting_on(name))
    assert "each other's changes to status.note of Widget" in await first_warning(manager, caplog)


async def test_endless_creation_is_named(manager, cluster, namespace, caplog):
    numbers = count()

    async def reconcile(obj, ctx):
        await ctx.apply(config_map(namespace, f"child-{next(numbers)}"))

    await cluster.create(widget(namespace))
    manager.controller("c", manager.informer(Widget), reconcile, owns=[manager.informer(ConfigMap)])
    assert "goes on to apply ConfigMap" in await first_warning(manager, caplog)


async def test_requeueing_at_once_for_ever_is_named(manager, caplog):
    async def reconcile(key, ctx):
        ctx.requeue_after(0)

    manager.key_controller("c", reconcile).enqueue(Key("", "k"))
    assert "keeps asking to run again in 0 s" in await first_warning(manager, caplog)


async def test_following_many_real_changes_is_no_loop(manager, cluster, namespace, caplog):
    configs, followed = manager.informer(ConfigMap), asyncio.Queue()

    async def reconcile(obj, ctx):
        size = int(configs.get(Key(namespace, "source")).data["size"])
        ctx.set_status(size=size)
        followed.put_nowait(size)

    await cluster.create(widget(namespace))
    source = await cluster.create(config_map(namespace, "source", size="0"))
    watches = {configs: lambda config: [Key(namespace, "w")]}
    manager.controller("c", manager.informer(Widget), reconcile, watches=watches)
    async with manager:
        for size in range(1, 61):
            source = await cluster.patch(source, {"data": {"size": str(size)}})
            while await followed.get() != size:
                pass
    assert not warnings(caplog)
