"""What the history keeps, and what it must never hold."""

import asyncio
import base64
import gc
import itertools
import json
import logging
import weakref

import pytest
from kubernetes_asyncio.client import V1ConfigMap

from informers import (
    Blocked,
    Conflict,
    Key,
    ObjectMeta,
    Resource,
    Struct,
    Terminal,
    Unstructured,
    from_dict,
    to_dict,
)
from informers.api.core_v1 import ConfigMap, Secret
from tests.faults.support import manager_on, scripted
from tests.support import config_map, debug_state, fetch, widget

PASSWORD = "correct-horse-battery-staple"


async def explain(manager, name):
    _, text = await fetch(manager, "/debug/explain", controller="c", key=f"default/{name}")
    return json.loads(text)


async def remembered(manager, *names):
    return [bool((await explain(manager, name))["history"]) for name in names]


async def error_shown(server, reconcile):
    manager = manager_on(server)
    manager.key_controller("c", reconcile).enqueue(Key("default", "k"))
    async with manager:
        await asyncio.sleep(0.001)
        return (await explain(manager, "k"))["history"][0]["error"]


def raising(error):
    async def reconcile(key, ctx):
        raise error

    return reconcile


def secret(namespace="n"):
    data = {"password": base64.b64encode(PASSWORD.encode()).decode()}
    return Secret(metadata=ObjectMeta(namespace=namespace, name="s"), data=data)


@scripted
async def test_healthy_keys_evict_neither_a_failed_nor_a_running_one(server):
    async def reconcile(key, ctx):
        if key.name == "stuck":
            raise Terminal("Hopeless", "no")
        if key.name == "hung" and hang:
            await asyncio.Event().wait()

    manager, hang = manager_on(server), False
    controller = manager.key_controller("c", reconcile, workers=2)
    async with manager:
        for names in (["stuck", "hung"], ["hung", *(f"fine-{n}" for n in range(10_000))]):
            for name in names:
                controller.enqueue(Key("default", name))
            await asyncio.sleep(1)
            hang = True
        assert (await explain(manager, "stuck"))["history"][0]["error"].endswith("no")
        assert await remembered(manager, "hung", "fine-0") == [True, False]
        assert await remembered(manager, "fine-8999", "fine-9000") == [False, True]  # 1,000 in all


@pytest.mark.parametrize("others_exist", [False, True])
@scripted
async def test_failed_keys_are_bounded_and_deleted_ones_evict_none(server, others_exist):
    async def reconcile(obj, ctx):
        raise Terminal("Hopeless")

    manager = manager_on(server)
    manager.controller("c", manager.informer(ConfigMap), reconcile)
    async with manager:
        for first in range(0, 2500, 500):
            await manager.settle()
            names = [str(number) for number in range(first, first + 500)]
            for name in names:
                server.put(name)
            await asyncio.sleep(1)
            for name in () if others_exist else names:
                server.delete(name)
        await manager.settle()
        assert (await debug_state(manager))["attention_total"] == (2000 if others_exist else 1)
        assert await remembered(manager, "a") == [not others_exist]


@scripted
async def test_a_key_keeps_its_last_runs_and_counts_them_all(server):
    async def reconcile(key, ctx):
        if (run := next(runs)) <= 20:
            raise Terminal("Hopeless", f"run {run}")

    manager, runs = manager_on(server), itertools.count(1)
    controller = manager.key_controller("c", reconcile)
    async with manager:
        failures = []
        for _ in range(21):
            controller.enqueue(Key("default", "k"))
            await manager.settle()
            failures.append((found := await explain(manager, "k"))["failures_in_a_row"])
        assert (await debug_state(manager))["attention"] == []
    assert (found["attempts"], failures[-2:]) == (21, [20, 0])
    kept = [run["error"] and int(run["error"].split()[-1]) for run in found["history"]]
    assert kept == [None, *range(20, 13, -1)]


@scripted
async def test_neither_the_object_nor_the_exception_is_kept_alive(server, monkeypatch):
    class Thing(Terminal):
        pass

    def tracked(thing):
        references.append(weakref.ref(thing))
        return thing

    async def reconcile(obj, ctx):
        if obj.metadata.name == "a" and not references:
            tracked(obj)
            raise tracked(Thing("Hopeless"))

    monkeypatch.setattr(logging.root, "handlers", [])  # pytest's keep each record's exception
    manager, references = manager_on(server), []
    manager.controller("c", manager.informer(V1ConfigMap), reconcile)
    async with manager:
        await manager.settle()
        server.put("a", replaced="yes")
        await manager.settle()
        assert len((await explain(manager, "a"))["history"]) == 2
        gc.collect()
        assert [reference() for reference in references] == [None] * 2


@pytest.mark.parametrize(
    "quote",
    [
        repr,
        to_dict,
        lambda obj: json.dumps(to_dict(obj)),
        lambda obj: json.dumps(json.dumps(to_dict(obj))),
        lambda obj: "map[data:map[a:contents]]",
    ],
)
@scripted
async def test_an_object_quoted_in_an_error_is_hidden(server, quote):
    error = ValueError(f"refused {quote(config_map('n', 'c', a='contents'))} today")
    text = await error_shown(server, raising(error))
    assert "contents" not in text
    assert text.startswith("ValueError: refused ")
    assert text.endswith(" today")


class Login(Resource, api="v1", kind="Secret"):
    class Data(Struct):
        password: bytes

    data: Data


class AnySecret(Unstructured, api="v1", kind="Secret"):
    pass


@pytest.mark.parametrize("cls", [Secret, Login, AnySecret])
@pytest.mark.parametrize("quoted", [PASSWORD, PASSWORD[:20], secret().data["password"]])
@scripted
async def test_the_values_of_a_secret_in_a_variable_are_hidden(server, cls, quoted):
    def log_in(credentials):
        raise PermissionError(f"{quoted} is wrong")

    async def reconcile(key, ctx):
        log_in(from_dict(cls, to_dict(secret())))

    assert await error_shown(server, reconcile) == "PermissionError: [secret] is wrong"


@scripted
async def test_error_text_is_short_and_printable_whatever_was_raised(server):
    class Broken(Exception):
        def __str__(self):
            raise RuntimeError

    assert await error_shown(server, raising(Broken())) == "Broken"
    text = await error_shown(server, raising(ValueError("\x1b[2J\n\ud800" + "A(" * 10**6)))
    assert len(text) == 500
    assert text.isprintable()


async def test_no_route_shows_a_body_or_a_secret(manager, cluster, namespace, ask):
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        await ctx.apply(config_map(namespace, "child", text="written-body"), owned=False)
        int(base64.b64decode(secrets.get(Key(namespace, "s")).data["password"]))

    await cluster.create(secret(namespace))
    stored = await cluster.create(widget(namespace, parts=["stored-body"]))
    manager.controller("c", manager.informer(type(stored)), reconcile)
    async with manager:
        found = await ask(manager).until("w", "backing_off")
        assert found["summary"].endswith("invalid literal for int() with base 10: b'[secret]'")
        others = [await ask(manager).text(path) for path in ("/debug/state", "/metrics")]
    for forbidden in (PASSWORD, secret().data["password"], "written-body", "stored-body"):
        assert forbidden not in json.dumps([found, *others])


@pytest.mark.parametrize(
    ("state", "error"), [("backing_off", Conflict), ("blocked", lambda text: Blocked("No", text))]
)
async def test_a_conflict_or_a_block_shows_no_cached_secret(
    state, error, manager, cluster, namespace, ask
):
    secrets = manager.informer(Secret)

    async def reconcile(obj, ctx):
        raise error(base64.b64decode(secrets.get(Key(namespace, "s")).data["password"]).decode())

    await cluster.create(secret(namespace))
    stored = await cluster.create(widget(namespace))
    manager.controller("c", manager.informer(type(stored)), reconcile)
    async with manager:
        found = await ask(manager).until("w", state)
    assert found["summary"].endswith("[secret]")
    assert PASSWORD not in json.dumps(found)
