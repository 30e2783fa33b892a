import copy
import pickle
from collections.abc import Mapping, Sequence
from typing import Literal

import pytest

from informers import (
    Condition,
    InvalidObject,
    Key,
    ObjectMeta,
    Resource,
    ResourceStatus,
    ResourceType,
    Struct,
    Unstructured,
    UsageError,
    field,
    from_dict,
    replace,
    resource_type,
    to_dict,
    with_condition,
)
from informers.objects.struct import fields_of


class Spec(Struct):
    image: str
    replicas: int = 1
    paused: bool = False
    pod_ip: str = field(name="podIP", default="")
    ports: Sequence[int] = ()
    extra_labels: Mapping[str, str] = {}
    parts: "Sequence[Part]" = ()
    user: int | None = None


class Part(Struct):
    sizes: Sequence[int] = ()


class Gallery(Resource, api="art.example.com/v1"):
    spec: Spec
    status: ResourceStatus = ResourceStatus()


def test_absent_and_null_read_as_the_default_and_are_not_sent():
    spec = from_dict(Spec, {"image": "a", "replicas": None, "ports": None, "unknown": 1})
    assert (spec.replicas, spec.ports, spec.user) == (1, (), None)
    assert to_dict(spec) == {"image": "a"}


def test_explicit_zero_values_are_sent():
    spec = Spec(image="a", replicas=0, paused=False, pod_ip="", ports=[])
    assert to_dict(spec) == {"image": "a", "replicas": 0, "paused": False, "podIP": "", "ports": []}


def test_a_built_object_equals_its_decoded_and_copied_forms():
    gallery = Gallery(
        metadata=ObjectMeta(name="a", namespace="b"),
        spec=replace(Spec(image="a", ports=[80]), parts=[Part(sizes=[1])]),
    )
    assert from_dict(Gallery, to_dict(gallery)) == gallery
    assert pickle.loads(pickle.dumps(gallery)) == copy.deepcopy(gallery) == gallery
    assert gallery.key == Key("b", "a") == Key.parse("b/a")


def test_objects_are_frozen_and_share_no_mutable_default():
    spec = Spec(image="a")
    with pytest.raises(AttributeError):
        spec.replicas = 2
    with pytest.raises(TypeError, match="frozen"):
        spec.extra_labels["a"] = "b"
    assert Spec(image="a").extra_labels == {}


def test_a_subclass_can_declare_a_field_again():
    class Bigger(Spec):
        replicas: int = 5

    class Strict(Bigger):
        replicas: int

    assert (Bigger(image="a").replicas, Spec(image="a").replicas) == (5, 1)
    assert from_dict(Strict, {"image": "a", "replicas": 2}).replicas == 2


def test_fields_are_described_as_declared():
    fields = {each.name: each for each in fields_of(Spec)}
    assert fields["parts"].type == Sequence[Part]
    assert fields["pod_ip"].wire_name == "podIP"
    assert (fields["image"].required, fields["replicas"].default) == (True, 1)


def test_a_misfit_names_its_field():
    with pytest.raises(InvalidObject, match=r"spec\.replicas: Expected `int"):
        from_dict(Gallery, {"spec": {"image": "a", "replicas": "two"}})


def test_kinds_are_described_from_the_class_line():
    assert resource_type(Gallery) == ResourceType(
        api="art.example.com/v1", kind="Gallery", plural="galleries", namespaced=True
    )
    with pytest.raises(UsageError, match="names no kind"):
        resource_type(Resource)
    with pytest.raises(UsageError, match="must look like"):
        Unstructured.of("a/b/c", "Thing")


def test_unstructured_keeps_everything():
    cls = Unstructured.of("art.example.com/v1", "Gallery")
    data = {"apiVersion": "art.example.com/v1", "kind": "Gallery", "metadata": {"name": "a"}}
    obj = from_dict(cls, {**data, "spec": {"a": [1]}, "content": 2})
    assert cls is Unstructured.of("art.example.com/v1", "Gallery")
    assert obj["spec"] == {"a": [1]}
    assert to_dict(obj) == {**data, "spec": {"a": [1]}, "content": 2}


def test_no_class_for_secrets_shows_their_values():
    class Slim(Resource, api="v1", kind="Secret"):
        data: Mapping[str, Literal["ok"]] = {}

    annotations = {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}
    data = {"metadata": {"name": "a", "annotations": annotations}, "data": {"a": "hunter2"}}
    assert "hunter2" not in repr(from_dict(Unstructured.of("v1", "Secret"), data))
    assert "hunter2" not in repr(Slim(data={"a": "hunter2"}))
    with pytest.raises(InvalidObject) as raised:
        from_dict(Slim, data)
    assert "hunter2" not in str(raised.value)


def test_a_transition_time_moves_only_with_the_status():
    old = [Condition(type="Ready", status="True", last_transition_time="2020-01-01T00:00:00Z")]
    (same,) = with_condition(old, Condition(type="Ready", status="True", reason="Still"))
    (flipped,) = with_condition(old, Condition(type="Ready", status="False"))
    assert (same.reason, same.last_transition_time) == ("Still", "2020-01-01T00:00:00Z")
    assert flipped.last_transition_time > "2021"
