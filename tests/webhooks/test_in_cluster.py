"""The printed manifests, with processes for the Pods and a forwarder for the Service."""

import asyncio
import contextlib
import itertools
import signal
import socket

import aiohttp
import pytest
import yaml

from informers import ApiError, Key
from informers.api.core_v1 import ConfigMap, Pod, Secret
from tests.docs.blocks import ROOT
from tests.support import eventually, install, manifests
from tests.webhooks.support import (
    INFORMERS,
    Schedule,
    configurations,
    kubectl,
    named,
    stream_of_writes,
)

OPERATORS = "tests.webhooks.operators"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Service:
    """Like kube-proxy, it sends each new connection to a ready Pod, and hears of changes late."""

    def __init__(self):
        self.pods, self.ready, self._turns = {}, [], itertools.count()

    async def follow_readiness(self):
        while True:
            ready = [port for port, url in [*self.pods.items()] if await self._is_ready(url)]
            await asyncio.sleep(0.4)
            self.ready = ready

    async def _is_ready(self, url):
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"{url}/readyz") as response:
                return response.status == 200

    async def forward(self, reader, writer):
        async def copy(source, target):
            with contextlib.closing(target), contextlib.suppress(OSError):
                while data := await source.read(2**16):
                    target.write(data)

        with contextlib.closing(writer), contextlib.suppress(OSError):
            if self.ready:
                port = self.ready[next(self._turns) % len(self.ready)]
                answers, requests = await asyncio.open_connection("127.0.0.1", port)
                await asyncio.gather(copy(reader, requests), copy(answers, writer))


@pytest.fixture
async def service():
    service = Service()
    async with await asyncio.start_server(service.forward, "127.0.0.1", 0) as server:
        service.port = server.sockets[0].getsockname()[1]
        following = asyncio.create_task(service.follow_readiness())
        yield service
        following.cancel()


def printed(setup, namespace, port):
    """No node routes cluster IPs here, so the Service becomes a name for loopback."""
    documents = manifests(f"{OPERATORS}:{setup}", "-n", namespace, "--name=op", "--image=op:1")
    for each in documents:
        if each["kind"] == "Service":
            each["spec"] = {"type": "ExternalName", "externalName": "localhost"}
    return yaml.safe_dump_all(documents).replace("port: 443", f"port: {port}")


@pytest.fixture
async def start_pod(control_plane, namespace, service):
    processes = []

    async def start(text):
        [deployment] = [each for each in yaml.safe_load_all(text) if each["kind"] == "Deployment"]
        arguments = deployment["spec"]["template"]["spec"]["containers"][0]["args"]
        probes, port = free_port(), free_port()
        process = await asyncio.create_subprocess_exec(
            *(*INFORMERS, "run", *arguments),
            *(f"--listen=127.0.0.1:{probes}", f"--webhook-listen=127.0.0.1:{port}"),
            *("--kubeconfig", control_plane.kubeconfig_for(namespace, "op")),
            cwd=ROOT,
        )
        processes.append(process)
        service.pods[port] = f"http://127.0.0.1:{probes}"
        await eventually(lambda: port in service.ready or process.returncode is not None)
        assert process.returncode is None
        return process

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
            await process.wait()


@pytest.fixture(autouse=True)
async def no_configuration_is_left(cluster, namespace):
    yield
    for each in await configurations(cluster, namespace):
        await cluster.delete(each)


async def test_it_starts_from_cold_and_restarts_without_refusing(
    cluster, control_plane, namespace, service, start_pod, kinds
):
    await install(cluster, kinds.V1)
    await cluster.apply(kinds.V1(metadata=named(namespace), spec=Schedule(cron="1 2 * * *")))
    text = printed("whole", namespace, service.port)

    async def apply(text, *flags):
        status, output = await kubectl(control_plane, "apply", *flags, "-f-", stdin=text)
        assert status == 0, output

    await apply(text, "--server-side", "--force-conflicts")
    old = await start_pod(text)
    async with cluster.informer(kinds.V2, namespace=namespace) as converted:
        assert converted.get(Key(namespace, "b")).spec.hour == "2"
    async with stream_of_writes(cluster, namespace) as more_writes:
        await start_pod(text)
        await apply(text, "--server-side")
        await more_writes()
        old.send_signal(signal.SIGTERM)
        assert await old.wait() == 0
        await apply(text)
    assert (await cluster.get(kinds.V2, Key(namespace, "b"))).spec.minute == "1"
    assert len(await configurations(cluster, namespace)) == 1


async def test_applying_keeps_the_bundles_and_can_drop_the_conversion(
    cluster, control_plane, namespace, service, start_pod, kinds
):
    text = printed("whole", namespace, service.port)

    async def apply(text, *flags):
        status, output = await kubectl(control_plane, "apply", *flags, "-f-", stdin=text)
        assert status == 0, output

    async def bundles():
        names = f"crd/{kinds.crd}", f"mutatingwebhookconfiguration/op.{namespace}"
        return (await kubectl(control_plane, "get", *names, "-oyaml"))[1].count(" caBundle: ")

    await apply(text, "--server-side")
    pod = await start_pod(text)
    pod.kill()  # A running replica would repair whatever was blanked.
    await pod.wait()
    await apply(text, "--server-side")
    assert await bundles() == 2
    await apply(yaml.safe_dump(manifests(f"{OPERATORS}:only_v1")[0]), "--server-side")
    assert await bundles() == 1
    await apply(text)
    assert await bundles() == 1


async def test_its_own_pods_come_up_while_no_replica_answers(
    cluster, control_plane, namespace, service
):
    documents = list(yaml.safe_load_all(printed("guard_everything", namespace, service.port)))
    await cluster.create(documents.pop())

    async def is_locked():
        try:
            await cluster.delete(await cluster.create(Secret(metadata=named(namespace))))
        except ApiError as error:
            return error.status == 500

    await eventually(is_locked)
    status, output = await kubectl(
        control_plane, "apply", "-f-", stdin=yaml.safe_dump_all(documents)
    )
    assert status == 0, output
    await cluster.create(Secret(metadata=named(namespace, "op-webhook-tls")))
    await cluster.create(ConfigMap(metadata=named(namespace, "kube-root-ca.crt")))
    [ours, *_] = await eventually(lambda: cluster.list(Pod, namespace=namespace))
    spec = {"containers": [{"name": "c", "image": "c"}]}
    metadata = named(namespace, "op-lookalike", labels=ours.metadata.labels)
    with pytest.raises(ApiError, match="failed calling webhook"):
        await cluster.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
        )


async def test_the_manifests_are_valid_and_grant_only_what_is_needed(
    control_plane, namespace, kinds
):
    documents = manifests(f"{OPERATORS}:whole", "--install-in", namespace, "--name=op", "--image=a")
    text = yaml.safe_dump_all(documents)
    status, output = await kubectl(control_plane, "apply", "--dry-run=server", "-f-", stdin=text)
    assert status == 0, output
    last = ["Deployment", "Service", "PodDisruptionBudget", "MutatingWebhookConfiguration"]
    assert [each["kind"] for each in documents[-4:]] == last
    assert documents[-1]["webhooks"][0]["namespaceSelector"]["matchExpressions"] == [
        {
            "key": "kubernetes.io/metadata.name",
            "operator": "NotIn",
            "values": sorted(["kube-system", namespace]),
        }
    ]
    rules = [rule for each in documents for rule in each.get("rules", ())]
    assert {r["resources"][0]: r.get("resourceNames") for r in rules if "patch" in r["verbs"]} == {
        "customresourcedefinitions": [kinds.crd],
        "mutatingwebhookconfigurations": [f"op.{namespace}"],
        "secrets": ["op-webhook-tls"],
        "leases": ["op"],
    }


def test_certificates_from_files_are_mounted_and_need_no_right_to_secrets():
    documents = manifests(
        f"{OPERATORS}:guard", "--name=op", "--image=a", "--", "--webhook-certs=/c"
    )
    pod = documents[-4]["spec"]["template"]["spec"]
    assert pod["volumes"][0]["secret"] == {"secretName": "op-webhook-tls"}
    assert pod["containers"][0]["volumeMounts"][0]["mountPath"] == "/c"
    assert "secrets" not in str([each.get("rules") for each in documents])
