"""A class reads whatever its CRD accepts, and whatever it writes reads back the same."""

import asyncio
from random import Random

import pytest

from informers import (
    InvalidObject,
    InvalidRequest,
    Manager,
    ObjectMeta,
    Resource,
    connect,
    resource_type,
)
from tests.schema.shapes import shapes, spec_class

SEEDS = range(3)
DRAWS = 8


def kind_for(seed):
    fields = shapes(seed)
    Spec = spec_class(fields)

    class Drawn(Resource, api=f"seed-{seed}.agreement.example.com/v1"):
        spec: Spec

    return Drawn, Spec, fields


@pytest.fixture(scope="module")
def kinds(control_plane):
    drawn = {seed: kind_for(seed) for seed in SEEDS}

    async def install():
        manager = Manager(connect(control_plane.kubeconfig), install_crds=True)
        for cls, _, _ in drawn.values():
            manager.crd(cls)
        async with manager:
            pass

    asyncio.run(install())
    return drawn


@pytest.fixture
async def cluster(control_plane):
    async with connect(control_plane.kubeconfig, qps=None) as cluster:
        yield cluster


@pytest.mark.parametrize("seed", SEEDS)
async def test_the_class_reads_whatever_the_server_accepts(kinds, cluster, namespace, seed):
    cls, _, fields = kinds[seed]
    accepted, unreadable = [], []

    async def try_field(index, shape):
        random = Random(f"{seed} {index}")
        for draw in range(DRAWS):
            name, spec = f"f{index}-{draw}", {f"f{index}": shape.json(random)}
            manifest = {"apiVersion": resource_type(cls).api, "kind": "Drawn", "spec": spec}
            manifest["metadata"] = {"name": name, "namespace": namespace}
            try:
                await random.choice([cluster.create, cluster.apply])(manifest)
                await cluster.get(cls, name, namespace=namespace)
                accepted.append(spec)
            except InvalidRequest:
                continue
            except InvalidObject as error:
                unreadable.append((spec, str(error)))

    await asyncio.gather(*(try_field(*each) for each in enumerate(fields)))

    assert unreadable == []
    assert 0.2 < len(accepted) / (DRAWS * len(fields)) < 0.8  # or the draws test little


@pytest.mark.parametrize("seed", SEEDS)
async def test_whatever_the_class_writes_reads_back(kinds, cluster, namespace, seed):
    cls, Spec, fields = kinds[seed]
    random = Random(seed)

    def drawn(metadata):
        values = {f"f{index}": shape.value(random) for index, shape in enumerate(fields)}
        return cls(metadata=metadata, spec=Spec(**values))

    async def assert_stored(sent):
        stored = await cluster.get(cls, sent.metadata.name, namespace=namespace)
        for name in (f"f{index}" for index in range(len(fields))):
            assert (name, as_read(getattr(stored.spec, name))) == (
                name,
                as_read(getattr(sent.spec, name)),
            )
        return stored

    for draw in range(DRAWS):
        first = drawn(ObjectMeta(name=f"draw-{draw}", namespace=namespace))
        await (cluster.apply if draw % 2 else cluster.create)(first)
        stored = await assert_stored(first)
        second = drawn(stored.metadata)
        await cluster.patch(stored, second)
        await assert_stored(second)


def as_read(value):
    """What a program sees, to which a default that the server has filled in makes no difference."""
    if hasattr(value, "held"):
        return {"held": as_read(value.held)}
    if isinstance(value, dict):
        return {key: as_read(each) for key, each in value.items()}
    return [as_read(each) for each in value] if isinstance(value, tuple | list) else value
