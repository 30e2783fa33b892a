"""Have the product write samples of all that it stores: `python -m tests.surface.record FOLDER`.

Those in stored/ stand for what users already have, so never replace one. For a new format,
record into a new folder and add only the new file.
"""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path
from unittest import mock

import yaml

from informers import Manager, ObjectMeta, connect, to_dict
from informers.api.coordination_v1 import Lease
from informers.api.core_v1 import ConfigMap, Namespace
from informers.testing import ControlPlane, SimulatedNode
from informers_examples import deployments, webapp
from informers_examples.deployments import names, operations
from informers_examples.gateway.agent.saved import StateDirectory
from informers_examples.gateway.control import agent_objects
from informers_examples.gateway.control.settings import Settings
from tests.deployments import world
from tests.support import config_map, eventually
from tests.webhooks.support import backups, local_manager

from .subjects import crds, gateway_configuration_2, gateway_plan, versioned_objects

NAMESPACE = "shop"
ROLLOUT = (
    "apis/apps.openshift.io/v1 deploymentconfigs",
    "apis/image.openshift.io/v1 imagestreams",
    "api/v1 replicationcontrollers",
)


def write(name, objects):
    Path(sys.argv[1], name).write_text(yaml.safe_dump_all(objects, width=100), encoding="utf-8")


def save(plane, name, *collections):
    """As the server has them. Only applied objects keep their managedFields, which are long."""
    objects = []
    for api, rest in map(str.split, collections):
        found = json.loads(plane._admin.request("GET", f"/{api}/namespaces/{NAMESPACE}/{rest}"))
        kind = {"apiVersion": found["apiVersion"], "kind": found["kind"].removesuffix("List")}
        for each in found.get("items", [found]):
            if not any(m["operation"] == "Apply" for m in each["metadata"]["managedFields"]):
                del each["metadata"]["managedFields"]
            objects.append(kind | each)
    write(name, objects)


async def record_webapp(plane, cluster):
    manager = Manager(connect(plane.kubeconfig), namespace=NAMESPACE, install_crds=True)
    webapp.setup(manager)
    async with manager:
        await cluster.create(config_map(NAMESPACE, "settings", THEME="dark"))
        spec = webapp.WebAppSpec(image="shop:1", config_map="settings", replicas=2)
        metadata = ObjectMeta(namespace=NAMESPACE, name="front")
        app = await cluster.create(webapp.WebApp(metadata=metadata, spec=spec))

        async def ready():
            return (await cluster.get(webapp.WebApp, app.key)).status.ready_replicas == 2

        await eventually(ready)
        await manager.settle()
    children = "apis/apps/v1 deployments", "api/v1 services"
    settings = "api/v1 configmaps/settings"
    save(plane, "webapp.yaml", "apis/shop.example.com/v1 webapps", settings, *children)


async def record_leases(plane, cluster):
    async def reconcile(config, ctx):
        pass

    async def all_taken():
        return len(await cluster.list(Lease, namespace=NAMESPACE)) == 4

    manager = Manager(connect(plane.kubeconfig), lease=f"{NAMESPACE}/operator", shards=2)
    manager.controller("idle", manager.informer(ConfigMap), reconcile)
    with mock.patch("socket.gethostname", return_value="operator-0"):
        async with manager:
            await eventually(all_taken)
            save(plane, "leases.yaml", "apis/coordination.k8s.io/v1 leases")


async def record_rollouts(plane, cluster):
    """Requests are made while no controller runs, so that they are saved unanswered."""
    installer = Manager(connect(plane.kubeconfig), namespace=NAMESPACE, install_crds=True)
    deployments.setup(installer)
    async with installer:
        pass

    def rolling(number):
        version = app.history.numbered(number)
        return version and version.spec.replicas and "best" in version.note(names.PROGRESS)

    async with world.World(cluster, NAMESPACE) as shop:
        app = shop.app("web")
        async with world.controllers(plane.kubeconfig, NAMESPACE):
            await shop.tag("app:latest", "app:1")
            triggers = [world.CONFIG_CHANGE, world.follows("app:latest")]
            await app.start(" ", replicas=2, triggers=triggers)
            await shop.tag("app:latest", world.NEVER_READY)
            await app.until(lambda: rolling(2))
        await operations.cancel(cluster, app.key)
        save(plane, "rollout-cancel.yaml", *ROLLOUT)
        async with world.controllers(plane.kubeconfig, NAMESPACE):
            await app.reaches(2, "Failed")
        with suppress(operations.Refused):
            await operations.retry(cluster, app.key, timeout=0.2)
        save(plane, "rollout-retry.yaml", *ROLLOUT)
        async with world.controllers(plane.kubeconfig, NAMESPACE):
            await app.reaches(2, "Running")
            await operations.cancel(cluster, app.key)
            await app.reaches(2, "Failed")
            await operations.latest(cluster, app.key)
            await app.until(lambda: rolling(3) and app.config.status.replicas == 3)
            await asyncio.sleep(2)
        save(plane, "rollout-running.yaml", *ROLLOUT)
        with suppress(operations.Refused):
            await operations.rollback(cluster, app.key, to=1, timeout=0.2)
        save(plane, "rollout-rollback.yaml", ROLLOUT[0])


async def record_versions(plane, cluster):
    """Each is saved in the version that cannot express it. The long note is compressed."""
    kinds, manager = backups("stored.example.com"), local_manager(plane, NAMESPACE)
    kinds.stored_as_v1(manager)
    async with manager:
        seen = []
        for original, other in versioned_objects(kinds, NAMESPACE):
            await cluster.apply(original)
            seen.append(to_dict(await cluster.get(other, original.key)))
    write("versions.yaml", seen)


def record_gateway():
    plan, settings = gateway_plan(), Settings()
    state = StateDirectory(Path(sys.argv[1]), "shop/edge")
    state.write(gateway_configuration_2())
    state.file.rename(state.file.with_name("configuration-2.json"))
    deployment = agent_objects.deployment(plan.gateway, settings, "a certificate")
    write("gateway-agent.yaml", map(to_dict, (deployment, agent_objects.service(plan, settings))))


def record_crds():
    def bare(value):
        """A property named `description` would be a mapping."""
        if isinstance(value, dict):
            prose = isinstance(value.get("description"), str)
            return {k: bare(v) for k, v in value.items() if not (prose and k == "description")}
        return list(map(bare, value)) if isinstance(value, list) else value

    lines = (json.dumps(bare(crd), separators=(",", ":")) + "\n" for crd in crds().values())
    Path(sys.argv[1], "crds.jsonl").write_text("".join(lines), encoding="utf-8")


async def record_cluster():
    async with ControlPlane() as plane, connect(plane.kubeconfig) as cluster:
        await cluster.create(Namespace(metadata=ObjectMeta(name=NAMESPACE)))
        async with SimulatedNode(cluster, namespace=NAMESPACE, fail=world.failure_of):
            await record_webapp(plane, cluster)
            await record_leases(plane, cluster)
            await record_rollouts(plane, cluster)
            await record_versions(plane, cluster)


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()
    record_crds()
    record_gateway()
    asyncio.run(record_cluster())
