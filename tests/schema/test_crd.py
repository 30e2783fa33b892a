import enum
import subprocess
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import pytest
from msgspec import Meta

from informers.api.apiextensions_v1 import CustomResourceDefinition
from informers.api.core_v1 import PersistentVolumeClaim, Pod, PodTemplateSpec
from informers.errors import UsageError
from informers.objects import Resource, ResourceStatus, Struct, Unstructured, from_dict, to_dict
from informers.schema.crd import crd_for
from informers.schema.markers import Column, ScaleSubresource, ValidationRule
from informers.schema.narrowing import narrowings
from informers.testing import ControlPlaneError
from tests.schema.server import CRDS, collection, install, request


class Tier(enum.StrEnum):
    FREE = "free"
    PAID = "paid"


class Step(Struct):
    name: str
    then: "Sequence[Step]" = ()


class Retry(Struct):
    times: int = 3


class ShopSpec(Struct):
    """What the shop should be."""

    image: Annotated[
        str, Meta(pattern="^[a-z]+$", max_length=8), ValidationRule("self == oldSelf", "fixed")
    ]
    """Cannot change."""
    replicas: Annotated[int, Meta(ge=0)] = 1
    most: Annotated[int, Meta(lt=100)] | None = None
    mode: Literal["fast", "safe"] = "safe"
    tier: Tier = Tier.FREE
    port: Annotated[int, Meta(ge=1)] | Literal["auto"] = 80
    surge: int | str | None = None
    ratio: float = 0.5
    owner: Annotated[str, Meta(min_length=1)] = ""
    weight: Annotated[int, Meta(gt=0)] = 0
    tags: frozenset[str] = frozenset()
    hosts: Annotated[Sequence[str], Meta(max_length=2)] = ()
    limits: Mapping[str, int | None] = {}
    extra: Any = None
    values: Mapping[str, Any] = {}
    retry: Retry = Retry()
    first_retry: Retry = Retry(times=1)
    plan: Step | None = None
    template: PodTemplateSpec = PodTemplateSpec()
    claims: Sequence[PersistentVolumeClaim] = ()

    rules = (ValidationRule("!has(self.most) || self.replicas <= self.most", "too many replicas"),)


class ShopStatus(ResourceStatus):
    replicas: int = 0
    selector: str = ""


class Shop(Resource, api="crd-test.example.com/v1"):
    spec: ShopSpec
    status: ShopStatus = ShopStatus()

    short_name = ValidationRule(
        "self.metadata.name.size() < 20", message_expression="'name is too ' + 'long'"
    )


CRD = crd_for(
    Shop,
    short_names=["shp"],
    categories=["retail"],
    columns=[
        Column("Wanted", ".spec.replicas"),
        Column("Ready", '.status.conditions[?(@.type=="Ready")].status'),
        Column("Image", ".spec.image", wide=True),
    ],
    scale=ScaleSubresource(selector=".status.selector"),
)
PROPERTIES = CRD["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]


@pytest.fixture(scope="module")
def plane(control_plane):
    install(control_plane, CRD)
    return control_plane


def create_shop(plane, namespace, name="shop", **spec):
    body = {"apiVersion": "crd-test.example.com/v1", "kind": "Shop", "metadata": {"name": name}}
    body["spec"] = {"image": "web"} | spec
    return request(plane, "POST", collection(Shop, namespace), body)


def test_the_server_fills_in_defaults_but_no_empty_ones(plane, namespace):
    stored = create_shop(plane, namespace)
    assert "status" not in stored
    assert stored["spec"] == {
        "image": "web",
        "replicas": 1,
        "mode": "safe",
        "tier": "free",
        "port": 80,
        "ratio": 0.5,
        "retry": {"times": 3},
        "firstRetry": {"times": 1},
    }


def test_declared_fields_are_stored_exactly(plane, namespace):
    container = {
        "name": "a",
        "ports": [{"containerPort": 1}],
        "resources": {"limits": {"cpu": "1"}},
    }
    spec = {
        "port": "auto",
        "surge": "25%",
        "hosts": [],
        "limits": {"a": 1, "b": None},
        "extra": [1, {"a": "b"}],
        "values": {"a": {"b": [1]}},
        "plan": {"name": "a", "then": [{"name": "b", "then": [{"name": "c"}]}]},
        "template": {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}},
        "claims": [{"metadata": {"name": "data"}, "spec": {"volumeName": "v"}}],
    }
    stored = create_shop(plane, namespace, unknown=1, **spec)
    assert "unknown" not in stored["spec"]
    assert {name: stored["spec"][name] for name in spec} == spec
    assert to_dict(from_dict(Shop, stored))["spec"] == stored["spec"]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"image": None}, "spec.image: Required"),
        ({"image": "Web"}, "should match"),
        ({"image": "a" * 9}, "Too long"),
        ({"replicas": -1}, "greater than or equal to 0"),
        ({"replicas": "1"}, "must be of type integer"),
        ({"most": 100}, "less than 100"),
        ({"mode": "slow"}, "Unsupported value"),
        ({"tier": "gold"}, "Unsupported value"),
        ({"port": "manual"}, "should match"),
        ({"port": 0}, "greater than or equal to 1"),
        ({"tags": ["a", "a"]}, "Duplicate value"),
        ({"hosts": ["a", "b", "c"]}, "Too many"),
        ({"replicas": 3, "most": 2}, "too many replicas"),
        ({"name": "a" * 20}, "name is too long"),
    ],
)
def test_the_server_enforces_the_annotations(plane, change, complaint):
    with pytest.raises(ControlPlaneError, match=complaint):
        create_shop(plane, "default", **change)


def test_subresources_columns_and_transition_rules_work(plane, namespace, tmp_path):
    shop = create_shop(plane, namespace)
    path = f"{collection(Shop, namespace)}/shop"
    with pytest.raises(ControlPlaneError, match="fixed"):
        request(plane, "PUT", path, shop | {"spec": {"image": "other"}})
    ready = {"type": "Ready", "status": "True"}
    with pytest.raises(ControlPlaneError, match="Duplicate value"):
        request(plane, "PUT", f"{path}/status", shop | {"status": {"conditions": [ready, ready]}})
    status = {"conditions": [ready], "replicas": 2, "selector": "a=b"}
    assert request(plane, "PUT", f"{path}/status", shop | {"status": status})["status"] == status
    scale = request(plane, "GET", f"{path}/scale")
    assert scale["status"] == {"replicas": 2, "selector": "a=b"}
    request(plane, "PUT", f"{path}/scale", scale | {"spec": {"replicas": 7}})
    kubectl = [plane.kubectl, "--kubeconfig", plane.kubeconfig, "--cache-dir", tmp_path]
    table = subprocess.check_output([*kubectl, "get", "shp", "-n", namespace], text=True)
    assert table.split()[:7] == ["NAME", "WANTED", "READY", "AGE", "shop", "7", "True"]


def test_the_installed_crd_decodes_and_is_not_narrowed_by_itself(plane):
    installed = request(plane, "GET", f"{CRDS}/{CRD['metadata']['name']}")
    assert to_dict(from_dict(CustomResourceDefinition, installed))["spec"] == installed["spec"]
    assert narrowings(installed, CRD) == narrowings(CRD, installed) == []


def test_only_the_users_docstrings_become_descriptions():
    assert PROPERTIES["spec"]["description"] == "What the shop should be."
    assert PROPERTIES["spec"]["properties"]["image"]["description"] == "Cannot change."
    assert "description" not in str(PROPERTIES["status"])


class Opaque(Resource, api="example.com/v1"):
    spec: complex


class NumberKeys(Resource, api="example.com/v1"):
    spec: Mapping[int, str]


class Undotted(Resource, api="shop/v1"):
    pass


class NeedsStatus(Resource, api="example.com/v1"):
    status: ShopStatus


@pytest.mark.parametrize(
    ("cls", "options", "advice"),
    [
        (Pod, {}, "built into Kubernetes"),
        (Unstructured.of("example.com/v1", "Thing"), {}, "declares its fields"),
        (Opaque, {}, "Opaque.spec: a CRD cannot hold complex"),
        (NumberKeys, {}, "must be str"),
        (Undotted, {}, "needs a dot"),
        (NeedsStatus, {}, "status needs a default"),
        (
            Shop,
            {"columns": [Column("A", ".spec.first_retry")]},
            "no field 'first_retry'.*firstRetry",
        ),
        (Shop, {"columns": [Column("A", "spec.image")]}, "start with a dot"),
        (Shop, {"scale": ScaleSubresource(spec_replicas=".spec.image")}, "of type integer"),
    ],
)
def test_what_cannot_work_is_explained(cls, options, advice):
    with pytest.raises(UsageError, match=advice):
        crd_for(cls, **options)


def test_a_group_reserved_for_kubernetes_is_marked_unapproved():
    class Sample(Resource, api="samples.k8s.io/v1"):
        spec: Retry

    annotations = crd_for(Sample)["metadata"]["annotations"]
    assert annotations["api-approved.kubernetes.io"].startswith("unapproved")
