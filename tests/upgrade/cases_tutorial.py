"""The operator of the old tutorial, which is the same program on both releases."""

from contextlib import AsyncExitStack

import pytest

from informers import Resource, ResourceStatus, find_condition
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import Event, Pod
from informers.testing import SimulatedNode
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.waiting import eventually
from tests.support import config_map

from .fleet import MANNERS, Fleet, one_in_each_shard
from .releases import NEW, old_blocks
from .snapshots import TOUCHED, annotate, assert_same, at_rest, snapshot

APPS = "apps"
STEADY, BUSY = one_in_each_shard(APPS, "steady"), one_in_each_shard(APPS, "busy")
BLOCKED = "steady-blocked"


class WebAppStatus(ResourceStatus):
    ready_replicas: int = 0


class WebApp(Resource, api="shop.example.com/v1"):
    status: WebAppStatus = WebAppStatus()


class User:
    """Only the steady apps have Pods. The others are edited, created and deleted."""

    def __init__(self, site, fleet, apps, deployments, pods):
        self.site, self.fleet, self.cluster = site, fleet, site.cluster
        self.apps, self.deployments, self.pods = apps, deployments, pods
        self.images, self.brief, self.deleted = {}, [], set()

    async def apply(self, name, image, replicas=0, settings="settings"):
        metadata = {"namespace": APPS, "name": name}
        spec = {"image": image, "configMap": settings, "replicas": replicas}
        kind = {"apiVersion": "shop.example.com/v1", "kind": "WebApp"}
        await self.site.apply({**kind, "metadata": metadata, "spec": spec})
        if name != BLOCKED:
            self.images[name] = image

    async def delete(self, name):
        await self.cluster.delete(self.apps.get(name))
        self.images.pop(name, None)
        self.deleted.add(name)

    async def store(self):
        await self.cluster.create(config_map(APPS, "settings", THEME="dark"))
        for name in STEADY:
            await self.apply(name, "shop:1", replicas=2)
        await self.apply(BLOCKED, "shop:1", settings="missing")
        await eventually(self.ready_pods, [2] * len(STEADY))
        await eventually(lambda: self.reason(BLOCKED), "ConfigMapMissing")

    async def edit(self, number):
        await annotate(self.cluster, self.apps.get(STEADY[number % len(STEADY)]), TOUCHED, number)
        await self.apply(BUSY[number % len(BUSY)], f"shop:{number}")
        if self.brief and self.reason(self.brief[0]) == "Reconciled":
            await self.delete(self.brief.pop(0))
        self.brief.append(f"brief-{number}")
        await self.apply(self.brief[-1], "shop:1")

    async def until_nothing_is_lost(self):
        def behind():
            return [
                name
                for name, image in self.images.items()
                if (self.deployed_image(name), self.reason(name)) != (image, "Reconciled")
            ]

        await eventually(behind, [])
        await eventually(lambda: [name for name in self.deleted if self.apps.get(name)], [])
        assert self.deleted - self.finalized() == set()

    def finalized(self, release=None):
        return {note.key.name for note in self.fleet.notes(release) if note.what == "finalize"}

    def ready_pods(self):
        return [(self.apps.get(name) or WebApp()).status.ready_replicas for name in STEADY]

    def deployed_image(self, name):
        deployment = self.deployments.get(name)
        return deployment and deployment.spec.template.spec.containers[0].image

    def reason(self, name):
        app = self.apps.get(name) or WebApp()
        ready = find_condition(app.status.conditions, "Ready")
        return ready and ready.observed_generation == app.metadata.generation and ready.reason

    async def steady_objects(self):
        kinds = "webapps,deployments,replicasets,pods,services"
        return await snapshot(self.site, APPS, kinds, "steady")


@pytest.fixture(params=MANNERS)
async def user(request, site, tmp_path):
    *operator, _tests = old_blocks("docs/tutorial.md")
    (tmp_path / "shop.py").write_text("\n\n".join(operator))
    command = "informers", "run", "shop:setup"
    fleet = Fleet(site, tmp_path, "shop", "shop:setup", lambda _: command, **MANNERS[request.param])
    await site.apply(manifests.namespace(APPS))
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(SimulatedNode(site.cluster, namespace=APPS))
        await stack.enter_async_context(fleet.running())
        informers = [
            await stack.enter_async_context(site.cluster.informer(kind, namespace=APPS))
            for kind in (WebApp, Deployment, Pod)
        ]
        yield User(site, fleet, *informers)


async def test_the_tutorials_operator(user):
    await user.store()
    stored = await at_rest(user.steady_objects)

    async def check():
        await user.until_nothing_is_lost()
        assert_same(await user.steady_objects(), stored)

    await user.fleet.upgrade(user.edit, check)

    # The new release goes on with the children that the old one made.
    old_pods = {pod.metadata.uid for pod in user.pods}
    await user.site.apply(config_map(APPS, "settings", THEME="light"), config_map(APPS, "missing"))
    await eventually(lambda: old_pods & {pod.metadata.uid for pod in user.pods}, set())
    await eventually(lambda: user.reason(BLOCKED), "Reconciled")

    # It honours the finalizers that the old one stored.
    assert all(stored[f"WebApp/{name}"]["metadata"]["finalizers"] for name in STEADY)
    for name in STEADY:
        await user.delete(name)
    await user.until_nothing_is_lost()
    assert user.finalized(NEW) >= set(STEADY)

    async def without_their_event():
        events = await user.cluster.list(Event, namespace=APPS, fields={"reason": "Retired"})
        return user.deleted - {event.involved_object.name for event in events}

    await eventually(without_their_event, set())
