"""What is applied is what the cluster ends up with."""

import copy
import json
import pickle
from collections.abc import Mapping, Sequence

import pytest
import yaml
from kubernetes_asyncio.client import CoreV1Api

from informers import (
    InvalidRequest,
    ObjectMeta,
    Resource,
    Struct,
    Unstructured,
    controller_reference,
    from_dict,
    to_dict,
)
from informers.api.apps_v1 import Deployment
from informers.api.core_v1 import ConfigMap, Pod, PodTemplateSpec, Secret, Service
from tests.support import Widget, eventually
from tests.writes.conftest import untyped
from tests.writes.support import applying, encoded, login, parent_of, run_once

LABELS = {"app": "web"}
WEB = "/spec/template/spec/containers/0"


def workload(kind="Deployment", container=(), pod=(), **spec):
    containers = [{"name": "web", "image": "web:1", **dict(container)}]
    template = {"metadata": {"labels": LABELS}, "spec": {"containers": containers, **dict(pod)}}
    spec = {"replicas": 0, "selector": {"matchLabels": LABELS}, "template": template, **spec}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": spec}


def service(*ports):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": "web"},
        "spec": {"ports": ports},
    }


def class_of(manifest):
    return Unstructured.of(manifest["apiVersion"], manifest["kind"])


def put(path, value):
    return {"op": "add", "path": path, "value": value}


BUDGET = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "web"}}
EDITS = {
    "port": (service({"port": 80}), [put("/spec/ports", [{"port": 81}])]),
    "named-port": (
        service({"name": "http", "port": 80}),
        [put("/spec/ports", [{"name": "http", "port": 81}])],
    ),
    "two-ports": (
        service({"port": 80}),
        [put("/spec/ports", [{"name": "a", "port": 81}, {"name": "b", "port": 82}])],
    ),
    "volume": (
        workload(pod={"volumes": [{"name": "v", "emptyDir": {}}]}),
        [put("/spec/template/spec/volumes", [{"name": "v", "configMap": {"name": "c"}}])],
    ),
    "variable-and-probe": (
        workload(
            container={
                "env": [{"name": "A", "value": "1"}],
                "livenessProbe": {"tcpSocket": {"port": 1}},
            }
        ),
        [
            put(
                f"{WEB}/env",
                [{"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
            ),
            put(f"{WEB}/livenessProbe", {"exec": {"command": ["true"]}}),
        ],
    ),
    "budget": ({**BUDGET, "spec": {"minAvailable": 1}}, [put("/spec", {"maxUnavailable": 1})]),
}


@pytest.mark.parametrize(("child", "edit"), EDITS.values(), ids=EDITS)
async def test_an_edit_that_excludes_what_we_apply_is_undone(
    manager, admin, fault_proxy, child, edit
):
    controller = parent_of(manager, cls := class_of(child), applying(child))
    await admin.create(ConfigMap, "owner")
    async with manager:
        await manager.settle()
        before = await admin.get(cls, "web")
        await admin.edit(cls, "web", [*edit, put("/metadata/labels", {"theirs": "stays"})])
        await manager.settle()
        after = await admin.get(cls, "web")
        assert (after["spec"], after.metadata.uid) == (before["spec"], before.metadata.uid)
        assert after.metadata.labels == {"theirs": "stays"}
        fault_proxy.writes.clear()
        controller.enqueue(admin.key("owner"))
        await manager.settle()
        assert fault_proxy.writes == []


async def versions(admin, cls, *children):
    for child in children:
        parent_of(manager := admin.manager(), cls, applying(child))
        await run_once(manager)


@pytest.mark.parametrize(
    ("kind", "name", "style"),
    [("Deployment", "strategy", "Recreate"), ("StatefulSet", "updateStrategy", "OnDelete")],
)
async def test_a_default_that_excludes_a_new_value_goes(admin, kind, name, style):
    await admin.create(ConfigMap, "owner")
    cls = class_of(workload(kind))
    await versions(admin, cls, workload(kind))
    sidecar = {"name": "sidecar", "image": "s"}
    await admin.edit(cls, "web", [put("/spec/template/spec/containers/-", sidecar)])
    await versions(admin, cls, workload(kind, **{name: {"type": style}}))
    spec = (await admin.get(cls, "web"))["spec"]
    assert spec[name] == {"type": style}
    assert [each["name"] for each in spec["template"]["spec"]["containers"]] == ["web", "sidecar"]


async def test_a_union_in_a_custom_kind_converges(admin):
    cls = Unstructured.of("unions.example.com/v1", "Source")
    text = {"type": "string"}
    source = {"type": "object", "properties": {"git": text, "url": text, "note": text}}
    source["x-kubernetes-validations"] = [{"rule": "has(self.git) != has(self.url)"}]
    await admin.define(cls, spec=source)
    await admin.create(ConfigMap, "owner")
    child = from_dict(cls, {"metadata": {"name": "web"}, "spec": {"git": "g"}})
    await versions(admin, cls, child)
    await admin.edit(cls, "web", {"spec": {"git": None, "note": "stays", "url": "u"}})
    await versions(admin, cls, child)
    assert (await admin.get(cls, "web"))["spec"] == {"git": "g", "note": "stays"}


async def test_our_own_mistake_removes_nothing(manager, admin, fault_proxy):
    await admin.create(ConfigMap, "owner")
    await versions(admin, Service, service({"name": "a", "port": 80}))
    await admin.edit(Service, "web", [put("/spec/ports/-", {"name": "theirs", "port": 81})])
    before, refusals = await admin.get(Service, "web"), []

    async def reconcile(owner, ctx):
        try:
            await ctx.apply(service({"name": "Not A Name", "port": 80}))
        except InvalidRequest as refusal:
            refusals.append((refusal, sum("dryRun" in each.query for each in fault_proxy.requests)))
            raise

    parent_of(manager, Service, reconcile)
    async with manager:
        await eventually(lambda: len(refusals) > 2)
    assert await admin.get(Service, "web") == before
    assert refusals[0][0].causes[0][0] == "spec.ports[0].name"
    assert refusals[0][1] == refusals[2][1]  # the search is not repeated


@pytest.mark.parametrize("maker", ["Python", "informers", "parent"])
async def test_a_field_from_an_earlier_create_goes_once_it_was_applied(admin, maker):
    def child(*names):
        return Secret(metadata=ObjectMeta(name="login"), data=dict.fromkeys(names, encoded("x")))

    reference = to_dict(controller_reference(await admin.create(ConfigMap, "owner")))
    body = to_dict(child("kept", "dropped", "never-applied"))
    body["metadata"]["ownerReferences"] = [reference]
    (file := admin.folder / "child.json").write_text(json.dumps(body))
    await admin.kubectl("create", "-f", str(file), f"--field-manager={maker}")
    await versions(admin, Secret, child("kept", "dropped"), child("kept"))
    assert set((await admin.get(Secret, "login")).data) == {"kept", "never-applied"}


async def test_a_probe_from_an_earlier_create_goes_with_its_defaults(admin):
    probed = workload(container={"livenessProbe": {"tcpSocket": {"port": 1}}})
    reference = to_dict(controller_reference(await admin.create(ConfigMap, "owner")))
    await admin.create(Deployment, "web", {"ownerReferences": [reference]}, spec=probed["spec"])
    await versions(admin, Deployment, probed, workload())
    spec = (await admin.get(untyped(Deployment), "web"))["spec"]
    assert "livenessProbe" not in spec["template"]["spec"]["containers"][0]


async def test_a_sidecar_is_not_removed_to_let_a_volume_go(admin):
    await admin.create(ConfigMap, "owner")
    await versions(admin, Deployment, workload(pod={"volumes": [{"name": "v", "emptyDir": {}}]}))
    sidecar = {"name": "sidecar", "image": "s", "volumeMounts": [{"name": "v", "mountPath": "/v"}]}
    await admin.edit(Deployment, "web", [put("/spec/template/spec/containers/-", sidecar)])
    before = await admin.get(Deployment, "web")
    await versions(admin, Deployment, workload())
    assert (await admin.get(Deployment, "web")).spec == before.spec


async def test_the_second_apply_of_one_pass_counts(manager, admin):
    await admin.create(ConfigMap, "owner")
    await versions(admin, Secret, login("final"))
    steps = [login("passing"), login("final")]

    async def reconcile(owner, ctx):
        while steps:
            await ctx.apply(steps.pop(0))

    parent_of(manager, Secret, reconcile)
    await run_once(manager)
    assert (await admin.get(Secret, "login")).data == login("final").data


async def test_every_string_arrives_as_given(admin):
    codes = [*range(0x100), 0x2028, 0x2029, 0xFEFF, 0xFFFD, 0xFFFE, 0xFFFF, 0x1F600, 0x10FFFF]
    settings = {f"k{chr(code)}": f"a {chr(code)} \\{chr(code)}" for code in codes}
    settings |= {"<<": "merge", "yes": "null", "~": "1e3"}
    body = {"metadata": {"name": "w", "namespace": admin.namespace}, "spec": {"settings": settings}}
    assert (await admin.cluster.apply(from_dict(Widget, body))).spec.settings == settings


class Port(Struct):
    number: int


class Rules(Struct):
    numbers: frozenset[int]
    ports: frozenset[Port]


class Firewall(Resource, api="sets.example.com/v1"):
    spec: Sequence[Rules]


def test_equal_sets_have_one_json_form():
    def firewall(numbers):
        ports = frozenset(Port(number=each) for each in numbers)
        return Firewall(spec=[Rules(numbers=frozenset(numbers), ports=ports)])

    numbers = [8 * each for each in range(40)]
    one, other = firewall(numbers), firewall(numbers[::-1])
    assert list(one.spec[0].numbers) != list(other.spec[0].numbers)
    assert to_dict(one) == to_dict(other)
    assert to_dict({"z": {9, 1, 17}, "a": 0}) == {"z": [1, 9, 17], "a": 0}


async def test_an_applied_child_holds_nothing_but_its_fields(admin):
    await admin.create(ConfigMap, "owner")
    await versions(admin, Secret, login())
    metadata = (await admin.get(Secret, "login")).metadata
    assert to_dict(PodTemplateSpec(metadata=metadata))["metadata"] == to_dict(metadata)
    assert "-" not in to_dict({"nested": [metadata]})["nested"][0]


class Nested(Struct):
    required: Mapping[str, Mapping[str, str]]
    rows: Sequence[Mapping[str, str]] = ()
    names: list[str] | None = None


NESTED = {"required": {"a": {"b": "c"}}, "rows": [{"a": "b"}], "names": ["a"]}
CHANGES = [
    lambda obj: obj.required.clear(),
    lambda obj: obj.required["a"].update(b="changed"),
    lambda obj: obj.rows[0].pop("a"),
    lambda obj: obj.names.append("b"),
]


@pytest.mark.parametrize("change", CHANGES)
def test_an_edit_in_place_raises_but_a_deep_copy_takes_it(change):
    obj = from_dict(Nested, NESTED)
    with pytest.raises(TypeError, match="change a copy"):
        change(obj)
    change(own := copy.deepcopy(obj))
    assert to_dict(own) != NESTED == to_dict(obj)


async def test_cached_maps_are_frozen_and_work_as_maps(admin):
    spec = {"containers": [{"name": "c", "image": "i"}], "nodeSelector": LABELS}
    for name in "ab":
        await admin.create(Pod, name, {"generateName": "web-", "labels": LABELS}, spec=spec)
    async with admin.cluster.informer(Pod, namespace=admin.namespace) as pods:
        for pod in pods:
            for shared in (pod.metadata.labels, pod.metadata.annotations, pod.spec.node_selector):
                with pytest.raises(TypeError):
                    shared["edited"] = "yes"
    labels = pod.metadata.labels
    assert json.dumps(labels) == '{"app": "web"}'
    assert yaml.safe_dump(labels) == yaml.dump(labels) == "app: web\n"
    for own in (copy.deepcopy(labels), copy.copy(labels), pickle.loads(pickle.dumps(labels))):
        own["edited"] = "yes"
    assert labels == LABELS


async def test_an_admins_limit_is_not_removed_to_fit_our_request(manager, admin):
    def child(owner):
        return workload(container={"resources": {"requests": {"memory": owner.data["memory"]}}})

    parent_of(manager, Deployment, applying(child))
    await admin.create(ConfigMap, "owner", data={"memory": "1Gi"})
    async with manager:
        await manager.settle()
        await admin.kubectl("set", "resources", "deployment/web", "--limits=memory=2Gi,cpu=1")
        await admin.edit(ConfigMap, "owner", {"data": {"memory": "100Gi"}})
        await manager.settle()
    (container,) = (await admin.get(Deployment, "web")).spec.template.spec.containers
    assert container.resources.limits == {"memory": "2Gi", "cpu": "1"}


@pytest.mark.parametrize("earlier", ["cluster.apply", "api_client"])
async def test_a_field_from_another_earlier_verb_can_be_dropped(admin, earlier):
    def child(**data):
        return Secret(metadata=ObjectMeta(name="login", namespace=admin.namespace), data=data)

    both = {"a": encoded("1"), "b": encoded("2")}

    async def old_version(owner, ctx):
        if earlier == "cluster.apply":
            await ctx.cluster.apply(child(**both))
        elif not await admin.get(Secret, "login"):
            api = await ctx.cluster.api_client()
            await CoreV1Api(api).create_namespaced_secret(admin.namespace, to_dict(child(**both)))

    await admin.create(ConfigMap, "owner")
    for reconcile in (
        old_version,
        applying(child(**both), adopt=True),
        applying(child(a=both["a"])),
    ):
        parent_of(manager := admin.manager(), Secret, reconcile)
        await run_once(manager)
    assert list((await admin.get(Secret, "login")).data) == ["a"]


async def test_a_long_key_arrives_as_given(admin):
    settings = {"k" * 1100: "v"}
    metadata = {"name": "w", "namespace": admin.namespace}
    body = {"apiVersion": "tests.example.com/v1", "kind": "Widget", "metadata": metadata}
    await admin.cluster.apply({**body, "spec": {"settings": settings}})
    assert (await admin.get(Widget, "w")).spec.settings == settings
