"""Nulls, defaults, fractions and quantities mean the same to the server as to the class."""

import asyncio
import copy
import pickle
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

import pytest
from msgspec import Meta

from informers import (
    InvalidRequest,
    Manager,
    ObjectMeta,
    Resource,
    ResourceStatus,
    Struct,
    ValidationRule,
    connect,
    field,
    from_dict,
    replace,
    to_dict,
)
from informers.api.core_v1 import PodTemplateSpec, ResourceRequirements
from informers.testing import reconcile_once
from tests.schema.shapes import struct_class

Cents = Annotated[float, Meta(multiple_of=0.01)]
BY_PORT = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["port"]}


class Backoff(Struct):
    first: int = 1
    last: int = 60
    jitter: int | None = None

    ordered = ValidationRule("self.first <= self.last && (!has(self.jitter) || self.jitter > 0)")


class Policy(Struct):
    backoff: Backoff = Backoff()


class Listener(Struct):
    port: int | None = 80


class FarmSpec(Struct):
    days: int | None = 7
    later: "Later | None" = "soon"
    policy: Policy = Policy()
    fallback: Policy = Policy()
    patience: int = 100
    rent: Cents = 0.005
    fees: Sequence[Cents] = ()
    key: Annotated[bytes, ValidationRule("size(self) == 2")] | None = None
    modes: Sequence[Annotated[Literal["a", "b"] | None, ValidationRule("self != 'b'")]] = ()
    shifts: Mapping[Literal["day"], int] = {}
    listeners: Annotated[Sequence[Listener], Meta(extra_json_schema=BY_PORT)] = ()
    template: PodTemplateSpec = PodTemplateSpec()
    quota: Annotated[ResourceRequirements, ValidationRule("size(self.limits) == 1")] | None = None

    patient = ValidationRule("self.policy.backoff.last <= self.patience", "too impatient")
    either = ValidationRule("!(has(self.fallback) && has(self.key))")


Later = str


class FarmStatus(ResourceStatus):
    phase: str = "Pending"
    eta: int | None = 5


class Farm(Resource, api="values.example.com/v1"):
    spec: FarmSpec = FarmSpec()
    status: FarmStatus = FarmStatus()


@pytest.fixture(scope="module")
def installed(control_plane):
    async def install():
        manager = Manager(connect(control_plane.kubeconfig), install_crds=True)
        manager.crd(Farm)
        async with manager:
            pass

    asyncio.run(install())


@pytest.fixture
def create(installed, cluster, namespace):
    async def create(**spec):
        manifest = {"apiVersion": "values.example.com/v1", "kind": "Farm"}
        manifest["metadata"] = {"name": "farm", "namespace": namespace}
        return await cluster.create(manifest | ({"spec": spec} if spec else {}))

    return create


def test_none_is_a_value_where_the_default_is_something_else():
    spec = FarmSpec(days=None, later=None, patience=None, key=None)
    assert (spec.days, spec.later, spec.patience, FarmSpec().days) == (None, None, 100, 7)
    assert (to_dict(spec), to_dict(FarmSpec())) == ({"days": None, "later": None}, {})
    assert (repr(spec), repr(FarmSpec())) == ("FarmSpec(days=None, later=None)", "FarmSpec()")
    for each in (spec, FarmSpec()):
        assert from_dict(FarmSpec, to_dict(each)) == each
        assert pickle.loads(pickle.dumps(each)) == copy.deepcopy(each) == each


async def test_a_patch_and_a_status_write_can_set_none(installed, manager, namespace):
    async def reconcile(farm, ctx):
        ctx.set_status(eta=None, phase="Fallow" if farm.spec.days is None else "Sown")

    farms = manager.informer(Farm)
    manager.controller("farms", farms, reconcile)

    async def in_phase(phase):
        async for change in farms.changes():
            if change.object is not None and change.object.status.phase == phase:
                return change.object
        raise AssertionError("the informer stopped")

    async with manager:
        await manager.cluster.create(Farm(metadata=ObjectMeta(name="a", namespace=namespace)))
        sown = await in_phase("Sown")
        await manager.cluster.patch(sown, replace(sown, spec=replace(sown.spec, days=None)))
        fallow = await in_phase("Fallow")

    assert (sown.status.eta, fallow.status.eta, fallow.spec.days) == (None, None, None)


async def test_none_survives_writes_without_a_server():
    returned = []

    async def reconcile(farm, ctx):
        returned.append(await ctx.cluster.patch(farm, {"spec": {"patience": 90}}))
        returned.append(await ctx.cluster.apply(farm))

    def setup(manager):
        manager.controller("farms", manager.informer(Farm), reconcile)

    await reconcile_once(setup, Farm(metadata=ObjectMeta(name="a"), spec=FarmSpec(days=None)))
    assert [farm.spec.days for farm in returned] == [None, None]


async def test_the_server_fills_defaults_at_every_depth(create, cluster, namespace):
    created = await create()
    assert created["spec"] == {
        "days": 7,
        "later": "soon",
        "patience": 100,
        "policy": {"backoff": {"first": 1, "last": 60}},
    }
    stored = await cluster.get(type(created), "farm", namespace=namespace)
    assert stored["status"] == {"phase": "Pending", "eta": 5}


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"patience": 59}, "too impatient"),
        ({"rent": 8.205}, "must be a multiple of 0.01"),
        ({"fees": [8.2, -8.205]}, r"fees\[1\].*must be a multiple of 0.01"),
        ({"key": "YWJj"}, "failed rule"),
        ({"modes": ["c"]}, "Unsupported value"),
        ({"shifts": {"night": 1}}, r'each key must be one of \["day"\]'),
        ({"quota": {"limits": {"cpu": 1, "memory": 1}}}, "failed rule"),
    ],
)
async def test_the_server_says_what_is_wrong(create, spec, complaint):
    with pytest.raises(InvalidRequest, match=complaint):
        await create(**spec)


async def test_rules_work_beside_nulls_bytes_and_fractions(create):
    spec = {"key": "YWI=", "modes": ["a", None], "rent": 98765432109.87}
    spec["fees"] = [cents / 100 for cents in range(-3000, 3000, 7)]
    spec["policy"] = {"backoff": {"first": 1, "last": 2, "jitter": None}}
    assert (await create(**spec))["spec"].items() >= spec.items()


async def test_a_number_as_a_quantity_reads_as_text(create, cluster, namespace):
    container = {"name": "a", "resources": {"requests": {"cpu": 0.25, "pods": 3, "memory": "1Gi"}}}
    pod = {"containers": [container], "volumes": [{"name": "a", "emptyDir": {"sizeLimit": 512}}]}
    await create(template={"spec": pod})

    read = (await cluster.get(Farm, "farm", namespace=namespace)).spec.template.spec
    assert read.containers[0].resources.requests == {"cpu": "0.25", "pods": "3", "memory": "1Gi"}
    assert read.volumes[0].empty_dir.size_limit == "512"
    assert to_dict(read) == pod


RULES_AND_WHETHER_THE_DEFAULT_PASSES = {
    "self.size > 1 && self.class != 'a && b'": True,
    "has(self.name) ? self.name != '' : self.size in [1, 2]": True,
    "self.name == 'a' || self.size * 2 == 4": True,
    "self.class.startsWith('b') && self.class.size() == 1": True,
    "self == oldSelf": True,
    "self.size > 2": False,
    "has(self.name)": False,
    "!has(self.name) == false": False,
    "self.name.startsWith('a')": False,
    "self.?name.orValue('') != ''": False,
}


async def test_a_struct_that_its_own_rules_refuse_is_left_absent(manager, namespace):
    def part(rule):
        annotations = {"size": int, "class_": str, "name": str}
        defaults = {"size": 2, "class_": field(name="class", default="b"), "name": ""}
        return struct_class("Part", annotations, **defaults, rule=ValidationRule(rule))

    rules = {f"f{n}": rule for n, rule in enumerate(RULES_AND_WHETHER_THE_DEFAULT_PASSES)}
    parts = {name: part(rule) for name, rule in rules.items()}
    Spec = struct_class("Spec", parts, **{name: cls() for name, cls in parts.items()})

    class Machine(Resource, api=f"{namespace}.example.com/v1"):
        spec: Spec

    manager.crd(Machine)
    async with manager:
        metadata = ObjectMeta(name="a", namespace=namespace)
        stored = to_dict(
            (await manager.cluster.create(Machine(metadata=metadata, spec=Spec()))).spec
        )

    filled = {rule: name in stored for name, rule in rules.items()}
    assert filled == RULES_AND_WHETHER_THE_DEFAULT_PASSES
