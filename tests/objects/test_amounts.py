"""Quantities and durations, held against the API server's own reading of them."""

import copy
import pickle
import random
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated

import pytest
from msgspec import Meta

from informers import (
    Duration,
    InvalidObject,
    InvalidRequest,
    Manager,
    ObjectMeta,
    Quantity,
    Resource,
    ResourceStatus,
    Struct,
    UsageError,
    ValidationRule,
    from_dict,
    read_settings,
    replace_at,
    to_dict,
)
from informers.api.core_v1 import PodTemplate
from tests.support import install

SMALL = ValidationRule("quantity(string(self)).isLessThan(quantity('1Ti'))")


class PoolSpec(Struct):
    memory: Quantity = Quantity("1Gi")
    disk: Annotated[Quantity, SMALL] | None = None
    limits: Mapping[str, Quantity] = {}
    expiry: Annotated[Duration, ValidationRule("duration(self) >= duration('1s')")] = Duration("5m")
    waits: Sequence[Duration] = ()


class PoolStatus(ResourceStatus):
    total: Quantity = Quantity(0)
    waited: Duration | None = None


class Pool(Resource, api="amounts.example.com/v1"):
    spec: PoolSpec = PoolSpec()
    status: PoolStatus = PoolStatus()


def pool(namespace, **spec):
    metadata = {"namespace": namespace, "generateName": "pool-"}
    return {**to_dict(Pool()), "metadata": metadata, "spec": spec}


async def test_the_server_prints_quantities_as_we_do(cluster, namespace):
    chance = random.Random(0)
    suffixes = ["", "n", "u", "m", "k", "M", "G", "T", "Ki", "Mi", "Gi", "Ti", "e3", "e-4", "e7"]
    numbers = ["0", "1", "1.5", ".25", "1000", "1024", "0.0001", "999.999", "2048.5"]
    numbers += [str(round(chance.uniform(0, 5000), chance.randrange(5))) for _ in range(20)]
    texts = [number + suffix for number in numbers for suffix in suffixes]
    volumes = [{"name": f"v{at}", "emptyDir": {"sizeLimit": text}} for at, text in enumerate(texts)]
    spec = {"containers": [{"name": "a", "image": "a"}], "volumes": volumes}
    body = {"metadata": {"namespace": namespace, "name": "t"}, "template": {"spec": spec}}
    stored = await cluster.create(from_dict(PodTemplate, body))
    printed = [volume.empty_dir.size_limit for volume in stored.template.spec.volumes]
    assert list(map(Quantity, printed)) == list(map(Quantity, texts))
    # The server leaves some texts as they came, though a shorter spelling exists.
    changed = {text: theirs for text, theirs in zip(texts, printed, strict=True) if text != theirs}
    assert len(changed) > 300
    assert changed == {text: str(Quantity(text)) for text in changed}


async def test_a_projection_can_read_quantities(cluster, namespace):
    class Hard(Struct):
        hard: Mapping[str, Quantity] = {}

    class Quota(Resource, api="v1", kind="ResourceQuota"):
        spec: Hard = Hard()

    spec = Hard(hard={"cpu": Quantity(0.5)})
    quota = Quota(metadata=ObjectMeta(namespace=namespace, name="q"), spec=spec)
    assert (await cluster.create(quota)).spec.hard == {"cpu": Quantity("500m")}


def test_quantities_are_exact():
    assert sum([Quantity("100m")] * 3) == Quantity(0.3) == Quantity("3e-1")
    assert str(Quantity("1Gi") - Quantity("1Mi")) == "1023Mi"
    assert str(Quantity() + Quantity("1Gi")) == "1Gi"
    assert str(2 - Quantity("500m")) == "1500m"
    assert (str(Quantity("1Gi") / 4), str(Quantity(1) / 3)) == ("256Mi", "333333334n")
    assert (str(1.1 * Quantity("100m")), Quantity("1Gi") // Quantity("300Mi")) == ("110m", 3)
    assert (int(Quantity("1001m")), int(Quantity("-1m")), float(Quantity("5m"))) == (2, -1, 0.005)
    assert {Quantity("1k"), Quantity("1e3"), 1000} == {1000}
    assert Quantity("999m") < 1 <= Quantity("1") < Quantity("1Ki")
    assert Quantity(str(Quantity(1e300))) == 10**300
    with pytest.raises(TypeError):
        Quantity("1") < "2"  # noqa: B015


@pytest.mark.parametrize(
    ("text", "seconds", "printed"),
    [
        ("0", 0, "0s"),
        ("90m", 5400, "1h30m0s"),
        ("-1.5h", -5400, "-1h30m0s"),
        ("1h0.25s", 3600.25, "1h0m0.25s"),
        ("+.5s10ms", 0.51, "510ms"),
        ("1500us", 0.0015, "1.5ms"),
        ("100s", 100, "1m40s"),
        ("1ns", 1e-6, "1µs"),
    ],
)
def test_durations_read_and_print_as_in_go(text, seconds, printed):
    duration = Duration(text)
    assert (duration.total_seconds(), str(duration)) == (seconds, printed)
    assert duration == Duration(printed) == Duration(seconds) == timedelta(seconds=seconds)


def test_a_duration_stays_one():
    minute, second = Duration("1m"), timedelta(seconds=1)
    results = [minute + second, second + minute, minute - second, second - minute, 2 * minute]
    assert list(map(str, [*results, minute / 4])) == ["1m1s", "1m1s", "59s", "-59s", "2m0s", "15s"]
    assert minute / second == 60
    assert minute + datetime(2030, 1, 1, tzinfo=UTC) == datetime(2030, 1, 1, 0, 1, tzinfo=UTC)


def test_a_field_keeps_its_spelling():
    written = {"memory": 0.5, "limits": {"a": "1.5Gi"}, "waits": ["90m", "100ns"]}
    spec = from_dict(PoolSpec, written)
    for same in (spec, copy.deepcopy(spec), pickle.loads(pickle.dumps(spec))):
        assert to_dict(same) == written
    built = PoolSpec(memory=Quantity(0.5), expiry=Duration(90))
    assert to_dict(built) == {"memory": "500m", "expiry": "1m30s"}


async def test_the_crd_passes_exactly_what_the_class_reads(cluster, namespace):
    await install(cluster, Pool)
    quantities = ["1Gi", "-.5", "1.e+9", "1E", "9e999", 0.5, 7, "1GB", "1ki", "", " 1", "1\n", "Gi"]
    quantities += ["1e1000", "1" * 65, "\u0661", True, [], {}]
    durations = ["1h30m", "0", "-.5µs", "9999999h" * 8, "5", "1d", "", "1h ", "1s\n", ".s", 5]
    durations += ["9" * 12 + "h", "1s" * 33]
    cases = [{"memory": each} for each in quantities] + [{"waits": [each]} for each in durations]
    cases += [{"limits": {"a": each}} for each in quantities]
    passed = []
    for spec in cases:
        try:
            from_dict(PoolSpec, spec)
        except InvalidObject:
            with pytest.raises(InvalidRequest):
                await cluster.create(pool(namespace, **spec))
        else:
            passed.append(await cluster.create(pool(namespace, **spec)))
    assert len(passed) == 7 + 4 + 7
    await cluster.create(pool(namespace, disk="999Gi", expiry="1s"))
    for spec in ({"disk": "1Ti"}, {"expiry": "5ms"}):
        with pytest.raises(InvalidRequest, match="failed rule"):
            await cluster.create(pool(namespace, **spec))


async def test_a_controller_reads_and_reports_them(manager, cluster, namespace, fault_proxy):
    async def reconcile(obj, ctx):
        total = obj.spec.memory + sum(obj.spec.limits.values())
        ctx.set_status(total=total, waited=obj.spec.expiry * 2)

    manager.crd(Pool)
    pools = manager.informer(Pool)
    manager.controller("pools", pools, reconcile)
    async with manager:
        await cluster.create(pool(namespace, limits={"a": "0.5Gi"}))
        await manager.settle()
        (found,) = pools
        assert to_dict(found)["status"] == {"total": "1536Mi", "waited": "10m0s"}
        await cluster.patch(found, replace_at(found, lambda p: p.spec.memory, Quantity("1024Mi")))
        await manager.settle()
    assert sum(write.subresource == "status" for write in fault_proxy.writes) == 1


@pytest.mark.parametrize(
    ("annotation", "advice"),
    [
        (Annotated[Quantity, Meta(ge=0)], "Use a ValidationRule"),
        (Duration | int, "only with None"),
        (timedelta, "Quantity, Duration"),
    ],
)
def test_a_type_that_cannot_work_is_explained(annotation, advice):
    class Odd(Resource, api="amounts.example.com/v1"):
        value: annotation

    with pytest.raises(UsageError, match=advice):
        Manager().crd(Odd)


def test_they_are_settings_too(monkeypatch):
    class Settings(Struct):
        disk: Quantity
        interval: timedelta
        patience: Duration

    for name, value in {"DISK": "10Gi", "INTERVAL": "1m30s", "PATIENCE": "2.5"}.items():
        monkeypatch.setenv(name, value)
    expected = Settings(disk=Quantity("10Gi"), interval=Duration(90), patience=Duration("2.5s"))
    assert read_settings(Settings) == expected
