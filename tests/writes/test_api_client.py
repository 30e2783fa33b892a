"""Requests through `cluster.api_client()` get the care that our own get."""

import asyncio
import contextlib
import json
import logging

import pytest
from aiohttp import ClientError, web
from kubernetes_asyncio.client import ApiException, CoreV1Api, CustomObjectsApi

from informers import Terminal, UsageError, to_dict
from informers.api.core_v1 import ConfigMap, Secret
from tests.server.support import answered_by
from tests.support import Widget, eventually, widget
from tests.writes.support import encoded, run_once

PASSWORD = "Tr0ub4dor&3-horse-staple"
WIDGETS = {"group": "tests.example.com", "version": "v1", "plural": "widgets"}


@pytest.mark.parametrize(
    "write", ["create", "unread", "lost", "replace", "patch", "delete", "collection"]
)
async def test_a_key_waits_for_its_write(write, manager, admin, fault_proxy):
    widgets, seen, go = manager.informer(Widget), [], asyncio.Event()
    where = {**WIDGETS, "namespace": admin.namespace}

    async def send(api):
        new = to_dict(widget(admin.namespace, "new", size=2))
        if write in ("create", "lost"):
            with contextlib.suppress(ClientError):
                await api.create_namespaced_custom_object(**where, body=new)
        elif write == "unread":
            raw = await api.create_namespaced_custom_object(
                **where, body=new, _preload_content=False
            )
            assert (await raw.json())["spec"]["size"] == 2
            with pytest.raises(UsageError, match="read already"):
                await raw.content.read()
        elif write == "replace":
            body = to_dict(widgets.get("w")) | {"spec": {"size": 2}}
            await api.replace_namespaced_custom_object(**where, name="w", body=body)
        elif write == "patch":
            body = [{"op": "add", "path": "/spec/size", "value": 2}]
            await api.patch_namespaced_custom_object(**where, name="w", body=body)
        elif write == "delete":
            await api.delete_namespaced_custom_object(**where, name="w")
        else:
            await api.delete_collection_namespaced_custom_object(**where)

    async def reconcile(owner, ctx):
        await go.wait()
        seen.append(sorted(each.spec.size for each in widgets))
        if len(seen) == 1:
            await send(CustomObjectsApi(await ctx.cluster.api_client()))
            ctx.requeue_after(0)

    manager.controller("c", manager.informer(ConfigMap, labels="owner"), reconcile)
    await admin.create(ConfigMap, "owner", {"labels": {"owner": ""}})
    await admin.create(Widget, "w", spec={"size": 1})
    async with manager:
        if write == "lost":
            fault_proxy.lose_response(resource="widgets")
        with fault_proxy.delay(0.3, verb="watch", resource="widgets"):
            go.set()
            await eventually(lambda: len(seen) == 2, timeout=9)  # so not by the late list
    after = {"replace": [2], "patch": [2], "delete": [], "collection": []}.get(write, [1, 2])
    assert seen == [[1], after]


async def test_the_status_follows_a_write_to_the_object_itself(manager, admin, fault_proxy):
    async def reconcile(obj, ctx):
        if not obj.metadata.labels:
            api = CustomObjectsApi(await ctx.cluster.api_client())
            body = [{"op": "add", "path": "/metadata/labels", "value": {"a": "b"}}]
            await api.patch_namespaced_custom_object(
                **WIDGETS, namespace=admin.namespace, name="w", body=body
            )
        ctx.set_status(size=3)

    manager.controller("c", manager.informer(Widget), reconcile)
    await admin.create(Widget, "w")
    await run_once(manager)
    assert [each.status for each in fault_proxy.writes] == [200, 200]


async def test_no_secret_is_in_an_exception_or_the_debug_log(admin, caplog):
    caplog.set_level(logging.DEBUG, "kubernetes_asyncio")
    core = CoreV1Api(await admin.cluster.api_client())
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await core.read_namespaced_secret("login", admin.namespace)
    with pytest.raises(ApiException) as refused:  # the server quotes the whole stored Secret
        await core.patch_namespaced_secret("login", admin.namespace, {"immutable": "no"})
    with pytest.raises(ApiException) as unknown:
        await core.patch_namespaced_secret(
            "login", admin.namespace, {"dta": {}}, field_validation="Strict"
        )
    with pytest.raises(ApiException) as taken:
        await core.create_namespaced_secret(admin.namespace, {"metadata": {"name": "login"}})
    assert encoded(PASSWORD) not in f"{caplog.text}{refused.value}{unknown.value}"
    assert "unknown field dta" in str(unknown.value)
    status = json.loads(taken.value.body)
    assert (status["code"], status["reason"]) == (409, "AlreadyExists")
    assert status["details"]["name"] == "login"


@pytest.mark.parametrize("way", ["patched", "unread"])
async def test_a_secret_that_passes_as_plain_json_is_hidden(way, manager, admin, caplog):
    async def reconcile(obj, ctx):
        core = CoreV1Api(await ctx.cluster.api_client())
        if way == "unread":
            await core.list_namespaced_secret(admin.namespace, _preload_content=False)
        else:
            with contextlib.suppress(ApiException):
                body = {"stringData": {"password": PASSWORD}}
                await core.patch_namespaced_secret("absent", admin.namespace, body)
        raise Terminal("BadLogin", f"refused: {PASSWORD}")

    manager.controller("c", manager.informer(Widget), reconcile, condition="Ready")
    await admin.create(Secret, "login", data={"password": encoded(PASSWORD)})
    await admin.create(Widget, "w")
    async with manager:
        ready = await admin.condition(Widget, "w")
    assert ready.message == "refused: [secret]" and PASSWORD not in caplog.text


async def test_a_request_has_a_deadline_and_a_stream_has_none(tmp_path):
    async def slow(request):
        await asyncio.sleep(0.5)
        return web.json_response({"items": []})

    async with answered_by(slow, tmp_path, timeout=0.1) as (cluster, _):
        core = CoreV1Api(await cluster.api_client())
        results = await asyncio.gather(
            core.read_namespace("a"),
            core.list_namespace(),
            core.delete_namespace("a"),
            core.read_namespaced_pod_log("p", "a"),
            core.read_namespace("a", _request_timeout=30),
            core.list_namespace(watch=True),
            core.read_namespaced_pod_log("p", "a", follow=True),
            return_exceptions=True,
        )
    assert [isinstance(each, TimeoutError) for each in results[:4]] == [True] * 4
    assert not any(isinstance(each, Exception) for each in results[4:])
