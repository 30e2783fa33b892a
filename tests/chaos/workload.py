"""Random writes, made straight to the server, and what must have come of them."""

import asyncio
import contextlib
from collections import defaultdict

from informers import AlreadyExists, ApiError, Key, Unreachable, from_dict
from informers.api.core_v1 import ConfigMap, Pod, ReplicationController
from informers_examples.deployments import DeploymentConfig
from tests.support import config_map, eventually

OURS = {"chaos": "yes"}
PHASE = "openshift.io/deployment.phase"
PATIENCE = 240


async def insist(request):
    """Repeat an idempotent request until the server has answered it."""
    async with asyncio.timeout(PATIENCE):
        while True:
            with contextlib.suppress(ApiError, Unreachable):
                return await request()
            await asyncio.sleep(0.3)


def template(name, image):
    containers = [{"name": "main", "image": image}]
    return {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}


class Workload:
    def __init__(self, cluster, namespace, versions):
        self.cluster, self.namespace, self._versions = cluster, namespace, versions
        self.images = defaultdict(list)
        """For each DeploymentConfig, the image of every change so far."""
        self.writes = self.changes = 0

    async def churn(self, random, over):
        while not over.is_set():
            obj = config_map(self.namespace, f"m{random.randrange(20)}", OURS, n=str(self.writes))
            action = random.choice(["apply", "apply", "apply", "delete", "unlabel"])
            if action == "unlabel":
                obj = config_map(self.namespace, obj.metadata.name)
            write = self.cluster.delete if action == "delete" else self.cluster.apply
            await insist(lambda: write(obj))  # noqa: B023
            self.writes += 1
            await asyncio.sleep(random.uniform(0, 0.15))

    async def edit(self, name, random, over):
        """Each change waits for its version to exist, so that no two may rightly be merged."""
        spec = {"replicas": 1, "revisionHistoryLimit": 10_000, "template": template(name, "app:1")}
        metadata = {"namespace": self.namespace, "name": name}
        config = from_dict(DeploymentConfig, {"metadata": metadata, "spec": spec})
        images = self.images[name]
        images.append("app:1")
        await insist(lambda: self._create(config))
        while True:
            key = Key(self.namespace, f"{name}-{len(images)}")
            await self._versions.wait_for(key, timeout=PATIENCE)
            self.changes += 1
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(over.wait(), random.uniform(0, 4))
            if over.is_set() and len(images) > 1:
                return
            images.append(f"app:{len(images) + 1}")
            change = {"spec": {"template": template(name, images[-1])}}
            await insist(lambda: self.cluster.patch(config, change, if_unchanged=False))  # noqa: B023

    async def check(self):
        """Each change became exactly one version, in order, and the last one has all the Pods."""

        def rolled_out():
            last = {f"{name}-{len(images)}" for name, images in self.images.items()}
            return all(
                each.metadata.annotations.get(PHASE) == "Complete" and each.spec.replicas == 1
                if each.metadata.name in last
                else each.spec.replicas == 0
                for each in self._versions
            )

        await eventually(rolled_out, timeout=PATIENCE)
        versions = await self.cluster.list(ReplicationController, namespace=self.namespace)
        configs = await self.cluster.list(DeploymentConfig, namespace=self.namespace)
        assert {v.metadata.name: v.spec.template.spec.containers[0].image for v in versions} == {
            f"{name}-{number}": image
            for name, images in self.images.items()
            for number, image in enumerate(images, 1)
        }
        assert {each.metadata.name: each.status.latest_version for each in configs} == {
            name: len(images) for name, images in self.images.items()
        }

    async def remove_everything(self):
        self.images.clear()
        for cls in (DeploymentConfig, ReplicationController, Pod, ConfigMap):
            labels = "chaos" if cls is ConfigMap else None
            for obj in await self.cluster.list(cls, namespace=self.namespace, labels=labels):
                await self.cluster.delete(obj)
        await eventually(lambda: not self._versions, timeout=PATIENCE)

    async def _create(self, obj):
        with contextlib.suppress(AlreadyExists):
            await self.cluster.create(obj)
