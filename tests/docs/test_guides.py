"""The program of each guide does what its page says, on the real control plane."""

import asyncio
import contextlib
import math

import aiohttp
import pytest
import uvicorn
from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from informers import (
    InvalidRequest,
    Key,
    Manager,
    NotFound,
    ObjectMeta,
    connect,
    controller_reference,
    find_condition,
    from_dict,
    to_dict,
)
from informers.api.apps_v1 import Deployment
from informers.api.batch_v1 import Job
from informers.api.core_v1 import ConfigMap, Event, Namespace, Secret, ServiceAccount
from tests.docs.blocks import program
from tests.support import eventually, install
from tests.webhooks.support import stop_converting


def new(cls, namespace, name="a", **spec):
    return from_dict(cls, {"metadata": {"namespace": namespace, "name": name}, "spec": spec})


async def until(cluster, cls, key, test=bool):
    async def found():
        with contextlib.suppress(NotFound):
            obj = await cluster.get(cls, key)
            return test(obj) and obj

    return await eventually(found)


async def until_gone(cluster, cls, key):
    async def is_gone():
        return key not in [each.key for each in await cluster.list(cls, namespace=key.namespace)]

    await eventually(is_gone)


def has_reason(reason):
    return lambda obj: (
        getattr(find_condition(obj.status.conditions, "Ready"), "reason", "") == reason
    )


async def edit(cluster, obj, **patch):
    return await cluster.patch(obj, patch, if_unchanged=False)


async def test_a_bucket_comes_and_goes_at_the_provider(manager, cluster, namespace):
    guide, buckets = program("docs/guides/outside-service.md"), {}

    async def provider(request):
        assert request.headers["Authorization"] == "Bearer open-sesame"
        name = request.match_info["name"]
        if request.method == "DELETE":
            return web.Response(status=204 if buckets.pop(name, None) else 404)
        if (region := (await request.json())["region"]) == "moon":
            return web.Response(status=400, text="no such region")
        buckets[name] = region
        return web.json_response({"url": f"store://{name}"})

    app = web.Application()
    app.router.add_route("*", "/buckets/{name}", provider)
    async with Server(app) as server:
        url = str(server.make_url(""))
        guide.setup(manager, guide.Settings(storage_url=url, storage_token="open-sesame"))
        async with manager:
            good = await cluster.create(new(guide.Bucket, namespace, "good", region="north"))
            bad = await cluster.create(new(guide.Bucket, namespace, "bad", region="moon"))
            good = await until(cluster, guide.Bucket, good.key, has_reason("Reconciled"))
            bad = await until(cluster, guide.Bucket, bad.key, has_reason("Refused"))
            assert buckets == {good.status.url.removeprefix("store://"): "north"}
            assert bad.status.conditions[0].message == "no such region"
            for each in (good, bad):
                await cluster.delete(each)
                await until_gone(cluster, guide.Bucket, each.key)
    assert buckets == {}


async def test_a_password_stays_until_its_secret_is_deleted(manager, cluster, namespace):
    async def password():
        await manager.settle()
        login = await cluster.get(Secret, Key(namespace, "a-login"))
        url = await cluster.get(Secret, Key(namespace, "a-url"))
        assert url.text["url"] == f"redis://:{login.text['password']}@a:6379"
        return login.text["password"]

    guide = program("docs/guides/password.md")
    guide.setup(manager)
    async with manager:
        account = await cluster.create(new(guide.Account, namespace))
        first = await password()
        await edit(cluster, account, metadata={"labels": {"touched": "yes"}})
        assert await password() == first
        await cluster.delete(await cluster.get(Secret, Key(namespace, "a-login")))
        assert await password() != first


async def test_a_release_waits_for_its_migration(manager, cluster, namespace, node):
    def runs(image):
        return lambda app: app.spec.template.spec.containers[0].image == image

    guide, key = program("docs/guides/wait-for-a-child.md"), Key(namespace, "a")
    guide.setup(manager)
    node.run_time = math.inf
    async with manager:
        release = await cluster.create(new(guide.Release, namespace, image="shop:1"))
        await until(cluster, guide.Release, key, has_reason("Migrating"))
        assert await cluster.list(Deployment, namespace=namespace) == []
        node.run_time = 0
        node.refresh()
        await until(cluster, Deployment, key, runs("shop:1"))

        node.fail = lambda pod: "exit" if pod.spec.containers[0].image == "shop:2" else None
        await edit(cluster, release, spec={"image": "shop:2"})
        await until(cluster, guide.Release, key, has_reason("MigrationFailed"))
        assert runs("shop:1")(await cluster.get(Deployment, key))
        node.fail = None
        await cluster.delete(await cluster.get(Job, key))
        await until(cluster, Deployment, key, runs("shop:2"))


async def test_a_topic_follows_its_broker(manager, cluster, namespace):
    async def state():
        await manager.settle()
        status = (await cluster.get(guide.Topic, topic.key)).status
        return status.conditions[0].reason, status.url

    guide = program("docs/guides/depend-on-an-object.md")
    await install(cluster, guide.Broker)
    guide.setup(manager)
    async with manager:
        topic = await cluster.create(new(guide.Topic, namespace, "orders", broker="main"))
        assert await state() == ("BrokerNotReady", "")
        broker = await cluster.create(new(guide.Broker, namespace, "main"))
        await cluster.patch(broker, {"status": {"address": "mq.test"}}, subresource="status")
        assert await state() == ("Reconciled", "amqp://mq.test/orders")
        await cluster.delete(broker)
        assert await state() == ("BrokerNotReady", "")


async def test_secrets_are_copied_to_the_namespaces_that_ask(cluster):
    async def tokens():
        await manager.settle()
        found = await cluster.list(Secret, fields="metadata.name=shared-token")
        return {each.metadata.namespace: each.text["token"] for each in found}

    def token(namespace, value, **labels):
        metadata = ObjectMeta(namespace=namespace, name="shared-token", labels=labels)
        return Secret(metadata=metadata).with_values({"token": value})

    program("docs/guides/copy-across-namespaces.md").setup(manager := Manager(cluster))
    for name in ("platform", "copy-has-its-own", "copy-team"):
        metadata = ObjectMeta(name=name, labels={"shared-secrets": "yes"})
        team = await cluster.create(Namespace(metadata=metadata))
    await cluster.create(token("copy-has-its-own", "own"))
    original = await cluster.create(token("platform", "one", share="yes"))
    async with manager:
        assert await tokens() == {"platform": "one", "copy-team": "one", "copy-has-its-own": "own"}
        await eventually(
            lambda: cluster.list(Event, namespace="platform", fields="reason=NameTaken")
        )
        await edit(cluster, original, stringData={"token": "two"})
        await cluster.delete(token("copy-team", ""))
        assert await tokens() == {"platform": "two", "copy-team": "two", "copy-has-its-own": "own"}
        await edit(cluster, team, metadata={"labels": {"shared-secrets": None}})
        assert await tokens() == {"platform": "two", "copy-has-its-own": "own"}
        await edit(cluster, team, metadata={"labels": {"shared-secrets": "yes"}})
        assert "copy-team" in await tokens()
        await edit(cluster, original, metadata={"labels": {"share": None}})
        assert "copy-team" in await tokens()
        await cluster.delete(original)
        await until_gone(cluster, Secret, original.key)
        assert await tokens() == {"copy-has-its-own": "own"}


async def test_fastapi_answers_from_the_cache(control_plane, cluster, namespace, monkeypatch):
    async def get(path):
        port = server.servers[0].sockets[0].getsockname()[1]
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}{path}") as response:
            return await response.json()

    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig_for(namespace, "web")))
    rights = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "web"}}
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list", "watch"]}
    binding = {
        "roleRef": {"kind": "Role", "name": "web"},
        "subjects": [{"kind": "ServiceAccount", "name": "web", "namespace": namespace}],
    }
    pod = {"apiVersion": "v1", "metadata": {"name": "web-1", "labels": {"app": "web"}}}
    await until(cluster, ServiceAccount, Key(namespace, "default"))
    for body in (
        {**rights, "kind": "Role", "rules": [rule]},
        {**rights, "kind": "RoleBinding", **binding},
        {**pod, "kind": "Pod", "spec": {"containers": [{"name": "web", "image": "web:1"}]}},
    ):
        await cluster.create({**body, "metadata": {**body["metadata"], "namespace": namespace}})
    app = program("docs/guides/fastapi.md").app
    server = uvicorn.Server(uvicorn.Config(app, port=0, log_config=None, ws="none"))
    serving = asyncio.create_task(server.serve())
    try:
        await eventually(lambda: server.started)
        answers = [await get(path) for path in ("/apps/web", "/apps/other", "/ready")]
    finally:
        server.should_exit = True
        await serving
    assert answers == [{"web-1": "Pending"}, {}, "ok"]


async def test_each_way_of_validating_refuses(manager, cluster, namespace):
    guide = program("docs/guides/validate.md")
    guide.setup(manager)
    async with manager:
        first = await cluster.create(new(guide.Website, namespace, "shop", host="Shop.Example.com"))
        assert first.spec.host == "shop.example.com"
        await manager.settle()
        body = to_dict(new(guide.Website, namespace, host=""))
        for spec, words in [
            ({"minReplicas": 0}, "spec.minReplicas.* 1"),
            ({"minReplicas": 11}, "minReplicas is too high"),
            ({"host": "SHOP.example.com"}, "shop.example.com is taken"),
        ]:
            with pytest.raises(InvalidRequest, match=words):
                await cluster.create({**body, "spec": {"host": "other.test", **spec}})
        assert (await edit(cluster, first, spec={"minReplicas": 2})).spec.min_replicas == 2


async def test_a_backup_keeps_its_zone_through_v1(manager, cluster, namespace):
    guide = program("docs/guides/add-a-version.md")
    guide.setup(manager)
    try:
        async with manager:
            made = new(guide.BackupV2, namespace, minute="5", hour="3", zone="Europe/Oslo")
            old = await cluster.get(guide.Backup, (await cluster.create(made)).key)
            assert old.spec.cron == "5 3 * * *"
            await edit(cluster, old, spec={"cron": "6 3 * * 1"})
            edited = await edit(cluster, made, spec={"hour": "4"})
            assert (edited.spec.minute, edited.spec.zone) == ("6", "Europe/Oslo")
            assert (await cluster.get(guide.Backup, made.key)).spec.cron == "6 4 * * 1"
    finally:
        await stop_converting(cluster, "backups.ops.example.com")


async def test_kopfs_objects_are_taken_over(manager, cluster, control_plane, namespace, caplog):
    guide, options = program("docs/guides/take-over.md"), {"quota": "1Gi", "forward": "yes"}
    kopfs = ("kopf.zalando.org/KopfFinalizerMarker",)
    await install(cluster, guide.Mailbox)
    async with connect(control_plane.kubeconfig) as kopf:
        made = {}
        for name in ("owned", "ownerless", "leaving"):
            metadata = ObjectMeta(namespace=namespace, name=name, finalizers=kopfs)
            spec = guide.MailboxSpec(options=options)
            made[name] = await kopf.create(guide.Mailbox(metadata=metadata, spec=spec))
        for name, owners in ("owned", [controller_reference(made["owned"])]), ("ownerless", []):
            metadata = ObjectMeta(namespace=namespace, name=name, owner_references=owners)
            await kopf.create(ConfigMap(metadata=metadata, data={**options, "legacy": "x"}))
        await kopf.delete(made.pop("leaving"))

    caplog.set_level("INFO")
    guide.setup(manager)
    async with manager:
        await until_gone(cluster, guide.Mailbox, Key(namespace, "leaving"))
        await manager.settle()
        for mailbox in made.values():
            edited = await edit(cluster, mailbox, spec={"options": {"forward": None}})
            await manager.settle()
            child = await cluster.get(ConfigMap, mailbox.key)
            assert child.data == {"quota": "1Gi", "legacy": "x"}
            assert child.metadata.controller.uid == mailbox.metadata.uid
            assert edited.metadata.finalizers == kopfs
    assert f"archiving {namespace}/leaving" in caplog.messages
