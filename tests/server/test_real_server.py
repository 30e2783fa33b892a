"""Evictions, aggregated APIs, Namespaces, reviews and metrics, on the real control plane."""

import pytest
from aiohttp import web
from prometheus_client import CollectorRegistry

from informers import (
    ApiError,
    InformersError,
    Key,
    Manager,
    NotFound,
    Permission,
    UsageError,
    connect,
    resource_type,
)
from informers.api.core_v1 import ConfigMap, Namespace, Pod, Secret, ServiceAccount
from informers.api.policy_v1 import Eviction
from tests.server.support import answered_by, grant, manifest
from tests.support import eventually, manifests, total

NEWER_VERBS = ["attest", "associated-node:update", "impersonate-on:serviceaccount:list"]


async def idle(*_):
    pass


def impersonates(manager):
    rights = [Permission(ServiceAccount, *reversed(NEWER_VERBS), "get")]
    manager.key_controller("proxy", idle, permissions=rights)


async def test_a_refused_eviction_is_sent_once_and_names_its_budget(
    proxied, fault_proxy, namespace
):
    spec = {"containers": [{"name": "web", "image": "web:1"}]}
    pod = await proxied.create(manifest("v1", "Pod", "web", namespace, spec=spec))
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    await proxied.patch(pod, {"status": ready}, subresource="status")
    budget = manifest("policy/v1", "PodDisruptionBudget", "last-one", namespace)
    budget = await proxied.create(budget | {"spec": {"minAvailable": 1, "selector": {}}})
    status = {"observedGeneration": 1, "currentHealthy": 1, "desiredHealthy": 1}
    await proxied.patch(budget, {"status": status}, subresource="status")
    with pytest.raises(ApiError, match="last-one") as raised:
        await proxied.create_subresource(await proxied.get(Pod, pod.key), "eviction", Eviction())
    assert raised.value.status == 429
    assert sum(each.subresource == "eviction" for each in fault_proxy.requests) == 1


async def test_discovery_takes_two_requests(proxied, fault_proxy):
    found = resource_type(await proxied.discover("hpa"))
    assert (found.api, found.plural, found.namespaced) == (
        "autoscaling/v2",
        "horizontalpodautoscalers",
        True,
    )
    assert len(fault_proxy.requests) == 2
    assert not resource_type(await proxied.discover("clusterroles.rbac")).namespaced


async def test_an_unavailable_api_is_named_and_hides_no_other(cluster, namespace):
    async def is_listed():
        with pytest.raises(ApiError) as raised:
            await cluster.discover(f"toys.{group}")
        return not isinstance(raised.value, NotFound) and raised.value

    group, service = f"{namespace}.example.com", {"namespace": namespace, "name": "absent"}
    spec = {"group": group, "version": "v1", "service": service}
    spec |= {"groupPriorityMinimum": 20000, "versionPriority": 1}
    api = await cluster.create(
        manifest("apiregistration.k8s.io/v1", "APIService", f"v1.{group}", spec=spec)
    )
    try:
        error = await eventually(is_listed)
        assert f"the APIService v1.{group} is unavailable" in str(error)
        assert resource_type(await cluster.discover("deploy")).api == "apps/v1"
        with pytest.raises(NotFound):
            await cluster.discover("toys.apps")
    finally:
        await cluster.delete(api)


async def test_a_key_that_deleted_a_namespace_waits_only_for_the_mark(
    manager, cluster, fault_proxy, namespace
):
    async def reconcile(key, ctx):
        marks.append(namespaces.get(key).metadata.deletion_timestamp)
        if len(marks) == 1:
            await ctx.cluster.delete(namespaces.get(key))
            ctx.requeue_after(0.01)

    key, marks, namespaces = Key("", f"{namespace}-doomed"), [], manager.informer(Namespace)
    await cluster.create(
        manifest("v1", "Namespace", key.name, spec={"finalizers": ["example.com/hold"]})
    )
    rights = [Permission(Namespace, "delete")]
    controller = manager.key_controller("reaper", reconcile, permissions=rights)
    async with manager:
        controller.enqueue(key)
        await eventually(lambda: len(marks) == 2)
    assert marks[1] is not None
    lists = [
        each
        for each in fault_proxy.requests
        if (each.verb, each.resource) == ("list", "namespaces")
    ]
    assert len(lists) == 1  # a key that waited in vain would have been freed by a second


async def test_a_deprecated_api_is_logged(cluster, namespace, caplog):
    spec = {"nodeSelector": {"beta.kubernetes.io/os": "linux"}}
    spec["containers"] = [{"name": "web", "image": "web:1"}]
    for name in "ab":
        await cluster.create(manifest("v1", "Pod", name, namespace, spec=spec))
    assert sum("deprecated" in each for each in caplog.messages) == 1
    assert total(cluster.registry, "rest_client_warnings_total") == 2


@pytest.mark.parametrize(("name", "labels"), [("", [None, "(2)"]), ("eu", ["eu", "eu (2)"])])
async def test_clusters_of_one_name_keep_their_series_apart(control_plane, namespace, name, labels):
    registry = CollectorRegistry()
    for _ in range(2):  # a closed cluster frees its label
        async with (
            connect(control_plane.kubeconfig, name=name, registry=registry) as one,
            connect(control_plane.kubeconfig, name=name, registry=registry) as other,
            one.informer(Secret, namespace=namespace),
            other.informer(Secret, namespace=namespace),
        ):
            (healthy,) = (each for each in registry.collect() if each.name == "informer_healthy")
        found = [(each.labels.get("cluster"), each.value) for each in healthy.samples]
        assert found == [(label, 1) for label in labels]


def test_newer_verbs_reach_the_role_and_misspelt_ones_do_not():
    printed = manifests("tests.server.test_real_server:impersonates")
    (role,) = (each for each in printed if each["kind"] == "ClusterRole")
    assert role["rules"][0]["verbs"] == ["get", *NEWER_VERBS]
    for verb in ("atest", "impersonate-on:serviceaccount:lsit", "impersonate:nobody"):
        with pytest.raises(UsageError, match=verb):
            Permission(ServiceAccount, verb)


async def test_one_review_answers_for_a_namespace(fault_proxy):
    manager = Manager(connect(fault_proxy.kubeconfig), namespaces=["a", "b", "c"])
    manager.controller("c", manager.informer(ConfigMap), idle, owns=[manager.informer(Secret)])
    async with manager:
        reviews = [each.resource for each in fault_proxy.requests if each.verb == "create"]
    assert reviews == ["selfsubjectrulesreviews"] * 3


async def test_what_the_rules_do_not_show_is_confirmed(tmp_path):
    async def like_a_webhook_authorizer(request):
        is_rules = request.path.endswith("rulesreviews")
        status = {"incomplete": True, "resourceRules": None} if is_rules else {"allowed": True}
        return web.json_response({"metadata": {}, "status": status})

    async with answered_by(like_a_webhook_authorizer, tmp_path) as (cluster, requests):
        manager = Manager(cluster, namespace="a")
        manager.key_controller("c", idle, permissions=[Permission(Pod, "get", "delete")])
        async with manager:
            reviews = [each.path.rpartition("/")[2] for each in requests]
    assert reviews == ["selfsubjectrulesreviews", *["selfsubjectaccessreviews"] * 2]


async def test_a_rule_grants_no_more_than_it_says(cluster, control_plane, namespace):
    await grant(
        cluster,
        namespace,
        "narrow",
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["*"], "resourceNames": ["a"]},
        {"apiGroups": ["*"], "resources": ["pods", "*/status"], "verbs": ["get"]},
        {"apiGroups": ["apps"], "resources": ["*"], "verbs": ["*"]},
    )
    rights = [
        *(Permission(Secret, "get", names=["a", "b"]), Permission(Secret, "list")),
        *(Permission(Pod, "get", subresource=each) for each in ("", "status", "log")),
        *(Permission(Pod, "delete"), Permission(ConfigMap, "get")),
    ]
    kubeconfig = control_plane.kubeconfig_for(namespace, "narrow")
    manager = Manager(connect(kubeconfig), namespace=namespace)
    manager.key_controller("c", idle, permissions=rights)
    with pytest.raises(InformersError) as raised:
        await manager.run()
    lines = [each for each in str(raised.value).splitlines() if "not allowed to" in each]
    assert {each.partition("to ")[2].partition(" in ")[0] for each in lines} == {
        *("get secrets 'b'", "list secrets", "get pods/log", "delete pods", "get configmaps")
    }


async def test_two_managers_on_one_registry_are_each_reachable(control_plane, namespace):
    registry = CollectorRegistry()
    one, other = (
        Manager(connect(control_plane.kubeconfig, registry=registry), namespace=namespace)
        for _ in range(2)
    )
    for manager in (one, other):
        manager.informer(Secret)
    async with one, other:
        (family,) = (each for each in registry.collect() if each.name == "cluster_reachable")
    assert [each.value for each in family.samples] == [1, 1]
