from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import pytest

from informers.api.core_v1 import Container, Pod
from informers.errors import UsageError
from informers.objects import Resource, Struct, field
from informers.schema.projection import check_projection


def test_a_miscased_acronym_names_the_field_and_the_fix():
    class Status(Struct):
        pod_ip: str = ""

    class Slim(Resource, api="v1", kind="Pod"):
        status: Status = Status()

    for _ in range(2):  # a failure is not remembered as a pass
        with pytest.raises(
            UsageError, match=r'Status\.pod_ip .*Pod\.status.*field\(name="podIP"\)'
        ):
            check_projection(Slim)


def test_mistakes_are_found_through_lists_maps_and_unions():
    class Attribute(Struct):
        verison: str = ""

    class Device(Struct):
        attributes: Mapping[str, Attribute] = {}
        zzz: int = 0

    class Spec(Struct):
        devices: Annotated[Sequence[Device], "note"] | None = None

    class Slice(Resource, api="resource.k8s.io/v1", kind="ResourceSlice"):
        spec: Spec

    with pytest.raises(UsageError) as raised:
        check_projection(Slice)
    typo, invented = str(raised.value).splitlines()
    assert "ResourceSlice.spec.devices.attributes" in typo
    assert "did you mean version" in typo
    assert "Device.zzz" in invented
    assert "its fields are allNodes" in invented


def test_a_subclass_of_a_generated_class_is_checked():
    class Extended(Pod):
        specs: Any = None

    with pytest.raises(UsageError, match="did you mean spec,"):
        check_projection(Extended)


def test_correct_projections_and_custom_kinds_pass():
    class Selector(Struct):
        any_label: str = ""

    class Spec(Struct):
        host_ipc: bool = field(name="hostIPC", default=False)
        containers: Sequence[Container] = ()
        node_selector: Selector = Selector()

    class Slim(Resource, api="v1", kind="Pod"):
        spec: Spec = Spec()
        status: Mapping[str, Any] = {}

    class Custom(Resource, api="example.com/v1", kind="Pod"):
        anything: int = 0

    assert [check_projection(cls) for cls in (Slim, Custom, Pod)] == [None] * 3


def test_a_field_may_be_declared_newer_than_the_types():
    class Spec(Struct):
        warp_drive: str = field(default="", newer=True)

    class Wrong(Spec):
        node_naem: str = ""
        host_ipc: bool = field(default=False, newer=True)

    class Slim(Resource, api="v1", kind="Pod"):
        spec: Spec = Spec()

    class Misspelt(Resource, api="v1", kind="Pod"):
        spec: Wrong = Wrong()

    check_projection(Slim)
    with pytest.raises(UsageError, match=r'(?s)nodeNaem.*newer=True.*name="hostIPC"') as raised:
        check_projection(Misspelt)
    assert "warpDrive" not in str(raised.value)
