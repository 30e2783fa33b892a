"""Validators and mutators, as the real API server calls them."""

import asyncio
import copy
import json
import subprocess
import sys
from base64 import b64decode
from collections.abc import Sequence

import click
import pytest
from click.testing import CliRunner

from informers import (
    ApiError,
    ConfigError,
    Denied,
    Duration,
    Forbidden,
    InvalidRequest,
    Key,
    LabelSelector,
    Manager,
    NotFound,
    Resource,
    Struct,
    Unstructured,
    UsageError,
    connect,
    from_dict,
    replace,
)
from informers.api.core_v1 import ConfigMap, Namespace, Pod, ReplicationController, Secret
from informers.cli import manager_command
from tests.support import Widget, config_map, eventually, probe, total, widget
from tests.webhooks.support import (
    configurations,
    direct_calls,
    is_refused,
    kubectl,
    local_manager,
    named,
    refuse,
    stamp,
)


class Container(Struct):
    name: str
    image: str = ""


class SlimSpec(Struct):
    containers: Sequence[Container] = ()


class SlimPod(Resource, api="v1", kind="Pod"):
    spec: SlimSpec = SlimSpec()


class Numbers(Struct):
    size: int


class Sized(Resource, api="v1", kind="ConfigMap"):
    data: Numbers | None = None


async def test_a_handler_is_told_all_about_the_request(manager, cluster, namespace):
    heard = []

    async def listen(request):
        heard.append(request)

    manager.crd(Widget)
    manager.validator(Widget, listen, operations=["CREATE", "UPDATE", "DELETE"])
    async with manager:
        made = await cluster.apply(widget(namespace, size=1))
        await cluster.patch(made, {"spec": {"size": 2}}, dry_run=True)
        await cluster.patch(made, {"status": {"size": 1}}, subresource="status")
        await cluster.delete(made)
    # The server first asks about its cached copy, and asks again if that proves to be stale.
    if [each.operation for each in heard[-2:]] == ["DELETE", "DELETE"]:
        assert heard.pop(-2).old.metadata.resource_version == made.metadata.resource_version
    assert heard[-1].old.status.size == 1
    assert [
        (each.operation, each.object.spec.size, each.old and each.old.spec.size, each.dry_run)
        for each in heard
    ] == [("CREATE", 1, None, False), ("UPDATE", 2, 1, True), ("DELETE", 1, 1, False)]
    assert {(each.user.username, each.key) for each in heard} == {("admin", made.key)}
    assert await configurations(cluster, namespace) == []


async def test_kubectl_shows_the_field_and_the_warning(manager, control_plane, namespace):
    limits = manager.informer(ConfigMap)

    async def within_limit(request):
        request.warn("size is\ngoing away")
        if request.object.spec.size > int(limits.get(Key(namespace, "limit")).data["most"]):
            raise Denied("too large", field="spec.size")

    manager.crd(Widget)
    manager.validator(Widget, within_limit)
    await kubectl(control_plane, "create", "cm", "limit", "-n", namespace, "--from-literal=most=3")
    manifest = {"apiVersion": "tests.example.com/v1", "kind": "Widget", "spec": {"size": 4}}
    manifest["metadata"] = {"namespace": namespace, "name": "w"}
    async with manager:
        status, output = await kubectl(control_plane, "apply", "-f-", stdin=json.dumps(manifest))
        assert total(manager.registry, "controller_runtime_webhook_latency_seconds_count") == 1
        labels = {"webhook": "/validate/within-limit.widgets.tests.example.com", "result": "denied"}
        assert manager.registry.get_sample_value("webhook_reviews_total", labels) == 1
    assert status == 1
    assert output.splitlines() == [
        r"Warning: size is\ngoing away",
        'The Widget "w" is invalid: spec.size: too large',
    ]


async def test_a_crash_refuses_and_is_only_logged(manager, cluster, namespace, caplog):
    async def crash(request):
        if password := request.object.data.get("password"):
            raise RuntimeError(f"cannot log in to db-7 with {b64decode(password)}")
        raise Denied(f"weak: {b64decode(request.object.data['pin']).decode()}")

    manager.validator(Secret, crash, failure_policy="Ignore")
    async with manager:
        with pytest.raises(ApiError) as crashed:
            await cluster.create(
                Secret(metadata=named(namespace), data={"password": "aHVudGVyMjI="})
            )
        async with direct_calls(cluster, namespace) as (session, url):
            answers = []
            for data in ({"password": "aHVudGVyMjI="}, {"pin": "aHVudGVyMjI="}):
                request = {"uid": "1", "operation": "CREATE", "object": {"data": data}}
                answer = await session.post(url, json={"request": request})
                answers.append((await answer.json())["response"]["status"]["message"])
    assert crashed.value.status == 500
    assert answers == [
        "the webhook failed; its log has the cause, under the request 1",
        "weak: [secret]",
    ]
    assert "cannot log in to db-7 with b'[secret]'" in caplog.text
    assert "hunter22" not in caplog.text


async def test_a_patch_keeps_what_the_class_lacks_in_items_that_moved(manager, cluster, namespace):
    async def rearrange(request):
        first, second, _ = request.object.spec.containers
        containers = [Container(name="new", image="n"), replace(second, image="mirror/b"), first]
        return replace(request.object, spec=SlimSpec(containers=containers))

    async def untyped(request):
        changed = copy.deepcopy(request.object)
        changed["spec"]["hostname"] = "edited"
        return changed

    manager.mutator(SlimPod, rearrange, operations=["CREATE"])
    manager.mutator(Unstructured.of("v1", "Pod"), untyped, operations=["CREATE"])
    containers = [{"name": name, "image": name, "args": [f"--{name}"]} for name in "abc"]
    spec = {"containers": containers, "subdomain": "kept"}
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": named(namespace), "spec": spec}
    async with manager:
        pod = await cluster.get(Pod, (await cluster.create(manifest)).key)
    assert [(each.name, each.image, each.args) for each in pod.spec.containers] == [
        ("new", "n", ()),
        ("b", "mirror/b", ("--b",)),
        ("a", "a", ("--a",)),
    ]
    assert (pod.spec.subdomain, pod.spec.hostname) == ("kept", "edited")


async def test_a_misfit_is_refused_but_can_still_go(manager, cluster, namespace):
    held = named(namespace, "old", finalizers=["example.com/hold"])
    old = await cluster.create(ConfigMap(metadata=held, data={"size": "big"}))

    async def accept(request): ...

    manager.validator(Sized, accept, operations=["CREATE", "UPDATE", "DELETE"])
    manager.mutator(Sized, accept)
    async with manager:
        with pytest.raises(InvalidRequest) as refusal:
            await cluster.create(config_map(namespace, "new", size="big"))
        assert refusal.value.causes == (("data.size", "Expected `int`, got `str`"),)
        await cluster.delete(old)
        release = {"metadata": {"finalizers": None}}
        with pytest.raises(InvalidRequest):
            await cluster.patch(old, {**release, "data": {"more": "x"}}, if_unchanged=False)
        await cluster.patch(old, release, if_unchanged=False)
        with pytest.raises(NotFound):
            await cluster.get(ConfigMap, old.key)


async def test_a_new_rule_holds_up_no_deletion(manager, cluster, control_plane, namespace):
    async def held(name, **labels):
        metadata = named(namespace, name, labels=labels, finalizers=["example.com/hold"])
        return await cluster.create(ConfigMap(metadata=metadata))

    async def keep_finalizers(request):
        if request.operation == "UPDATE":
            raise Denied("it stays")

    async def release(obj, **rest):
        await cluster.patch(obj, {"metadata": {"finalizers": None}, **rest}, if_unchanged=False)

    async def orphan(*flags):
        patch = '-p={"metadata":{"ownerReferences":null}}'
        return await kubectl(control_plane, "patch", "cm/child", "-n", namespace, patch, *flags)

    plain, guarded = await held("plain"), await held("guarded", guard="yes")
    owner = await cluster.create(config_map(namespace, "owner"))
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner"}
    owned = {"metadata": {"ownerReferences": [{**reference, "uid": owner.metadata.uid}]}}
    await cluster.patch(await cluster.create(config_map(namespace, "child")), owned)
    manager.mutator(ConfigMap, stamp)
    manager.validator(ConfigMap, refuse)
    manager.validator(ConfigMap, keep_finalizers, operations=["UPDATE", "DELETE"], labels="guard")
    async with manager:
        with pytest.raises(Forbidden, match="not here"):
            await release(plain)
        await cluster.delete(plain)
        with pytest.raises(Forbidden, match="not here"):
            await release(plain, data={"more": "x"})
        await release(plain)
        await cluster.delete(guarded)
        with pytest.raises(Forbidden, match="it stays"):
            await release(guarded)
        assert "not here" in (await orphan())[1]
        collector = "--as=system:serviceaccount:kube-system:generic-garbage-collector"
        assert (await orphan(collector))[0] == 0
    await release(guarded)


async def test_options_narrow_what_a_handler_hears(manager, cluster, namespace):
    manager.crd(Widget)
    manager.validator(ConfigMap, refuse, labels="guard=yes")
    manager.validator(ConfigMap, refuse, match_conditions=["object.metadata.name == 'bad'"])
    manager.validator(ConfigMap, refuse, namespaces=LabelSelector.parse("strict"))
    manager.validator(Widget, refuse, subresources=["status"])
    async with manager:
        assert not await is_refused(cluster, namespace)
        assert await is_refused(cluster, namespace, guard="yes")
        assert await is_refused(cluster, namespace, "bad")
        assert not await is_refused(cluster, "default", "bad")
        made = await cluster.apply(widget(namespace))
        with pytest.raises(Forbidden, match="not here"):
            await cluster.patch(made, {"status": {"size": 1}}, subresource="status")
        label = {"metadata": {"labels": {"strict": ""}}}
        await cluster.patch(await cluster.get(Namespace, namespace), label)
        await eventually(lambda: is_refused(cluster, namespace))


async def test_a_subresource_of_another_kind_is_unstructured(manager, cluster, namespace):
    async def at_most_three(request):
        if request.object["spec"]["replicas"] > 3:
            raise Denied("too many")

    manager.validator(ReplicationController, at_most_three, subresources=["scale"])
    pod = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "c", "image": "c"}]},
    }
    body = {"metadata": named(namespace), "spec": {"replicas": 0, "template": pod}}
    made = await cluster.create(from_dict(ReplicationController, body))
    async with manager:
        with pytest.raises(Forbidden, match="too many"):
            scale = {"spec": {"replicas": 4}}
            await cluster.patch(made, scale, subresource="scale", if_unchanged=False)


async def test_the_failure_policy_decides_after_the_timeout(manager, cluster, namespace):
    async def hang(request):
        await asyncio.Event().wait()

    manager.validator(ConfigMap, hang, timeout=Duration("1s"), labels="policy=fail")
    manager.validator(ConfigMap, hang, timeout=1, labels="policy=ignore", failure_policy="Ignore")
    async with manager:
        asked = (is_refused(cluster, namespace, each, policy=each) for each in ("fail", "ignore"))
        assert await asyncio.gather(*asked) == [True, False]


async def test_it_stays_ready_and_answers_while_a_cache_is_stale(fault_proxy, cluster, namespace):
    guard = local_manager(fault_proxy, namespace, listen="127.0.0.1:0")
    guard.mutator(ConfigMap, stamp)
    guard.informer(Pod)
    plain = local_manager(fault_proxy, namespace, listen="127.0.0.1:0")
    plain.informer(Pod)

    async def plain_is_unready():
        return await probe(plain, "/readyz") != "ok"

    async with guard, plain:
        with fault_proxy.fail(403, resource="pods"):
            fault_proxy.drop(resource="pods")
            await eventually(plain_is_unready)
            assert await probe(guard, "/readyz") == "ok"
            assert (await cluster.create(config_map(namespace, "c"))).data == {"seen": "yes"}


async def test_only_kube_system_is_spared_outside_a_cluster(control_plane, cluster, namespace):
    account = connect(control_plane.kubeconfig)
    manager = Manager(account, install_crds=True, webhook_listen="127.0.0.1:0")
    manager.validator(ConfigMap, refuse, labels={"test": namespace})
    async with manager:
        places = [namespace, "default", "kube-system"]
        refused = [await is_refused(cluster, each, test=namespace) for each in places]
    await cluster.delete(Secret(metadata=named("default", "refuse-configmaps-core-webhook-local")))
    assert refused == [True, True, False]


async def test_a_manager_limited_to_kube_system_guards_it(control_plane, cluster, namespace):
    manager = local_manager(control_plane, "kube-system")
    manager.validator(ConfigMap, refuse, labels={"test": namespace})
    async with manager:
        assert await is_refused(cluster, "kube-system", test=namespace)
        assert not await is_refused(cluster, namespace, test=namespace)


async def test_bad_requests_get_a_4xx(manager, cluster, namespace):
    async def endless():
        for _ in range(20):
            yield b" " * 2**20

    manager.mutator(ConfigMap, stamp)
    nested = b'{"request":{"uid":"1","operation":"CREATE","object":' + b"[" * 100_000
    no_object = b'{"request":{"uid":"1","operation":"CREATE"}}'
    async with manager, direct_calls(cluster, namespace) as (session, url):
        for body in (b"", b"{}", b"\xff", nested, no_object):
            assert (await session.post(url, data=body)).status == 400
        assert (await session.get(url)).status == 405
        assert (await session.post(url + "/x", data=b"{}")).status == 404
        assert (await session.post(url, data=endless())).status == 413
        announced = {"Content-Length": str(2**30)}
        assert (await session.post(url, data=b"{", headers=announced)).status == 413
        largest = await cluster.create(config_map(namespace, "large", text="<" * 1_000_000))
        await cluster.patch(largest, {"data": {"text": ">" * 1_000_000}})


async def test_an_unreachable_address_is_explained_and_leaves_nothing(
    control_plane, cluster, namespace, unused_tcp_port
):
    url = f"https://127.0.0.1:{unused_tcp_port}"
    manager = local_manager(control_plane, namespace, webhook_url=url)
    manager.validator(ConfigMap, refuse)
    with pytest.raises(ConfigError, match=r"cannot call the webhooks at .*connection refused"):
        await manager.run()
    assert await configurations(cluster, namespace) == []


async def test_webhooks_need_an_address(control_plane, namespace):
    manager = local_manager(control_plane, namespace, webhook_listen=None)
    manager.validator(ConfigMap, refuse)
    with pytest.raises(ConfigError, match="pass --webhook-listen"):
        await manager.run()


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"operations": ["DELETE"]}, "operations of a mutator"),
        ({"timeout": 31}, "1 to 30"),
        ({"failure_policy": "Maybe"}, "'Fail' or 'Ignore'"),
        ({"namespaces": "shop"}, "a list of names"),
        ({"subresources": ["a/b"]}, "such as 'status'"),
        ({"match_conditions": [""]}, "CEL expressions"),
    ],
)
def test_a_bad_option_is_explained(options, advice):
    with pytest.raises(UsageError, match=advice):
        Manager().mutator(ConfigMap, stamp, **options)


def test_a_handler_must_be_async():
    def check(request): ...

    with pytest.raises(UsageError, match=r"async def check\(request\)"):
        Manager().validator(ConfigMap, check)


def test_a_program_without_webhooks_does_not_import_their_machinery():
    program = "import sys, informers.cli.run; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"aiohttp.web", "cryptography.x509", "informers.webhooks.review"} & set(loaded)


def test_a_command_keeps_a_webhook_url_of_its_own(restored_logging):
    @click.command()
    @click.option("--webhook-url")
    @manager_command
    def notify(manager, webhook_url):
        raise UsageError(f"posting to {webhook_url}")

    result = CliRunner().invoke(notify, ["--webhook-url=chat", "--kubeconfig=unread"])
    assert result.stderr == "Error: posting to chat\n"
