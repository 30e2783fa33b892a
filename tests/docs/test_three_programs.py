"""A queue, an informer and a controller, each in its shortest form. These calls are settled."""

import asyncio

import workqueue
from informers import (
    Blocked,
    Context,
    Key,
    Manager,
    ObjectMeta,
    Resource,
    ResourceStatus,
    Struct,
    connect,
    from_dict,
)
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Pod
from tests.support import config_map, eventually
from tests.workqueue.support import run_virtually

CONTAINERS = [{"name": "web", "image": "web:1"}]


def test_a_queue_alone():
    made = []

    async def main():
        async def make_thumbnail(name):
            made.append((name, round(asyncio.get_running_loop().time() - start)))
            if len(made) == 2:
                queue.close()

        start = asyncio.get_running_loop().time()
        queue = workqueue.Queue[str]("thumbnails")
        queue.add("a.png")
        queue.add("b.png", delay=5, priority=10)
        await workqueue.serve(queue, make_thumbnail, workers=8)

    run_virtually(main())
    assert made == [("a.png", 0), ("b.png", 5)]


async def test_an_informer_inside_any_program(cluster, control_plane, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    await cluster.apply(
        {
            "apiVersion": "v1",
            "kind": "ServiceAccount",
            "metadata": {"name": "default", "namespace": namespace},
        }
    )
    created = await cluster.create(
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "web", "namespace": namespace},
            "spec": {"nodeName": "node-1", "containers": CONTAINERS},
        }
    )
    async with connect() as cluster, cluster.informer(Pod, namespace=namespace, resync=600) as pods:
        by_node = pods.index(lambda pod: [pod.spec.node_name])
        assert (len(pods), [pod.key for pod in by_node.get("node-1")]) == (1, [created.key])
        async for change in pods.changes():
            assert (change.type, change.object.metadata.name, change.old) == ("ADDED", "web", None)
            assert change.initial
            break


class WebAppSpec(Struct):
    image: str
    config_map: str
    replicas: int = 1


class WebAppStatus(ResourceStatus):
    ready_replicas: int = 0


class WebApp(Resource, api="programs.example.com/v1"):
    spec: WebAppSpec
    status: WebAppStatus = WebAppStatus()


def deployment_for(app: WebApp, config: ConfigMap) -> Deployment:
    labels = {"app": app.metadata.name}
    template = {"metadata": {"labels": labels}, "spec": {"containers": CONTAINERS}}
    spec = {"replicas": app.spec.replicas, "selector": {"matchLabels": labels}}
    body = {"metadata": {"name": app.metadata.name}, "spec": {**spec, "template": template}}
    return from_dict(Deployment, body)


def setup(manager: Manager) -> None:
    manager.crd(WebApp)
    apps, configs = manager.informer(WebApp), manager.informer(ConfigMap)
    by_config = apps.index(lambda app: [Key(app.metadata.namespace, app.spec.config_map)])

    async def reconcile(app: WebApp, ctx: Context) -> None:
        config = configs.get(Key(app.metadata.namespace, app.spec.config_map))
        if config is None:
            raise Blocked("ConfigMapMissing", app.spec.config_map)
        deployment = await ctx.apply(deployment_for(app, config))
        ctx.set_status(ready_replicas=deployment.status.ready_replicas)

    manager.controller(
        "webapp", apps, reconcile, workers=8, condition="Ready",
        owns=[manager.informer(Deployment)],
        watches={configs: lambda config: by_config.keys_for(config.key)},
    )  # fmt: skip


async def test_a_controller(manager, cluster, namespace, node):
    async def state():
        status = (await cluster.get(WebApp, app.key)).status
        return status.conditions[0].reason, status.ready_replicas

    async def is_ready():
        return await state() == ("Reconciled", 2)

    setup(manager)
    async with manager:
        spec = WebAppSpec(image="web:1", config_map="settings", replicas=2)
        app = await cluster.create(
            WebApp(metadata=ObjectMeta(name="shop", namespace=namespace), spec=spec)
        )
        await manager.settle()
        assert await state() == ("ConfigMapMissing", 0)
        await cluster.create(config_map(namespace, "settings"))
        await eventually(is_ready)
