"""A namespace with the controllers in it, and a handle on one DeploymentConfig."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from informers import Key, Manager, connect, find_condition, to_dict
from informers.api.core_v1 import Event, ObjectReference, Pod, ReplicationController
from informers_examples.deployments import DeploymentConfig, ImageStream, names, operations, setup
from informers_examples.deployments.image_api import ImportPolicy, TagReference
from informers_examples.deployments.tags import history_of
from informers_examples.deployments.templates import images_of
from informers_examples.deployments.versions import History, Version
from tests.support import eventually

CONFIG_CHANGE = {"type": "ConfigChange"}
NEVER_READY = "never-ready:1"


def failure_of(pod):
    """What the simulated node does with a Pod follows from its image or its command."""
    container = pod.spec.containers[0]
    if container.command == ("/bin/false",):
        return "exit"
    return "never-ready" if container.image == NEVER_READY else None


def run_time_of(pod):
    return float("inf") if pod.spec.containers[0].command == ("hang",) else 0


def follows(tag, *containers, automatic=True, **source):
    params = {
        "automatic": automatic,
        "containerNames": containers or ["main"],
        "from": {"kind": "ImageStreamTag", "name": tag, **source},
    }
    return {"type": "ImageChange", "imageChangeParams": params}


def rolling(**params):
    return {"type": "Rolling", "rollingParams": {"updatePeriodSeconds": 0, **params}}


def recreate(**params):
    return {"type": "Recreate", "recreateParams": params}


def hook(command="/bin/true", policy="Abort", **pod):
    run = {"containerName": "main", "command": [command], **pod}
    return {"failurePolicy": policy, "execNewPod": run}


def manifest(name, image="app:1", pod=None, **spec):
    pod = {"containers": [{"name": "main", "image": image}], **(pod or {})}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return {
        "apiVersion": "apps.openshift.io/v1",
        "kind": "DeploymentConfig",
        "metadata": {"name": name},
        "spec": {"replicas": 1, "strategy": rolling(), "template": template, **spec},
    }


@asynccontextmanager
async def controllers(kubeconfig, namespace=None, namespaces=None, **options):
    cluster = connect(kubeconfig, qps=None)
    manager = Manager(cluster, namespace=namespace, namespaces=namespaces, grace_period=1)
    setup(manager, **options)
    async with manager:
        yield manager


async def together(scenarios):
    """Unlike a task group, it lets the others finish, and reports every failure."""
    ends = await asyncio.gather(*scenarios, return_exceptions=True)
    if failures := [end for end in ends if end is not None]:
        raise ExceptionGroup(f"{len(failures)} of {len(ends)} scenarios failed", failures)


class Scenarios(list):
    """Decorates the `async def scenario(app)` functions of a file, for `World.play`."""

    def __call__(self, function):
        self.append(function)
        return function


class World:
    """Watches one namespace, as a user would."""

    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace
        self._stack = AsyncExitStack()

    async def __aenter__(self):
        kinds = DeploymentConfig, Version, ImageStream, Pod, Event
        self.configs, self.versions, self.streams, self.pods, self.events = [
            await self._stack.enter_async_context(
                self.cluster.informer(kind, namespace=self.namespace)
            )
            for kind in kinds
        ]
        return self

    async def __aexit__(self, *exception):
        await self._stack.aclose()

    async def play(self, scenarios):
        """Run independent scenarios at once, each with an `App` that is named after it."""
        await together(
            each(self.app(each.__name__.replace("_", "-")[:45].strip("-"))) for each in scenarios
        )

    def app(self, name):
        return App(self, name)

    async def create(self, obj):
        metadata = {**obj["metadata"], "namespace": self.namespace}
        return await self.cluster.create({**obj, "metadata": metadata})

    async def tag(self, target, source, kind="DockerImage", namespace=None, **policy):
        stream, name = target.split(":")
        origin = ObjectReference(kind=kind, name=source, namespace=namespace)
        tag = TagReference(name=name, from_=origin, import_policy=ImportPolicy(**policy))
        await operations.tag(self.cluster, Key(self.namespace, stream), tag)

    def tag_history(self, target):
        stream, name = target.split(":")
        return history_of(self.streams.get(stream) or ImageStream(), name)

    async def tag_points_at(self, target, image):
        def newest():
            return [each.docker_image_reference for each in self.tag_history(target).items[:1]]

        await eventually(lambda: newest() == [image])

    async def tag_fails(self, target, reason):
        def failure():
            return [each for each in self.tag_history(target).conditions if each.reason == reason]

        return (await eventually(failure))[0]

    async def event(self, name, reason):
        def found():
            return [e for e in self.events if (e.involved_object.name, e.reason) == (name, reason)]

        return (await eventually(found))[0]


class App:
    def __init__(self, world, name):
        self.world, self.name, self.cluster = world, name, world.cluster
        self.key = Key(world.namespace, name)

    @property
    def config(self):
        return self.world.configs.get(self.key) or DeploymentConfig()

    @property
    def history(self):
        return History.of(self.config, list(self.world.versions))

    @property
    def sizes(self):
        return {each.number: each.spec.replicas for each in self.history.versions}

    @property
    def images(self):
        return images_of(self.config.spec.template)

    def pods(self, number):
        name = f"{self.name}-{number}"
        return [p for p in self.world.pods if p.metadata.labels.get(names.VERSION_LABEL) == name]

    def hook_pod(self, number, at):
        return self.world.pods.get(f"{self.name}-{number}-hook-{at}")

    async def create(self, image="app:1", **spec):
        await self.world.create(manifest(self.name, image, **spec))
        await self.world.configs.wait_for(self.key, timeout=45)

    async def start(self, image="app:1", **spec):
        await self.create(image, **spec)
        return await self.rolled_out(1)

    async def edit(self, image=None, **spec):
        if image is not None:
            spec["template"] = {"spec": {"containers": [{"name": "main", "image": image}]}}
        await self.cluster.patch(self.config, {"spec": spec}, if_unchanged=False)

    async def annotate_template(self, value):
        await self.edit(template={"metadata": {"annotations": {"edit": value}}})

    async def until(self, check):
        try:
            return await eventually(check)
        except AssertionError as error:
            versions = [(v.number, v.phase, v.size) for v in self.history.versions]
            error.add_note(f"{self.name}: {versions} {to_dict(self.config.status)}")
            raise

    async def reaches(self, number, phase):
        await self.until(lambda: (v := self.history.numbered(number)) and v.phase == phase)
        return self.history.numbered(number)

    async def rolled_out(self, number):
        """Version `number` completes, and no other has been started after it."""
        version = await self.reaches(number, "Complete")
        await self.stays_at(number)
        return version

    async def stays_at(self, number):
        """`observedGeneration` catches up only once no new version is due."""
        generation = (await self.cluster.get(DeploymentConfig, self.key)).metadata.generation
        await self.until(lambda: self.config.status.observed_generation >= generation)
        assert self.config.status.latest_version == number, self.name

    async def condition(self, type, reason):
        def found():
            condition = find_condition(self.config.status.conditions, type)
            return condition if condition and condition.reason == reason else None

        return await self.until(found)

    async def event(self, reason):
        return await self.world.event(self.name, reason)

    async def stored(self, number):
        key = Key(self.key.namespace, f"{self.name}-{number}")
        return await self.cluster.get(ReplicationController, key)

    @asynccontextmanager
    async def recording_sizes(self):
        """Every (old, new) pair of sizes that versions 1 and 2 go through."""
        seen = []

        async def record(changes):
            async for _ in changes:
                pair = self.sizes.get(1, 0), self.sizes.get(2, 0)
                if pair not in seen[-1:]:
                    seen.append(pair)

        recorder = asyncio.create_task(record(self.world.versions.changes()))
        try:
            yield seen
        finally:
            recorder.cancel()
