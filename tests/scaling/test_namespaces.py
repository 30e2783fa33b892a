import asyncio
import logging

import pytest
from click.testing import CliRunner

from informers import (
    Forbidden,
    Key,
    LabelSelector,
    Manager,
    NotSynced,
    ObjectMeta,
    UsageError,
    connect,
)
from informers.api.core_v1 import ConfigMap, Namespace
from tests.scaling.support import create_parents, parent
from tests.support import eventually, main, probe

RBAC = "rbac.authorization.k8s.io"
PARENTS = {"role": "parent"}


@pytest.fixture
async def spaces(cluster, namespace):
    """Three further namespaces with a parent each. The first two are labelled as tenants."""
    names = [f"{namespace}-{letter}" for letter in "abc"]
    for name in names:
        labels = {} if name == names[2] else {"tenant": namespace}
        await cluster.create(Namespace(metadata=ObjectMeta(name=name, labels=labels)))
        await cluster.create(parent(name, "p"))
    return names


@pytest.fixture
def grant(cluster, namespace):
    """Gives the account `tenant` a Role for ConfigMaps, or a ClusterRole for reading Namespaces."""

    async def grant(where=None):
        kind, resource = ("Role", "configmaps") if where else ("ClusterRole", "namespaces")
        verbs = ["list", "watch", *(["patch"] if where else [])]
        head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": namespace, "namespace": where}}
        rules = [{"apiGroups": [""], "resources": [resource], "verbs": verbs}]
        await cluster.apply({**head, "kind": kind, "rules": rules})
        return await cluster.apply(
            {
                **head,
                "kind": f"{kind}Binding",
                "roleRef": {"apiGroup": RBAC, "kind": kind, "name": namespace},
                "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": namespace}],
            }
        )

    return grant


def covered(informer):
    return {obj.metadata.namespace for obj in informer}


async def test_a_list_changes_while_the_informer_runs(proxied, fault_proxy, spaces):
    a, b, c = spaces
    async with proxied.informer(ConfigMap, namespaces=[a, b], labels=PARENTS) as parents:
        by_name, changes = parents.index(lambda obj: [obj.metadata.name]), parents.changes()
        assert {(await anext(changes)).object.metadata.namespace for _ in "ab"} == {a, b}
        parents.set_namespaces([b, c])
        with pytest.raises(NotSynced):
            parents.get(Key(c, "p"))
        seen = [await anext(changes) for _ in "ac"]
        assert [(e.type, e.object.metadata.namespace) for e in seen] == [
            ("DELETED", a),
            ("ADDED", c),
        ]
        assert covered(parents) == covered(by_name.get("p")) == {b, c}
        with pytest.raises(UsageError):
            parents.set_namespaces(["no/such"])
    lists = [each.namespace for each in fault_proxy.requests if each.verb == "list"]
    assert sorted(lists) == [a, b, c]


async def test_a_selector_is_followed_with_only_namespaced_roles_and_one_may_be_forbidden(
    fault_proxy, cluster, namespace, spaces, grant, caplog
):
    caplog.set_level(logging.INFO, "informers.manager")
    (a, b, c), done = spaces, []
    await asyncio.gather(grant(), grant(a), grant(c))
    tenant = connect(fault_proxy.kubeconfig_for(namespace, "tenant"))
    manager = Manager(
        tenant, namespaces=LabelSelector.parse(f"tenant={namespace}"), listen="127.0.0.1:0"
    )
    parents = manager.informer(ConfigMap, labels=PARENTS)

    async def reconcile(obj, ctx):
        done.append(obj.metadata.namespace)

    def degraded(name):
        return manager.registry.get_sample_value("namespace_degraded", {"namespace": name})

    async def may_list(name, expected):
        try:
            await tenant.list(ConfigMap, namespace=name)
        except Forbidden:
            return not expected
        return expected

    async def label(name, value):
        patch = {"metadata": {"labels": {"tenant": value}}}
        await cluster.patch(await cluster.get(Namespace, name), patch, if_unchanged=False)

    controller = manager.controller("parents", parents, reconcile)
    async with manager:
        await eventually(lambda: done == [a] and f"the namespace {b} is degraded" in caplog.text)
        assert "cannot list" in parents.degraded[b]
        assert (degraded(a), degraded(b), await probe(manager, "/readyz")) == (0, 1, "ok")

        binding = await grant(b)
        await label(c, namespace)
        await label(a, None)
        await eventually(lambda: sorted(done) == [a, b, c] and covered(parents) == {b, c})
        await eventually(lambda: f"the namespace {b} is no longer degraded" in caplog.text)
        assert (degraded(a), degraded(b), parents.degraded) == (None, 0, {})

        # Once its Role is gone its cache goes stale, so its keys must wait.
        await cluster.delete(binding)
        await eventually(lambda: may_list(b, False))
        fault_proxy.drop(verb="watch", namespace=b)
        await eventually(lambda: parents.degraded)
        controller.enqueue(Key(b, "p"))
        await manager.settle()
        assert done.count(b) == 1
        await grant(b)
        await eventually(lambda: may_list(b, True))
        await manager.settle()  # cuts the backoff short
        await eventually(lambda: done.count(b) == 2)
    assert all(each.namespace for each in fault_proxy.requests if each.resource == "configmaps")


async def test_a_terminating_namespace_is_served_until_its_finalizers_are_done(
    control_plane, cluster, namespace, spaces
):
    a, b, _ = spaces
    selector = LabelSelector.parse(f"tenant={namespace}")
    manager, phases = Manager(connect(control_plane.kubeconfig), namespaces=selector), []
    parents = manager.informer(ConfigMap, labels=PARENTS)

    async def reconcile(obj, ctx):
        pass

    async def finalize(obj, ctx):
        phases.append((await cluster.get(Namespace, obj.metadata.namespace)).status.phase)

    def is_watched():
        return manager.registry.get_sample_value("namespace_degraded", {"namespace": a}) is not None

    manager.controller("parents", parents, reconcile, finalize=finalize)
    async with manager:
        await manager.settle()
        assert is_watched()
        await cluster.delete(await cluster.get(Namespace, a))
        await eventually(lambda: not is_watched(), timeout=90)
        assert (set(phases), covered(parents)) == ({"Terminating"}, {b})


async def test_a_deletion_in_a_namespace_that_left_is_explained_and_ends_once_it_is_back(
    control_plane, cluster, spaces, caplog
):
    (a, b, _), finalized = spaces, []
    manager = Manager(connect(control_plane.kubeconfig), namespaces=[a, b])
    parents = manager.informer(ConfigMap, labels=PARENTS)

    async def reconcile(obj, ctx):
        pass

    async def finalize(obj, ctx):
        finalized.append(obj.key)

    manager.controller("parents", parents, reconcile, finalize=finalize)
    async with manager:
        await manager.settle()
        parents.set_namespaces([b])
        said = f"{a} is no longer served, and 1 of its configmaps keep the finalizer finalizers."
        assert said in caplog.text
        await cluster.delete(await cluster.get(ConfigMap, Key(a, "p")))
        parents.set_namespaces([a, b])
        await eventually(lambda: finalized)
    assert set(finalized) == {Key(a, "p")}


async def test_a_flood_in_one_namespace_does_not_starve_another(control_plane, cluster, spaces):
    (a, b, _), done, go_on = spaces, [], asyncio.Event()
    manager = Manager(connect(control_plane.kubeconfig), namespaces=[a, b])
    parents = manager.informer(ConfigMap, labels=PARENTS)

    async def reconcile(obj, ctx):
        if obj.metadata.name != "p":
            await go_on.wait()
            done.append(obj.metadata.namespace)

    manager.controller("parents", parents, reconcile)
    async with manager:
        await create_parents(cluster, a, 60)
        await create_parents(cluster, b, 1)
        await eventually(lambda: len(parents) == 63)
        go_on.set()
        await manager.settle()
    assert len(done) == 61
    assert done.index(b) <= 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--namespace-selector", "a=b", "-n", "x"], "not both"),
        (["--namespace-selector", "a in"], "selector"),
        (["--shards", "0"], "from 1 to 256"),
        (["--lease", "Bad"], "NAMESPACE/NAME"),
    ],
)
def test_bad_flags_get_one_message(flags, message, tmp_path, restored_logging):
    command = ["run", "tests.scaling.journalling", "--kubeconfig", str(tmp_path / "none"), *flags]
    result = CliRunner().invoke(main, command)
    assert (result.exit_code, message in result.output) == (1, True)
