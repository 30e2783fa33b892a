"""Every real manifest applies whole, and behaves as on OpenShift. No registry is allowed."""

from contextlib import AsyncExitStack

import pytest

from informers import LabelSelector, ObjectMeta, to_dict
from informers.api.core_v1 import Namespace
from informers.testing import SimulatedNode
from informers_examples.deployments import operations
from tests.support import eventually

from . import samples
from .world import World, controllers, failure_of, together

pytestmark = pytest.mark.skipif(not samples.DATA.is_dir(), reason=f"{samples.DATA} is missing")
POSTGRESQL = "registry.redhat.io/rhel8/postgresql-12:latest"


def lost(written, stored, path="spec"):
    """The paths that were written, other than as null, and are not stored so."""
    if isinstance(written, dict) and isinstance(stored, dict):
        return [p for k, v in written.items() for p in lost(v, stored.get(k), f"{path}.{k}")]
    if isinstance(written, list) and isinstance(stored, list) and len(written) == len(stored):
        return [p for pair in zip(written, stored, strict=True) for p in lost(*pair, f"{path}[]")]
    return [] if written in (None, stored) else [path]


async def apply_whole(world, path):
    for obj in samples.load(path):
        obj["metadata"].pop("resourceVersion", None)
        if obj["kind"] == "ReplicationController":
            metadata = {**obj["metadata"], "namespace": world.namespace}
            await world.cluster.create({**obj, "metadata": metadata}, strict=False)
            continue
        made = await world.create(obj)  # strictly: an unknown field is an error
        assert lost(obj.get("spec"), to_dict(made).get("spec")) == [], path
        if status := obj.get("status"):  # as a restore from a backup would
            made = await world.cluster.patch(made, {"status": status}, subresource="status")
            assert lost(status, to_dict(made)["status"], "status") == [], path


async def history_limit(world, shared):
    app = world.app("history-limit")
    await app.rolled_out(1)
    for number in range(2, 6):
        await app.annotate_template(str(number))
        await app.rolled_out(number)
    await app.until(lambda: list(app.sizes) == [2, 3, 4, 5])


async def image_resolution(world, shared):
    app = world.app("deployment-image-resolution")
    await world.tag(f"{app.name}:pullthrough", "one:1")
    await app.stays_at(0)
    await world.tag(f"{app.name}:direct", "two:1")
    await app.rolled_out(1)
    assert (app.images, app.sizes) == ({"first": "one:1", "second": "two:1"}, {1: 0})


async def min_ready_seconds(world, shared):
    app = world.app("minreadytest")
    await app.until(lambda: app.config.status.ready_replicas == 2)
    assert (app.history.latest.phase, app.config.status.available_replicas) == ("Running", 0)


async def image_trigger_only(world, shared):
    app = world.app("example")
    await app.stays_at(0)
    await world.tag("test:v1", "test:1")
    await app.rolled_out(1)


async def multi_ict(world, shared):
    await shared.tag("ruby:latest", "ruby:3")
    await world.app("example").rolled_out(1)
    assert world.app("example").images == {"ruby": "ruby:3", "ruby2": "ruby:3"}


async def paused(world, shared):
    app = world.app("paused")
    await app.stays_at(0)
    await operations.set_paused(app.cluster, app.key, False)
    await app.rolled_out(1)


async def tag_images(world, shared):
    app = world.app("tag-images")
    await app.rolled_out(1)
    await world.tag_points_at("sample-stream:deployed", "openshift/origin-pod")
    await app.until(lambda: app.sizes == {1: 0})


async def broken(world, shared):
    await world.app("brokendeployment").reaches(1, "Failed")
    assert world.app("brokendeployment").sizes == {1: 0}


async def mid_rollout(world, shared):
    await world.app("example").rolled_out(2)
    assert world.app("example").sizes == {1: 0, 2: 3}


async def deployed_app(world, shared):
    database, frontend = world.app("database"), world.app("frontend")
    await frontend.rolled_out(3)
    assert frontend.sizes == {1: 0, 2: 0, 3: 1}
    assert "capabilities" in (await frontend.event("UnknownFields")).message
    await database.rolled_out(2)
    await database.until(lambda: database.sizes == {1: 0, 2: 0})


async def image_present(world, shared):
    def sources():
        return [each.source for each in world.tag_history("ruby-20-centos7:prod").items]

    (source,) = await eventually(lambda: any(sources()) and sources())
    await world.tag_points_at("ruby-20-centos7:prod", f"example/{source}")
    assert world.tag_history("ruby-20-centos7:latest").items


async def three_scale(world, shared):
    await world.app("apicast").stays_at(0)
    await shared.tag("apicast-gateway:latest", "apicast:2")
    await world.app("apicast").rolled_out(1)


async def django(world, shared):
    await world.app("postgresql").rolled_out(1)
    assert world.app("postgresql").images == {"postgresql": POSTGRESQL}
    await world.tag("django-psql-persistent:latest", "django:1")
    await world.app("django-psql-persistent").rolled_out(1)


async def postgresql(world, shared):
    def unresolved():
        stream = world.streams.get("postgresql")
        return {t.name for t in stream.spec.tags} - {t.tag for t in stream.status.tags if t.items}

    await world.tag_points_at("postgresql:12-el8", POSTGRESQL)
    await eventually(lambda: not unresolved())


BEHAVIOURS = {
    "deployment-history-limit": history_limit,
    "deployment-image-resolution": image_resolution,
    "deployment-min-ready-seconds": min_ready_seconds,
    "deployment-trigger": image_trigger_only,
    "multi-ict-deployment": multi_ict,
    "paused-deployment": paused,
    "tag-images-deployment": tag_images,
    "test-deployment-broken": broken,
    "available-deployment": mid_rollout,
    "new-project-deployed-app": deployed_app,
    "prereq-image-present-with-sched": image_present,
    "3scale-gateway": three_scale,
    "django-psql-persistent": django,
    "postgresql-rhel": postgresql,
}


async def test_samples(crds, cluster, control_plane, namespace):
    assert {path.stem for path in samples.files()} == BEHAVIOURS.keys()
    worlds = {}
    async with AsyncExitStack() as stack:
        for number, path in enumerate(samples.files()):
            name = "openshift" if path.stem == "postgresql-rhel" else f"{namespace}-{number}"
            await cluster.create(
                Namespace(metadata=ObjectMeta(name=name, labels={namespace: "yes"}))
            )
            await apply_whole(World(cluster, name), path)
            worlds[path.stem] = await stack.enter_async_context(World(cluster, name))
            await stack.enter_async_context(SimulatedNode(cluster, namespace=name, fail=failure_of))
        chosen = LabelSelector(match_labels={namespace: "yes"})
        await stack.enter_async_context(controllers(control_plane.kubeconfig, namespaces=chosen))
        shared = worlds["postgresql-rhel"]
        await together(BEHAVIOURS[stem](world, shared) for stem, world in worlds.items())
