"""NaN and infinity are refused, as JSON would turn them into null."""

import math
from collections.abc import Mapping
from typing import Any

import pytest
from kubernetes_asyncio.client import V1JSONSchemaProps

from informers import (
    ObjectMeta,
    Resource,
    ResourceStatus,
    Struct,
    UsageError,
    from_dict,
    replace,
    to_dict,
)
from tests.support import install


class GaugeSpec(Struct):
    ratio: float | None = None
    limit: float = math.inf
    extra: Mapping[str, Any] = {}


class GaugeStatus(ResourceStatus):
    ratio: float = 0


class Gauge(Resource, api="tests.example.com/v1"):
    spec: GaugeSpec = GaugeSpec()
    status: GaugeStatus = GaugeStatus()


async def test_no_verb_sends_them(admin, proxied, fault_proxy):
    await install(admin.cluster, Gauge)
    good = Gauge(metadata=ObjectMeta(namespace=admin.namespace, name="g"))
    stored = await admin.cluster.create(good)
    for number in (math.nan, math.inf, -math.inf):
        spec = GaugeSpec(ratio=number)
        for write in (
            proxied.create(replace(good, spec=spec)),
            proxied.apply(to_dict(good) | {"spec": {"ratio": number}}),
            proxied.patch(stored, replace(stored, spec=spec)),
            proxied.patch(stored, {"spec": {"ratio": number}}),
        ):
            with pytest.raises(UsageError, match=f"^spec.ratio is {number}, which JSON cannot"):
                await write
    assert fault_proxy.writes == []


async def test_the_condition_says_why_a_status_was_not_written(admin, manager):
    async def reconcile(gauge, ctx):
        ctx.set_status(ratio=math.nan)

    await install(admin.cluster, Gauge)
    manager.controller("gauges", manager.informer(Gauge), reconcile, condition="Ready")
    await admin.create(Gauge, "g")
    async with manager:
        ready = await admin.condition(Gauge, "g")
    assert (ready.status, ready.message.partition(",")[0]) == ("False", "ratio is nan")


def test_they_are_found_at_any_depth():
    with pytest.raises(UsageError, match=r"extra\.a\[1\] is inf"):
        to_dict(GaugeSpec(extra={"a": [2**70, math.inf]}))
    with pytest.raises(UsageError, match=r"schema\.maximum is nan"):
        to_dict({"schema": V1JSONSchemaProps(maximum=math.nan)})
    with pytest.raises(UsageError, match="ratio is nan"):
        from_dict(GaugeSpec, {"ratio": math.nan})


def test_a_default_of_infinity_still_comes_back():
    assert from_dict(GaugeSpec, to_dict(GaugeSpec(limit=math.inf))).limit == math.inf
