from collections.abc import Sequence

import pytest

from informers import (
    AlreadyExists,
    Conflict,
    InvalidRequest,
    Key,
    NotFound,
    ObjectMeta,
    OutcomeUnknown,
    Resource,
    Struct,
    UsageError,
    connect,
    replace,
    resource_type,
)
from informers.api.apps_v1 import Deployment
from informers.api.authentication_v1 import TokenRequest
from informers.api.autoscaling_v1 import Scale
from informers.api.core_v1 import ConfigMap, Pod, Secret, ServiceAccount
from tests.support import config_map


class SlimContainer(Struct):
    name: str
    image: str = ""


class SlimSpec(Struct):
    containers: Sequence[SlimContainer] = ()


class SlimPod(Resource, api="v1", kind="Pod"):
    spec: SlimSpec


def pod_manifest(namespace):
    containers = [{"name": name, "image": "one", "workingDir": f"/{name}"} for name in "ab"]
    metadata = {"name": "p", "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": metadata,
        "spec": {"containers": containers},
    }


async def test_create_get_list_delete(cluster, namespace):
    created = await cluster.create(config_map(namespace, "a", {"app": "x"}, k="v"))
    await cluster.create(config_map(namespace, "b"))
    assert await cluster.get(ConfigMap, "a", namespace=namespace) == created
    assert await cluster.list(ConfigMap, namespace=namespace, labels="app=x") == [created]
    with pytest.raises(AlreadyExists):
        await cluster.create(created)
    assert [await cluster.delete(created), await cluster.delete(created)] == [True, False]
    with pytest.raises(NotFound, match=f"get configmaps 'a' in namespace '{namespace}'"):
        await cluster.get(ConfigMap, created.key)


async def test_writes_to_a_stale_or_replaced_object_are_refused(cluster, namespace):
    first = await cluster.create(config_map(namespace, "a", k="1"))
    await cluster.patch(first, {"data": {"k": "2"}})
    for stale_write in (
        cluster.patch(first, {"data": {"k": "3"}}),
        cluster.patch(first, [{"op": "remove", "path": "/data/absent"}]),
        cluster.delete(first, if_unchanged=True),
    ):
        with pytest.raises(Conflict):
            await stale_write
    assert (await cluster.patch(first, {"data": {"j": "4"}}, if_unchanged=False)).data["k"] == "2"
    await cluster.delete(first)
    second = await cluster.create(config_map(namespace, "a"))
    assert not await cluster.delete(first)
    assert await cluster.get(ConfigMap, first.key) == second


async def test_a_patch_through_a_projection_keeps_undeclared_fields(cluster, namespace):
    await cluster.create(pod_manifest(namespace))
    slim = await cluster.get(SlimPod, Key(namespace, "p"))
    a, b = slim.spec.containers
    await cluster.patch(slim, replace(slim, spec=SlimSpec(containers=[a, replace(b, image="two")])))
    pod = await cluster.get(Pod, slim.key)
    assert [(c.image, c.working_dir) for c in pod.spec.containers] == [("one", "/a"), ("two", "/b")]


async def test_apply_removes_what_it_no_longer_sets_and_respects_others(cluster, namespace):
    await cluster.apply(config_map(namespace, "a", k="1", j="2"))
    assert (await cluster.apply(config_map(namespace, "a", k="1"))).data == {"k": "1"}
    with pytest.raises(Conflict):
        await cluster.apply(config_map(namespace, "a", k="3"), field_manager="other")


async def test_subresources(cluster, namespace):
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod_manifest(namespace)["spec"]}
    spec = {"replicas": 0, "paused": True, "selector": {"matchLabels": {"a": "b"}}}
    manifest = {**pod_manifest(namespace), "apiVersion": "apps/v1", "kind": "Deployment"}
    await cluster.create({**manifest, "spec": {**spec, "template": template}})
    app = await cluster.get(Deployment, Key(namespace, "p"))
    app = await cluster.patch(
        app, {"spec": {"replicas": 1}}, subresource="scale", if_unchanged=False
    )
    assert (
        app.spec.replicas == (await cluster.get_subresource(app, "scale", Scale)).spec.replicas == 1
    )
    account = await cluster.create(
        ServiceAccount(metadata=ObjectMeta(name="s", namespace=namespace))
    )
    granted = await cluster.create_subresource(account, "token", TokenRequest())
    assert granted.status.token not in repr(granted)


@pytest.mark.parametrize(
    "name", ["deploy", "Deployment", "deployments.apps", "deployments.v1.apps"]
)
async def test_discovery_takes_the_names_that_kubectl_takes(cluster, name):
    assert resource_type(await cluster.discover(name)) == resource_type(Deployment)


async def test_mistakes_get_clear_errors(cluster, control_plane, namespace):
    with pytest.raises(NotFound, match="no resource type 'nonesuch'"):
        await cluster.discover("nonesuch")
    with pytest.raises(InvalidRequest, match="unknown field"):
        await cluster.create({**pod_manifest(namespace), "spek": 1})
    with pytest.raises(UsageError, match="cannot be the name"):
        await cluster.get(ConfigMap, "../secrets/a", namespace=namespace)
    with pytest.raises(UsageError, match="not connected"):
        await connect(control_plane.kubeconfig).get(ConfigMap, "a")


async def test_a_rejected_secret_is_not_quoted(cluster, namespace):
    secret = await cluster.create(Secret(metadata=ObjectMeta(name="s", namespace=namespace)))
    with pytest.raises(InvalidRequest) as raised:
        await cluster.patch(secret, {"data": {"password": "hunter2 is not base64"}})
    assert "hunter2" not in str(raised.value)


async def test_a_write_is_resent_only_if_it_cannot_have_landed(proxied, fault_proxy, namespace):
    fault_proxy.throttle(0, times=1)
    await proxied.create(config_map(namespace, "a"))
    fault_proxy.lose_response()
    with pytest.raises(OutcomeUnknown):
        await proxied.create(config_map(namespace, "b"))
    assert len(fault_proxy.writes) == 3
    fault_proxy.fail(503, times=1)
    assert await proxied.get(ConfigMap, "b", namespace=namespace)
