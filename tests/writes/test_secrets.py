"""The values of Secrets reach no condition, Event, log, debug route or annotation."""

import asyncio
import base64
import gc
import hashlib
import json
import logging

import pytest
import yaml
from kubernetes_asyncio.client import CoreV1Api, V1Secret
from kubernetes_asyncio.watch import Watch
from rich.pretty import pretty_repr

from informers import (
    Blocked,
    Key,
    ReconcileLogFilter,
    Resource,
    Terminal,
    controller_reference,
    replace,
    resource_type,
    to_dict,
)
from informers.api.core_v1 import ConfigMap, Secret
from informers.client.auth.kubeconfig import User
from informers.client.call import Call
from informers.client.scope import Write
from tests.support import Widget, eventually, fetch
from tests.writes.support import applying, encoded, login, nothing, parent_of, run_once

PASSWORD = "Tr0ub4dor&3-horse-staple"
LEAKS = (PASSWORD[:12], PASSWORD[-12:], encoded(PASSWORD))


def leak(value=PASSWORD):
    raise PermissionError(f"no entry with {value}, {encoded(value)} or {value.encode()!r}")


def read(secret, name="password"):
    return base64.b64decode(secret.data[name]).decode()


async def told(admin, caplog, reconcile):
    caplog.set_level(logging.INFO)
    manager = admin.manager(listen="127.0.0.1:0")
    secrets = manager.informer(Secret)
    secrets.by_type = secrets.index(lambda secret: [secret.type])
    source = manager.informer(Widget)
    manager.controller("c", source, lambda obj, ctx: reconcile(ctx, secrets), condition="Ready")
    await admin.create(Widget, "shop")
    async with manager:
        ready = await admin.condition(Widget, "shop", lambda ready: ready.status == "False")
        events = await eventually(admin.warnings)
        _, state = await fetch(manager, "/debug/state")
        _, key = await fetch(manager, "/debug/explain", controller="c", key=str(admin.key("shop")))
    return {"condition": ready.message, "events": events, "log": caplog.text, "debug": state + key}


def who_saw(heard, *texts):
    return [audience for audience, text in heard.items() if any(each in text for each in texts)]


async def chained(ctx, secrets):
    try:
        leak(read(secrets.get("login")))
    except PermissionError as error:
        raise RuntimeError("the database is away") from error


async def in_a_group(ctx, secrets):
    async def log_in():
        leak(read(await ctx.cluster.get(V1Secret, "login", namespace=ctx.key.namespace)))

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(log_in())


async def in_a_thread(ctx, secrets):
    await asyncio.to_thread(lambda: leak(read(secrets.by_type.get("Opaque")[0])))


async def iterated(ctx, secrets):
    leak(read(next(iter(secrets))))


async def listed(ctx, secrets):
    leak(read((await ctx.cluster.list(Secret, namespace=ctx.key.namespace))[0]))


async def watched(ctx, secrets):
    core = CoreV1Api(await ctx.cluster.api_client())
    listing, namespace = core.list_namespaced_secret, ctx.key.namespace
    async with Watch().stream(listing, namespace, resource_version="0") as events:
        leak(read((await anext(events))["object"]))


async def written(ctx, secrets):
    made = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "made"}}
    await ctx.apply({**made, "stringData": {"a": PASSWORD}}, owned=False)
    leak()


async def only_built(ctx, secrets):
    leak(Secret(string_data={"a": PASSWORD}).string_data["a"])


@pytest.mark.parametrize(
    "reconcile", [chained, in_a_group, in_a_thread, iterated, listed, watched, written, only_built]
)
async def test_the_owner_gets_the_whole_chain_and_readers_only_its_type(admin, caplog, reconcile):
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    heard = await told(admin, caplog, reconcile)
    assert who_saw(heard, *LEAKS) == []
    assert who_saw(heard, "no entry with [secret], [secret] or b'[secret]'") == ["log", "debug"]
    first = next(each.reconcile_id for each in caplog.records if each.levelname == "ERROR")
    assert heard["condition"].endswith(f"Error (see the log of reconcile {first})")
    assert heard["events"] == heard["condition"]


@pytest.mark.parametrize(
    "config",
    [f"user: me\npass: {PASSWORD}: x\n", f"{{a: {'x' * 90}, pass: {PASSWORD}: {'y' * 90}}}"],
    ids=["a-line", "an-excerpt"],
)
async def test_a_parser_quotes_no_part_of_a_value(admin, caplog, config):
    async def reconcile(ctx, secrets):
        yaml.safe_load(read(secrets.get("login"), "config"))

    await admin.create(Secret, "login", data={"config": encoded(config)})
    heard = await told(admin, caplog, reconcile)
    assert "yaml" in heard["log"] and who_saw(heard, *LEAKS) == []


@pytest.mark.parametrize("outcome", [Blocked, Terminal])
async def test_what_the_reconciler_says_is_shown_with_its_key_but_no_value(admin, caplog, outcome):
    async def reconcile(ctx, secrets):
        text = f"{ctx.key} has {read(secrets.get('login'))}"
        ctx.log.warning("%s", text)
        ctx.event("Noted", text, warning=True)
        raise outcome("Refused", text)

    values = {"password": PASSWORD, "user": "shop", "database": admin.namespace}
    await admin.create(Secret, "login", stringData=values)
    heard = await told(admin, caplog, reconcile)
    assert who_saw(heard, f"{admin.key('shop')} has [secret]") == list(heard)
    assert who_saw(heard, *LEAKS) == []


async def test_the_same_failure_is_written_once_even_after_a_restart(admin, fault_proxy):
    failures = []

    async def reconcile(obj, ctx):
        failures.append(OSError(f"try {len(failures)}"))
        raise failures[-1]

    await admin.create(Widget, "w")
    for _ in range(2):
        failures.clear()
        manager = admin.manager()
        manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")
        async with manager:
            await eventually(lambda: len(failures) > 3)
    assert [each.resource for each in fault_proxy.writes] == ["widgets", "events"]


@pytest.mark.parametrize("where", ["index", "mapper", "predicate", "reader", "task"])
async def test_a_failing_callback_logs_no_value(manager, admin, caplog, where):
    def fail(secret):
        leak(read(secret))

    async def task():
        fail(secrets.get("login"))

    secrets = manager.informer(Secret)
    if where == "index":
        secrets.index(fail)
    elif where == "mapper":
        manager.key_controller("c", nothing, watches={secrets: fail})
    elif where == "predicate":
        manager.controller("c", secrets, nothing, when=lambda change: fail(change.object))
    elif where == "reader":
        watches = {manager.informer(Widget): lambda obj: fail(secrets.get("login"))}
        manager.key_controller("c", nothing, watches=watches)
    else:
        manager.task("c", task)
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await admin.create(Widget, "w")
    try:
        async with manager:
            await eventually(lambda: "no entry with [secret]" in caplog.text)
    except PermissionError:
        assert where == "task"
    assert who_saw({"log": caplog.text}, *LEAKS) == []


async def test_a_malformed_secret_breaks_no_report(admin, caplog):
    async def reconcile(ctx, secrets):
        Secret(metadata="none", data="not a mapping", string_data={"a": object(), "b": None})
        raise Blocked("Waiting", "for the database")

    assert (await told(admin, caplog, reconcile))["condition"] == "for the database"


class SecretName(Resource, api="v1", kind="Secret"):
    pass


@pytest.mark.parametrize("cached_as", [Secret, SecretName])
async def test_metadata_says_nothing_of_the_values_yet_writes_are_exact(
    admin, fault_proxy, cached_as
):
    async def run(password):
        fault_proxy.writes.clear()
        parent_of(manager := admin.manager(), cached_as, applying(login(password)))
        await run_once(manager)
        child = await admin.get(Secret, "login")
        assert read(child) == password
        return replace(child.metadata, resource_version=""), len(fault_proxy.writes)

    await admin.create(ConfigMap, "owner")
    metadata, _ = await run("first")
    assert await run("first") == (metadata, 0)
    assert await run("second") == (metadata, 1)
    await admin.edit(Secret, "login", {"data": {"password": encoded("drift")}})
    assert await run("second") == (metadata, 1)


@pytest.mark.parametrize("reconcile", [applying(login(PASSWORD)), nothing], ids=["applied", "idle"])
@pytest.mark.parametrize("owned", [True, False])
async def test_an_annotation_of_format_1_is_replaced(admin, fault_proxy, reconcile, owned):
    owner = await admin.create(ConfigMap, "owner")
    owners = [controller_reference(owner)] if owned else None
    body = to_dict(login(PASSWORD, namespace=admin.namespace, owner_references=owners))
    text = json.dumps(body, sort_keys=True, separators=(",", ":"))
    digest = hashlib.sha256(text.encode()).hexdigest()[:32]
    body["metadata"]["annotations"] = {"applied.informers/parent": digest}
    before = await admin.cluster.apply(body, field_manager="parent")
    for _ in range(2):
        parent_of(manager := admin.manager(), Secret, reconcile)
        await run_once(manager)
    after = await admin.get(Secret, "login")
    assert (after.metadata.uid, read(after)) == (before.metadata.uid, PASSWORD)
    assert digest not in str(after.metadata) and len(fault_proxy.writes) == 1


async def test_a_secret_read_through_api_client_is_hidden(manager, admin, caplog):
    async def reconcile(obj, ctx):
        api = await ctx.cluster.api_client()
        secret = await CoreV1Api(api).read_namespaced_secret("login", admin.namespace)
        raise Terminal("BadLogin", f"refused: {base64.b64decode(secret.data['password']).decode()}")

    manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await admin.create(Widget, "w")
    async with manager:
        ready = await admin.condition(Widget, "w")
    assert ready.reason == "BadLogin" and PASSWORD not in ready.message + caplog.text


async def test_ctx_log_hides_values_under_run_in_executor(manager, admin, caplog):
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        password = base64.b64decode(secrets.get("login").data["password"]).decode()
        loop = asyncio.get_running_loop()
        await loop.run_in_executor(None, lambda: ctx.log.warning("refused: %s", password))

    manager.controller("c", manager.informer(Widget), reconcile)
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await admin.create(Widget, "w")
    await run_once(manager)
    assert "refused" in caplog.text and PASSWORD not in caplog.text


async def test_the_error_of_a_task_that_nobody_awaits_shows_no_value(manager, admin, caplog):
    secrets = manager.informer(Secret)
    caplog.handler.addFilter(hiding := ReconcileLogFilter())

    async def reconcile(obj, ctx):
        password = base64.b64decode(secrets.get("login").data["password"]).decode()

        async def notify():
            raise PermissionError(f"refused: {password}")

        asyncio.create_task(notify())  # noqa: RUF006
        await asyncio.sleep(0.05)

    manager.controller("c", manager.informer(Widget), reconcile)
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await admin.create(Widget, "w")
    await run_once(manager)
    gc.collect()
    caplog.handler.removeFilter(hiding)
    assert "PermissionError" in caplog.text and PASSWORD not in caplog.text


@pytest.mark.parametrize("show", [repr, pretty_repr])
def test_a_traceback_with_locals_shows_no_body_of_a_request(show):
    kind, body = resource_type(Secret), PASSWORD.encode()
    call = Call("patch", kind, "a", "login", body=body)
    shown = show(Write(None, call, kind, Key("a", "login"), "done", answer=body))
    assert "login" in shown and PASSWORD not in shown


@pytest.mark.parametrize("show", [repr, pretty_repr])
def test_a_traceback_with_locals_shows_no_token_of_a_kubeconfigs_user(show):
    shown = show(User(token=PASSWORD))
    assert "User" in shown and PASSWORD not in shown
