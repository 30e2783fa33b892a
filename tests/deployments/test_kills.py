"""A controller that dies after every single write still rolls out exactly once."""

import asyncio

from informers import Manager, connect
from informers_examples.deployments import names, setup
from tests.support import eventually

from .world import CONFIG_CHANGE, controllers, follows, hook, recreate, rolling

MOST_LIVES = 300


async def live_for_one_write(kubeconfig, namespace, writes):
    """Fresh controllers, whose first write lands. Its answer never comes, and none follows it."""
    cluster, turn, died = connect(kubeconfig, qps=None), asyncio.Lock(), asyncio.Event()

    async def write_and_die(call, **options):
        if call.target.plural == "events":
            return await send(call, **options)
        async with turn:
            if not died.is_set():
                await send(call, **options)
                writes.append(f"{call.verb} {call.target.plural} {call.subresource}".strip())
                died.set()
        return await asyncio.Future()

    manager = Manager(cluster, namespace=namespace, grace_period=0, preflight=False)
    manager.crd = lambda *kind, **options: None  # deriving them would be most of each life
    setup(manager, allow_namespaces=())
    async with cluster:
        send, cluster.connection.api.write = cluster.connection.api.write, write_and_die
        async with manager:
            await died.wait()


async def roll_by_a_new_image(app):
    tag = f"{app.name}:v"
    promote = {"containerName": "main", "to": {"name": f"{app.name}:deployed"}}
    strategy = rolling(pre=hook(), post={"failurePolicy": "Abort", "tagImages": [promote]})
    await app.world.tag(tag, "app:1")
    await app.start(" ", replicas=2, triggers=[CONFIG_CHANGE, follows(tag)], strategy=strategy)
    yield
    await app.world.tag(tag, "app:2")
    yield
    await app.world.tag_points_at(f"{app.name}:deployed", "app:2")
    yield


async def recreate_on_request(app):
    await app.start(replicas=2, strategy=recreate(mid=hook()))
    yield
    request = {"metadata": {"annotations": {names.REQUEST: "latest once"}}}
    await app.cluster.patch(app.config, request, if_unchanged=False)
    yield
    assert app.config.status.answer.version == 2
    yield


async def test_killed_after_every_write(idle_world, control_plane):
    world, kubeconfig = idle_world, control_plane.kubeconfig
    apps = [world.app("rolling"), world.app("recreate")]
    stories = [roll_by_a_new_image(apps[0]), recreate_on_request(apps[1])]
    async with controllers(kubeconfig, world.namespace):
        await asyncio.gather(*map(anext, stories))
    await asyncio.gather(*map(anext, stories))

    writes = []

    async def die_again_and_again():
        for _ in range(MOST_LIVES):
            await live_for_one_write(kubeconfig, world.namespace, writes)

    def done(app):
        status = app.config.status
        finished = (v := app.history.numbered(2)) and v.phase == "Complete"
        return finished and status.observed_generation == app.config.metadata.generation

    async with asyncio.TaskGroup() as tasks:
        lives = tasks.create_task(die_again_and_again())
        await eventually(lambda: all(map(done, apps)), timeout=120)
        await asyncio.gather(*map(anext, stories))
        lives.cancel()

    assert [app.config.status.latest_version for app in apps] == [2, 2]
    assert [app.sizes for app in apps] == [{1: 0, 2: 2}] * 2
    assert writes.count("create replicationcontrollers") == writes.count("create pods") == 2
    assert writes.count("patch deploymentconfigs") == 2  # The image, and the request's origin.
    assert writes.count("patch imagestreams") == 1
    assert writes.count("patch replicationcontrollers") >= 12


async def test_a_restart_with_nothing_to_do_writes_nothing(idle_world, fault_proxy):
    world = idle_world
    async with controllers(fault_proxy.kubeconfig, world.namespace) as manager:
        await anext(roll_by_a_new_image(world.app("web")))
        await world.app("web").until(lambda: world.app("web").config.status.ready_replicas == 2)
        await world.tag("web:bad", "Not An Image")
        await world.app("invalid").create(selector={"app": "other"})
        await manager.settle()
    fault_proxy.writes.clear()
    async with controllers(fault_proxy.kubeconfig, world.namespace) as manager:
        await manager.settle()
    assert fault_proxy.writes == []
