"""`informers-examples demo webapp`."""

from collections.abc import Mapping

from informers import Condition, Key, Manager, ObjectMeta, connect, find_condition
from informers.api.apps_v1 import Deployment, ReplicaSet
from informers.api.core_v1 import ConfigMap, Event, Service

from ..tours import LocalCluster, Stage, local_cluster
from .controller import setup
from .resources import WebApp, WebAppSpec

SHOP = Key("default", "shop")


async def tour(keep: bool) -> None:
    stage = Stage("The WebApp operator", "About 45 lines that own a Deployment and a Service.")
    async with local_cluster(stage, start_delay=0.3) as local:
        async with _operator(local) as manager:
            await _create(stage, local)
            await _change(stage, local, manager)
        stage.step("Restart the operator", "With nothing to change, it must send no write.")
        async with _operator(local) as manager:
            await manager.settle()
            stage.check(_writes(manager) == 0, "it made no write")
            await _delete(stage, local, manager)
            stage.finish()
            if keep:
                await local.cluster.create(_app())
                await stage.keep(
                    local.kubectl("get", "webapps,deployments,services"),
                    local.kubectl("delete", "deployment", "shop"),
                    f"informers explain webapp {SHOP} --url {manager.url}",
                )


def _operator(local: LocalCluster) -> Manager:
    cluster = connect(local.control_plane.kubeconfig)
    manager = Manager(cluster, install_crds=True, listen="127.0.0.1:0")
    setup(manager)
    return manager


def _app() -> WebApp:
    spec = WebAppSpec(image="shop:1", config_map="settings", replicas=2)
    return WebApp(metadata=ObjectMeta(name=SHOP.name), spec=spec)


def _settings(data: Mapping[str, str]) -> ConfigMap:
    return ConfigMap(metadata=ObjectMeta(name="settings"), data=data)


async def _create(stage: Stage, local: LocalCluster) -> None:
    async def says(reason: str) -> bool:
        conditions = (await local.cluster.get(WebApp, SHOP)).status.conditions
        ready: Condition | None = find_condition(conditions, "Ready")
        return ready is not None and ready.reason == reason

    stage.step("Create a WebApp whose ConfigMap is missing")
    await local.cluster.create(_app())
    await stage.until(lambda: says("ConfigMapMissing"), "Ready is False: ConfigMapMissing")
    await stage.pause(1)
    stage.step("Create the ConfigMap", "No retry timer runs: the watch wakes the reconciler.")
    await local.cluster.apply(_settings({"THEME": "light"}))
    await stage.until(lambda: says("Reconciled"), "Ready is True, with 2 replicas")
    await stage.pause(1)


async def _change(stage: Stage, local: LocalCluster, manager: Manager) -> None:
    cluster = local.cluster

    async def rolled_out() -> bool:
        sets = await cluster.list(ReplicaSet)
        return sorted(each.status.replicas for each in sets) == [0, 2]

    async def is_ready() -> bool:
        status = (await cluster.get(Deployment, SHOP)).status
        return status.replicas == status.updated_replicas == status.ready_replicas == 2

    stage.step("Change the ConfigMap")
    await cluster.apply(_settings({"THEME": "dark"}))
    await stage.until(rolled_out, "the Pods were replaced")
    await stage.pause(1)

    stage.step("Tamper with the children", "Delete the Service, change the image, add a sidecar.")
    await cluster.delete(await cluster.get(Service, SHOP))
    path = "/spec/template/spec/containers"
    edits: list[dict[str, object]] = [
        {"op": "replace", "path": f"{path}/0/image", "value": "tampered"},
        {"op": "add", "path": f"{path}/-", "value": {"name": "sidecar", "image": "sidecar:1"}},
    ]
    await cluster.patch(await cluster.get(Deployment, SHOP), edits, if_unchanged=False)
    await manager.settle()
    web, *others = (await cluster.get(Deployment, SHOP)).spec.template.spec.containers
    stage.check(await cluster.list(Service, fields="metadata.name=shop"), "the Service is back")
    stage.check(web.image == "shop:1", "the image is restored")
    stage.check([each.name for each in others] == ["sidecar"], "the sidecar, not ours, stays")
    await stage.until(is_ready, "both replicas are ready again")
    await manager.settle()
    await stage.pause(1)


async def _delete(stage: Stage, local: LocalCluster, manager: Manager) -> None:
    cluster = local.cluster
    stage.step("Delete the WebApp", "Its finalizer removes the Service before it goes.")
    await cluster.delete(await cluster.get(WebApp, SHOP))
    await manager.settle()
    events = await cluster.list(Event, fields="involvedObject.kind=WebApp")
    for event in events:
        stage.say(f"{event.type:<8} {event.reason:<17} {event.message}", "dim")
    stage.check(any(event.reason == "Retired" for event in events), "the finalizer ran")
    stage.check(not await cluster.list(WebApp), "the WebApp is gone")


def _writes(manager: Manager) -> float:
    """Applies and status writes are all PATCH requests."""
    return sum(
        sample.value
        for family in manager.registry.collect()
        for sample in family.samples
        if sample.name == "rest_client_requests_total" and sample.labels["method"] == "PATCH"
    )
