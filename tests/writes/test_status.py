"""The status tells the truth, and a change is never taken for our own."""

import asyncio

import pytest

from informers import (
    Key,
    Permission,
    Terminal,
    Unstructured,
    from_dict,
    generation_changed,
    replace,
    to_dict,
)
from informers.api.batch_v1 import Job
from informers.api.core_v1 import ConfigMap, Pod, Secret
from tests.cache.support import Watch, pod
from tests.support import Widget, eventually
from tests.writes.support import applying, encoded, login, nothing, parent_of, run_once
from tests.writes.test_convergence import workload

MARK = {"metadata": {"labels": {"checked": "yes"}}}
UNGUARDED = {
    "merge": lambda obj, to: to.patch(obj, MARK, if_unchanged=False),
    "json": lambda obj, to: to.patch(
        obj, [{"op": "add", "path": "/metadata/labels/checked", "value": "yes"}], if_unchanged=False
    ),
    "apply": lambda obj, to: to.apply(
        from_dict(
            ConfigMap,
            {"metadata": {**MARK["metadata"], "name": "c", "namespace": obj.key.namespace}},
        )
    ),
}


@pytest.mark.parametrize("write", UNGUARDED.values(), ids=UNGUARDED)
async def test_only_a_change_that_we_caused_is_an_echo(manager, admin, write):
    seen, may_write = [], asyncio.Semaphore(1)

    async def reconcile(obj, ctx):
        seen.append(obj.data["mode"])
        if obj.data["mode"] != "right":
            await may_write.acquire()
            await write(obj, ctx.cluster)
            raise Terminal("WrongMode")

    permissions = [Permission(ConfigMap, "patch")]
    manager.controller("c", manager.informer(ConfigMap), reconcile, permissions=permissions)
    await admin.create(ConfigMap, "c", {"labels": {"a": "b"}}, data={"mode": "wrong"})
    async with manager:
        await manager.settle()
        assert seen == ["wrong"]
        await admin.edit(ConfigMap, "c", {"data": {"mode": "still wrong"}})
        await eventually(lambda: len(seen) == 2)
        await admin.edit(ConfigMap, "c", {"data": {"mode": "right"}})
        may_write.release()
        await manager.settle()
    assert seen == ["wrong", "still wrong", "right"]


async def test_two_controllers_share_a_status_without_the_subresource(admin, fault_proxy):
    class Plain(Widget, api="plain.example.com/v1"):
        pass

    async def count(obj, ctx):
        ctx.set_status(size=obj.spec.size)

    async def audit(obj, ctx):
        ctx.set_condition("Audited", True, "Fine")

    def manager():
        made = admin.manager()
        made.controller("count", made.informer(Plain), count, condition="Ready", finalize=nothing)
        made.controller("audit", made.informer(Plain), audit)
        return made

    await admin.define(Plain, subresource=False)
    await admin.create(Plain, "w", spec={"size": 2})
    await run_once(manager())
    obj = await admin.get(Plain, "w")
    observed = {each.observed_generation for each in (obj.status, *obj.status.conditions)}
    assert (obj.status.size, len(obj.status.conditions)) == (2, 2)
    assert observed == {obj.metadata.generation}
    fault_proxy.writes.clear()
    async with manager() as again:
        await again.settle()
        assert fault_proxy.writes == []
        await admin.delete(Plain, "w")
        await admin.until_gone(Plain, "w")


def schema_of(*names, **more):
    fields = {name: {"type": "integer" if "observed" in name else "string"} for name in names}
    return {"type": "object", "properties": {**fields, **more}}


@pytest.mark.parametrize("lacking", ["condition", "status", "both", "built-in"])
async def test_a_schema_needs_no_observed_generation(admin, fault_proxy, lacking):
    class Terse(Widget, api=f"{lacking}.terse.example.com/v1"):
        pass

    cls = Unstructured.of("apps/v1", "Deployment") if lacking == "built-in" else Terse
    if cls is Terse:
        names = ["type", "status", "reason", "message", "lastTransitionTime"]
        item = schema_of(*names, *["observedGeneration"] * (lacking == "status"))
        top = ["observedGeneration"] * (lacking == "condition")
        await admin.define(cls, status=schema_of(*top, conditions={"type": "array", "items": item}))
    await admin.create(cls, "w", spec=workload()["spec"])
    for _ in range(2):
        fault_proxy.writes.clear()
        manager = admin.manager()
        manager.controller("c", manager.informer(cls), nothing, condition="Audited")
        await run_once(manager)
        await admin.until(
            cls, "w", lambda obj: "Reconciled" in str(to_dict(obj)["status"]["conditions"])
        )
    assert fault_proxy.writes == []


def job(owner):
    env = [{"name": f"SETTING_{number}", "value": "ön"} for number in range(200)]
    containers = [{"name": "job", "image": f"job:{owner.spec.size}", "env": env}]
    spec = {
        "suspend": True,
        "template": {"spec": {"restartPolicy": "Never", "containers": containers}},
    }
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"}, "spec": spec}


def sealed(owner):
    return replace(login(f"hunter{owner.spec.size}"), immutable=True)


@pytest.mark.parametrize(
    ("cls", "child", "field", "detail"),
    [(Job, job, "spec.template", "SETTING_100"), (Secret, sealed, "data", "Forbidden")],
)
async def test_a_refusal_keeps_its_field_and_cause(
    manager, admin, caplog, cls, child, field, detail
):
    parent_of(manager, cls, applying(child), owner=Widget, condition="Ready")
    await admin.create(Widget, "w")
    async with manager:
        await manager.settle()
        await admin.edit(Widget, "w", {"spec": {"size": 2}})
        ready = await admin.condition(Widget, "w", lambda ready: ready.status == "False")
        event = await eventually(admin.warnings)
    for text in (ready.message, event, caplog.text):
        assert f"{field}: " in text and "field is immutable" in text
        assert "hunter2" not in text and encoded("hunter2") not in text
    assert detail in caplog.text


async def test_a_mapper_that_fails_on_one_state_wakes_the_keys_of_the_other(manager, admin):
    woken = []

    async def reconcile(key, ctx):
        woken.append(key.name)

    watches = {manager.informer(ConfigMap): lambda obj: [Key("", obj.data["for"])]}
    manager.key_controller("c", reconcile, watches=watches)
    await admin.create(ConfigMap, "c")
    async with manager:
        for target in ("shop", None):
            await admin.edit(ConfigMap, "c", {"data": {"for": target}})
            await manager.settle()
    assert woken == ["shop", "shop"]


@pytest.mark.parametrize(
    ("cls", "selector", "spec"),
    [
        (Pod, "spec.hostNetwork=false", {"containers": [{"name": "c", "image": "i"}]}),
        (Job, "status.successful=0", job(Widget())["spec"]),
    ],
)
async def test_a_key_waits_for_its_write_under_a_selector_on_zero(
    manager, admin, fault_proxy, cls, selector, spec
):
    made, counts = manager.informer(cls, fields=selector), []

    async def reconcile(owner, ctx):
        counts.append(len(made))
        if not made:
            metadata = {"generateName": "made-", "namespace": admin.namespace}
            await ctx.cluster.create(from_dict(cls, {"metadata": metadata, "spec": spec}))
            ctx.requeue_after(0)

    manager.controller("c", manager.informer(Widget), reconcile)
    async with manager:
        fault_proxy.delay(1, verb="watch", resource=f"{cls.__name__.lower()}s")
        await admin.create(Widget, "w")
        await eventually(lambda: len(counts) > 1)
    assert counts[:2] == [0, 1]


def test_the_order_of_keys_does_not_fool_the_cache():
    def tricky(colour):
        status = {"target": {"name": "a", "resourceVersion": "5"}, "phase": "Running"}
        metadata = pod("a", labels={"colour": colour})["metadata"]
        return {
            "status": status,
            "spec": {"a": 1, "status": {"phase": "Failed"}, "containers": []},
            "metadata": metadata,
        }

    with Watch() as watch:
        for colour in ("red", "blue"):
            assert watch.send(sent := tricky(colour)) == from_dict(Pod, sent)


class Flat(Widget, api="flat.status.example.com/v1"):
    """Its CRD has no status subresource."""


async def test_our_status_does_not_pass_generation_changed_without_the_subresource(manager, admin):
    await admin.define(Flat, subresource=False)
    runs = []

    async def reconcile(obj, ctx):
        runs.append(obj.metadata.generation)
        ctx.set_status(note=f"checked at {asyncio.get_running_loop().time()}")

    permissions = [Permission(Flat, "patch")]
    source = manager.informer(Flat)
    manager.controller("c", source, reconcile, when=generation_changed, permissions=permissions)
    await admin.create(Flat, "w", spec={"size": 3})
    async with manager:
        await manager.settle()
    assert len(runs) <= 2
