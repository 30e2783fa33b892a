import asyncio
import contextlib
import json

import pytest

from informers import (
    Condition,
    Key,
    Manager,
    NotFound,
    Unstructured,
    connect,
    from_dict,
    resource_type,
)
from informers.api.core_v1 import Event
from tests.support import Widget, eventually, install

ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


class Admin:
    """A person with kubectl, whom no fault of the proxy reaches."""

    def __init__(self, cluster, plane, proxy, namespace, folder):
        self.cluster, self.namespace = cluster, namespace
        self._plane, self._proxy, self.folder = plane, proxy, folder

    def manager(self, kubeconfig=None, **options):
        cluster = connect(kubeconfig or self._proxy.kubeconfig)
        return Manager(cluster, namespace=self.namespace, **options)

    def key(self, name):
        return Key(self.namespace, name)

    async def create(self, cls, name, metadata=(), **fields):
        kind = resource_type(cls)
        metadata = {"name": name, "namespace": self.namespace, **dict(metadata)}
        body = {"apiVersion": kind.api, "kind": kind.kind, "metadata": metadata, **fields}
        return await self.cluster.create(body)

    async def get(self, cls, name):
        with contextlib.suppress(NotFound):
            return await self.cluster.get(cls, self.key(name))

    async def until(self, cls, name, test=bool):
        async def found():
            obj = await self.get(cls, name)
            return obj if obj and test(obj) else None

        return await eventually(found)

    async def until_gone(self, cls, name):
        async def gone():
            return await self.get(untyped(cls), name) is None

        await eventually(gone)

    async def condition(self, cls, name, test=bool):
        def first(obj):
            conditions = obj.get("status", {}).get("conditions")
            return conditions and from_dict(Condition, conditions[-1])

        return first(await self.until(untyped(cls), name, lambda it: first(it) and test(first(it))))

    async def warnings(self):
        found = await self.cluster.list(Event, namespace=self.namespace, fields={"type": "Warning"})
        return "\n".join(each.message for each in found)

    async def kubectl(self, *arguments):
        flags = [f"--kubeconfig={self._plane.kubeconfig}", f"--cache-dir={self.folder}"]
        process = await asyncio.create_subprocess_exec(
            self._plane.kubectl, *flags, "-n", self.namespace, *arguments
        )
        assert await process.wait() == 0

    async def edit(self, cls, name, patch):
        style = "json" if isinstance(patch, list) else "merge"
        kind = str(resource_type(cls))
        await self.kubectl("patch", kind, name, f"--type={style}", "-p", json.dumps(patch))

    async def delete(self, cls, name, **options):
        await self.cluster.delete(await self.get(untyped(cls), name), **options)

    async def account(self, **verbs_by_resource):
        """A kubeconfig that allows only these."""
        for resource, verbs in verbs_by_resource.items():
            await self.kubectl(
                "create", "role", resource, f"--resource={resource}", f"--verb={verbs}"
            )
            account = f"--serviceaccount={self.namespace}:limited"
            await self.kubectl("create", "rolebinding", resource, f"--role={resource}", account)
        return self._proxy.kubeconfig_for(self.namespace, "limited")

    async def define(self, cls, *, spec=ANYTHING, status=ANYTHING, subresource=True):
        """Install a CRD that was written by hand."""
        kind = resource_type(cls)
        schema = {"type": "object", "properties": {"spec": spec, "status": status}}
        version = {
            "name": kind.version,
            "served": True,
            "storage": True,
            "schema": {"openAPIV3Schema": schema},
            **({"subresources": {"status": {}}} if subresource else {}),
        }
        names = {"kind": kind.kind, "plural": kind.plural}
        await self.cluster.apply(
            {
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": str(kind)},
                "spec": {
                    "group": kind.group,
                    "scope": "Namespaced",
                    "names": names,
                    "versions": [version],
                },
            }
        )

        async def served():
            with contextlib.suppress(NotFound):
                await self.cluster.list(untyped(cls), namespace=self.namespace)
                return await self.cluster.discover(str(kind))

        await eventually(served)


def untyped(cls):
    kind = resource_type(cls)
    return Unstructured.of(kind.api, kind.kind)


@pytest.fixture
async def admin(cluster, control_plane, fault_proxy, namespace, tmp_path):
    await install(cluster, Widget)
    return Admin(cluster, control_plane, fault_proxy, namespace, tmp_path)


@pytest.fixture
def manager(admin):
    return admin.manager()
