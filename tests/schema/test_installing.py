"""Installing a CRD: over one of an earlier release, over a wider one, and while the server lags."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import pytest
from msgspec import Meta

from informers import (
    InformersError,
    InvalidRequest,
    Manager,
    Resource,
    Struct,
    UsageError,
    connect,
    from_dict,
    to_dict,
)
from tests.schema.released import Depot
from tests.schema.server import collection, eventually, install, request
from tests.schema.shapes import ID, struct_class


async def install_class(control_plane, cls, **options):
    manager = Manager(connect(control_plane.kubeconfig), install_crds=True)
    manager.crd(cls, **options)
    async with manager:
        pass


def kind_holding(annotation, namespace):
    Spec = struct_class("Spec", {"held": annotation})

    class Box(Resource, api=f"{namespace}.example.com/v1"):
        spec: Spec

    return Box


async def test_a_released_crd_is_upgraded_and_its_objects_open_whole(
    control_plane, cluster, namespace
):
    install(control_plane, json.loads(Path(__file__).with_name("released_crd.json").read_text()))
    spec = {
        "size": "large",
        "label": True,
        "docks": 2,
        "seal": "c2VhbGVk",
        "doors": "open",
        "opened": "2024-02-29",
        "audited": "2025-06-07T08:09:10Z",
        "due": "2030-01-02",
        "serial": str(ID),
        "crates": {str(ID): 1},
        "staff": {"day": 3},
        "notes": {"a": [{}]},
        "routes": ["a", "b"],
        "lines": [{"price": 2.75, "stock": {"north": 1}}],
        "resources": {"limits": {"cpu": "2"}},
    }
    envelope = {"apiVersion": "released.example.com/v1", "kind": "Depot"}
    for name, stored in {"good": spec, "unreadable": spec | {"label": 7}}.items():
        await cluster.create(
            envelope | {"metadata": {"name": name, "namespace": namespace}, "spec": stored}
        )

    await install_class(control_plane, Depot)

    # The server takes up a new schema a moment after storing it. Only the new one takes this null.
    probe = envelope | {"metadata": {"name": "probe"}, "spec": spec | {"size": None}}
    path = f"{collection(Depot, namespace)}?dryRun=All"
    eventually(lambda: request(control_plane, "POST", path, probe))
    depot = await cluster.get(Depot, "good", namespace=namespace)
    assert to_dict(depot.spec) == spec | {"window": {"opens": 8, "closes": 17}}
    assert (await cluster.patch(depot, {"spec": {"docks": 3}})).spec.docks == 3
    path = f"{collection(Depot, namespace)}/unreadable"
    assert request(control_plane, "GET", path)["spec"]["label"] == 7
    with pytest.raises(InvalidRequest, match="a boolean or a string"):
        await cluster.patch(depot, {"spec": {"label": 7}}, if_unchanged=False)


def limited(base, **limits):
    return Annotated[base, Meta(**limits)]


@pytest.mark.parametrize(
    ("narrow", "wide", "line"),
    [
        (limited(bytes, max_length=4), limited(bytes, max_length=5), "tighter maxLength: 4"),
        (limited(bytes, min_length=3), limited(bytes, min_length=2), "tighter minLength: 3"),
        (limited(float, multiple_of=0.5), float, "new multipleOf: 0.5"),
        (limited(float, ge=1.5), limited(float, ge=0.5), "tighter minimum: 1.5"),
        (Literal["a"] | None, Literal["a", "b"] | None, "no longer accepts"),
        (Literal["a"], Literal["a"] | None, "no longer keeps null"),
        (bool | str, bool | str | int, "changes type"),
        (str, str | Sequence[limited(int, ge=0)], "changes type"),
        (bool | Literal["a"], bool | Literal["a", "b"], "no longer accepts"),
        (Mapping[Literal["a"], int], Mapping[Literal["a", "b"], int], "each key of .spec.held"),
        (Mapping[Literal["a"], int], Mapping[str, int], "each key of .spec.held"),
        (Sequence[Mapping[Literal["a"], int]], Sequence[Mapping[str, int]], "each key of"),
        (
            Mapping[limited(str, max_length=3), int],
            Mapping[limited(str, max_length=4), int],
            "each key of .spec.held gets a tighter maxLength",
        ),
    ],
)
async def test_a_type_may_widen_but_not_narrow_again(control_plane, namespace, narrow, wide, line):
    await install_class(control_plane, kind_holding(narrow, namespace))
    await install_class(control_plane, kind_holding(wide, namespace))
    with pytest.raises(InformersError, match=line):
        await install_class(control_plane, kind_holding(narrow, namespace))


@pytest.mark.parametrize(
    "annotation",
    [
        limited(float, multiple_of=0.01),
        Mapping[Literal["a"], int],
        Mapping[Literal[tuple(f"{number:063}" for number in range(40))], int],
        limited(Mapping[limited(str, pattern="^[a-z]+$" * 20, min_length=1), int], max_length=9),
    ],
)
async def test_added_rules_never_cost_more_than_the_server_allows(
    control_plane, cluster, namespace, annotation
):
    """The lists' limits grow by a third each, so that some rule is near every threshold."""
    limits = [*(round(1.33**power) for power in range(60, 10, -1)), *[None] * 10]
    for group, chosen in enumerate([limits[start::6] for start in range(6)] + [limits[-10:]]):
        lists = {
            f"f{index}": limited(Sequence[annotation], max_length=limit)
            for index, limit in enumerate(chosen)
        }
        Box = kind_holding(struct_class("Lists", lists), f"{namespace}-{group}")
        await install_class(control_plane, Box)
        assert await cluster.list(Box, namespace=namespace) == []


async def test_a_selectable_field_selects_and_cannot_be_dropped(control_plane, cluster, namespace):
    Box = kind_holding(int, namespace)
    await install_class(control_plane, Box, selectable_fields=[".spec.held"])
    for held in (1, 2):
        manifest = {"apiVersion": f"{namespace}.example.com/v1", "kind": "Box"}
        metadata = {"name": f"box-{held}", "namespace": namespace}
        await cluster.create(manifest | {"metadata": metadata, "spec": {"held": held}})

    with pytest.raises(InformersError, match=r"\.spec\.held is no longer a selectable field"):
        await install_class(control_plane, Box)
    found = await cluster.list(Box, namespace=namespace, fields={"spec.held": "2"})
    assert [box.metadata.name for box in found] == ["box-2"]


class Shelf(Struct):
    ratio: float = 0
    names: Sequence[str] = ()


@pytest.mark.parametrize(
    ("paths", "advice"),
    [
        ([".spec.held.ratio"], "must lead to one str, int, bool or enum"),
        ([".spec.held.names[0]"], "not through a list"),
        ([".spec.held.width"], "no field 'width'"),
        ([".metadata.uid"], "only the name and the namespace"),
        (["spec.held"], "must start with a dot"),
        ([f".spec.f{number}" for number in range(9)], "at most 8"),
    ],
)
def test_a_field_that_cannot_be_selected_is_explained(paths, advice):
    with pytest.raises(UsageError, match=advice):
        Manager().crd(kind_holding(Shelf, "shelves"), selectable_fields=paths)


async def test_keys_that_the_server_cannot_check_are_left_to_the_class(
    control_plane, cluster, namespace
):
    held = ({ID: {date(2024, 2, 29): {b"key": 1}}},)
    Box = kind_holding(Sequence[Mapping[UUID, Mapping[date, Mapping[bytes, int]]]], namespace)
    await install_class(control_plane, Box)
    metadata = {"namespace": namespace, "name": "box"}
    box = from_dict(Box, {"metadata": metadata, "spec": {"held": held}})
    assert (await cluster.apply(box)).spec.held == held


async def test_the_manager_starts_only_once_discovery_lists_the_kind(
    manager, fault_proxy, namespace
):
    manager.crd(kind_holding(int, namespace))
    fault_proxy.fail(404, verb="get", resource="", times=4)
    manifest = {"apiVersion": f"{namespace}.example.com/v1", "kind": "Box", "spec": {"held": 1}}

    async with manager:
        box = await manager.cluster.create(
            manifest | {"metadata": {"name": "a", "namespace": namespace}}
        )

    assert box["spec"] == {"held": 1}
    assert sum(each.status == 404 and not each.resource for each in fault_proxy.requests) >= 4
