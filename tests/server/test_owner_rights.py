"""A server that lets only some users set blockOwnerDeletion, as OpenShift does."""

import pytest

from informers import (
    Forbidden,
    Manager,
    ObjectMeta,
    connect,
    controller_reference,
    replace,
    to_dict,
)
from informers.api.core_v1 import ConfigMap, Secret, ServiceAccount
from informers.testing import ControlPlane, FaultProxy
from tests.server.support import grant
from tests.support import Widget, config_map, install

GUARD = "--enable-admission-plugins=OwnerReferencesPermissionEnforcement"
KINDS = ["configmaps", "secrets", "serviceaccounts", "widgets"]


async def run_once(kubeconfig, *, by_hand):
    async def reconcile(owner, ctx):
        for cls in (Secret, Widget):
            await ctx.apply(cls(metadata=ObjectMeta(name="applied")))
        if by_hand and not done:
            references = [controller_reference(owner)]
            await ctx.cluster.create(account("created", references))
            merged = await ctx.cluster.create(account("merged"))
            await ctx.cluster.patch(merged, {"metadata": {"ownerReferences": references}})
            step = {"op": "add", "path": "/metadata/ownerReferences", "value": references}
            await ctx.cluster.patch(await ctx.cluster.create(account("patched")), [step])
        done.append(owner)

    manager, done = Manager(connect(kubeconfig), namespace="default"), []
    owners = manager.informer(ConfigMap, fields={"metadata.name": "owner"})
    owns = [manager.informer(Secret), manager.informer(Widget)]
    manager.controller("parent", owners, reconcile, owns=owns)
    async with manager:
        await manager.settle()
    assert done


def account(name, references=()):
    return ServiceAccount(metadata=ObjectMeta(name=name, owner_references=references))


async def test_children_are_owned_without_blocking_and_a_restart_writes_nothing(caplog):
    async with (
        ControlPlane(apiserver_flags=[GUARD], controller_manager=False) as plane,
        connect(plane.kubeconfig) as admin,
    ):
        rule = {"apiGroups": ["*"], "resources": KINDS, "verbs": ["*"]}
        await grant(admin, "default", "operator", rule)
        await install(admin, Widget)
        reference = controller_reference(await admin.create(config_map("default", "owner")))
        with FaultProxy(plane) as proxy:
            kubeconfig = proxy.kubeconfig_for("default", "operator")
            await run_once(kubeconfig, by_hand=True)
            before = len(proxy.requests)
            await run_once(kubeconfig, by_hand=False)
            assert [each for each in proxy.requests[before:] if each.is_write] == []
            async with connect(kubeconfig) as script:  # outside a controller, nothing is changed
                with pytest.raises(Forbidden, match="blockOwnerDeletion"):
                    await script.create(account("refused", [reference]))
        children = [
            each for cls in (Secret, Widget, ServiceAccount) for each in await admin.list(cls)
        ]
    wanted = to_dict(replace(reference, block_owner_deletion=None))
    owned = [each.metadata for each in children if each.metadata.controller]
    assert [(each.name, to_dict(each.controller)) for each in owned] == [
        (name, wanted) for name in ("applied", "applied", "created", "merged", "patched")
    ]
    assert sum("blockOwnerDeletion is left out" in each for each in caplog.messages) == 1
