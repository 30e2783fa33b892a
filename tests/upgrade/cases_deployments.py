"""The DeploymentConfig controllers, with a config in each state that could start a rollout."""

from collections import Counter
from functools import partial

import pytest

from informers import find_condition
from informers.testing import SimulatedNode
from informers_examples.deployments import names
from informers_examples.gateway.sandbox import manifests
from tests.deployments.world import (
    CONFIG_CHANGE,
    World,
    failure_of,
    follows,
    hook,
    recreate,
    rolling,
    run_time_of,
    together,
)

from .fleet import MANNERS, Fleet, one_in_each_shard
from .releases import OLD
from .snapshots import TOUCHED, annotate, assert_same, at_rest, snapshot

APPS = "apps"
BUSY = one_in_each_shard(APPS, "busy")
KINDS = "deploymentconfigs,imagestreams,replicationcontrollers,pods"
# The new release must find each of these forms equal to what the old one stored of it.
ELABORATE_POD = {
    "containers": [
        {
            "name": "main",
            "image": "app:1",
            "args": [],
            "env": [{"name": "EMPTY", "value": ""}, {"name": "ON", "value": "yes"}],
            "ports": [{"containerPort": 8080, "name": "web"}],
            "readinessProbe": {"httpGet": {"port": "web"}, "initialDelaySeconds": 0},
            "resources": {"limits": {"cpu": "0.5", "memory": "1024Mi"}, "requests": {}},
            "securityContext": {"privileged": False, "capabilities": {}},
        }
    ],
    "volumes": [{"name": "scratch", "emptyDir": {"medium": ""}}],
}


def pointing_at(image):
    return {"tags": [{"name": "v", "from": {"kind": "DockerImage", "name": image}}]}


async def edited(app, command):
    await app.start(replicas=2, pod=ELABORATE_POD, strategy=recreate())
    await app.annotate_template("once")
    await app.rolled_out(2)


async def triggered(app, command):
    tag = f"{app.name}:v"
    await command("tag", "app:1", tag)
    await app.start(" ", triggers=[CONFIG_CHANGE, follows(tag)])
    await command("tag", "app:2", tag)
    await app.rolled_out(2)


async def behind_its_tag(app, command):
    tag = f"{app.name}:v"
    stream = await app.world.create(
        {
            "apiVersion": "image.openshift.io/v1",
            "kind": "ImageStream",
            "metadata": {"name": app.name},
            "spec": pointing_at("app:1"),
        }
    )
    await app.start(" ", triggers=[CONFIG_CHANGE, follows(tag, automatic=False)])
    await app.cluster.patch(stream, {"spec": pointing_at("app:2")}, if_unchanged=False)
    await app.world.tag_points_at(tag, "app:2")


async def requested(app, command):
    await app.start()
    await command("latest", app.name)
    await app.rolled_out(2)


async def rolled_back(app, command):
    await app.start()
    await app.edit("app:2")
    await app.rolled_out(2)
    await command("rollback", app.name)
    await app.rolled_out(3)


async def failed(app, command):
    await app.start()
    await app.edit("app:2", strategy=rolling(pre=hook("/bin/false")))
    await app.reaches(2, "Failed")
    await app.condition("Progressing", "ProgressDeadlineExceeded")


async def paused(app, command):
    await app.start()
    await app.edit("app:2", paused=True)


async def midway(app, command):
    await app.start()
    await app.edit("app:2", strategy=rolling(pre=hook("hang")))
    await app.until(lambda: (pod := app.hook_pod(2, "pre")) and pod.status.phase == "Running")


STORIES = edited, triggered, behind_its_tag, requested, rolled_back, failed, paused, midway


def steady(world, story):
    return world.app(f"steady-{story.__name__.replace('_', '-')}")


async def steady_objects(site):
    """The changelog names what the new release adds: a request's origin, and default structs."""
    found = await snapshot(site, APPS, KINDS, "steady", ignored=[names.REQUEST_ORIGIN])
    for spec in (each["spec"] for each in found.values() if each["kind"] == "ImageStream"):
        spec.setdefault("lookupPolicy", {"local": False})
        for tag in spec["tags"]:
            tag.setdefault("importPolicy", {"scheduled": False, "insecure": False})
    return found


class User:
    """Moves tags, and asks for versions of the busy configs, which have no Pods."""

    def __init__(self, world):
        self.world, self.tags, self.requests = world, {}, Counter()

    async def edit(self, number):
        touched = steady(self.world, STORIES[number % len(STORIES)])
        await annotate(self.world.cluster, touched.config, TOUCHED, number)
        app = self.world.app(BUSY[number % len(BUSY)])
        self.tags[f"{app.name}:v"] = f"app:{number}"
        await self.world.tag(f"{app.name}:v", f"app:{number}")
        if self.has_caught_up(app):
            self.requests[app.name] += 1
            await annotate(self.world.cluster, app.config, names.REQUEST, f"latest {number}")

    def has_caught_up(self, app):
        """Whether each request has given one version, and the last of them is complete."""
        version = f'"{app.name}-{1 + self.requests[app.name]}"'
        progress = find_condition(app.config.status.conditions, "Progressing")
        is_complete = progress and progress.reason == "NewReplicationControllerAvailable"
        return is_complete and version in progress.message

    async def until_nothing_is_lost(self):
        for tag, image in self.tags.items():
            await self.world.tag_points_at(tag, image)
        for app in map(self.world.app, BUSY):
            await app.until(partial(self.has_caught_up, app))
            await app.stays_at(1 + self.requests[app.name])


@pytest.fixture
async def node(site):
    await site.apply(manifests.namespace(APPS))
    options = {"namespace": APPS, "fail": failure_of, "run_time": run_time_of}
    async with SimulatedNode(site.cluster, **options) as node:
        yield node


@pytest.fixture(params=MANNERS)
async def fleet(request, site, tmp_path):
    setup, command = "informers_examples.deployments:setup", "informers-examples deployments run"
    manner = MANNERS[request.param]
    fleet = Fleet(site, tmp_path, "rollouts", setup, lambda _: command.split(), **manner)
    async with fleet.running():
        yield fleet


@pytest.fixture
async def world(site, node, fleet):
    async with World(site.cluster, APPS) as world:
        yield world


async def test_deployment_configs(site, node, fleet, world):
    async def old_command(*words):
        target = f"--kubeconfig={site.plane.kubeconfig}", f"--namespace={APPS}"
        await OLD.run("informers-examples", "deployments", *words, *target)

    async def check():
        await user.until_nothing_is_lost()
        assert_same(await steady_objects(site), stored)

    await together(story(steady(world, story), old_command) for story in STORIES)
    await together(world.app(name).create(replicas=0) for name in BUSY)
    user = User(world)
    await user.until_nothing_is_lost()
    stored = await at_rest(partial(steady_objects, site))

    await fleet.upgrade(user.edit, check)

    # The rollout that the old release began ends, and its hook has run only once.
    app = steady(world, midway)
    hook_uid = app.hook_pod(2, "pre").metadata.uid
    node.run_time = 0
    node.refresh()
    await app.rolled_out(2)
    assert app.hook_pod(2, "pre").metadata.uid == hook_uid

    # Its triggers still fire, and its versions can be rolled back to, even with its own command.
    app = steady(world, triggered)
    await world.tag(f"{app.name}:v", "app:3")
    await app.rolled_out(3)
    await old_command("rollback", app.name, "--to-version=1")
    await app.rolled_out(4)
    assert app.images == {"main": "app:1"}
