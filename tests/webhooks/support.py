"""Kinds, commands and a stream of writes for the tests of webhooks."""

import asyncio
import contextlib
import itertools
import os
import ssl
import sys
from base64 import b64decode
from collections.abc import Sequence
from types import SimpleNamespace

import aiohttp

from informers import (
    ApiError,
    Denied,
    Manager,
    ObjectMeta,
    Resource,
    Struct,
    connect,
    replace,
)
from informers.api.admissionregistration_v1 import (
    MutatingWebhookConfiguration,
    ValidatingWebhookConfiguration,
)
from informers.api.apiextensions_v1 import CustomResourceDefinition
from informers.api.core_v1 import ConfigMap, Secret
from tests.docs.blocks import ROOT
from tests.support import config_map, eventually

INFORMERS = [sys.executable, "-m", "informers"]


class Step(Struct):
    name: str
    command: str = ""


class Schedule(Struct):
    cron: str
    steps: Sequence[Step] = ()


class TimedStep(Step):
    seconds: int | None = None


class Times(Struct):
    minute: str
    hour: str
    zone: str | None = None
    steps: Sequence[TimedStep] = ()


def backups(group=None):
    """A kind in two versions, each of which can say something that the other cannot."""
    group = group or f"t{os.urandom(4).hex()}.example.com"

    class Backup(Resource, api=f"{group}/v1"):
        spec: Schedule

    class BackupV2(Resource, api=f"{group}/v2", kind="Backup"):
        spec: Times

    def to_v1(new):
        steps = [Step(name=each.name) for each in new.spec.steps]
        cron = f"{new.spec.minute} {new.spec.hour} * * *"
        return Backup(metadata=new.metadata, spec=Schedule(cron=cron, steps=steps))

    def to_v2(old):
        minute, hour, *_ = old.spec.cron.split()
        steps = [TimedStep(name=each.name) for each in old.spec.steps]
        return BackupV2(metadata=old.metadata, spec=Times(minute=minute, hour=hour, steps=steps))

    def stored_as_v1(manager, **options):
        manager.crd(Backup)
        manager.version(BackupV2, to_storage=to_v1, from_storage=to_v2, **options)

    def stored_as_v2(manager, **options):
        manager.crd(BackupV2)
        manager.version(Backup, to_storage=to_v2, from_storage=to_v1, **options)

    return SimpleNamespace(
        V1=Backup,
        V2=BackupV2,
        group=group,
        crd=f"backups.{group}",
        stored_as_v1=stored_as_v1,
        stored_as_v2=stored_as_v2,
    )


def named(namespace, name="b", **rest):
    return ObjectMeta(namespace=namespace, name=name, **rest)


async def stamp(request):
    return replace(request.object, data={**request.object.data, "seen": "yes"})


async def refuse(request):
    raise Denied("not here")


def local_manager(control_plane, namespace, **options):
    options = {"install_crds": True, "webhook_listen": "127.0.0.1:0", **options}
    return Manager(connect(control_plane.kubeconfig), namespace=namespace, **options)


async def run(*command, stdin="", **options):
    """The exit status of a command, and all that it printed."""
    pipes = {"stdin": -1, "stdout": -1, "stderr": -2}
    process = await asyncio.create_subprocess_exec(*command, cwd=ROOT, **pipes, **options)
    output, _ = await process.communicate(stdin.encode())
    return process.returncode, output.decode()


async def kubectl(control_plane, *arguments, stdin=""):
    cache = f"--cache-dir={control_plane.directory / os.urandom(4).hex()}"
    command = [control_plane.kubectl, "--kubeconfig", control_plane.kubeconfig, cache]
    return await run(*command, *arguments, stdin=stdin)


async def configurations(cluster, namespace):
    kinds = MutatingWebhookConfiguration, ValidatingWebhookConfiguration
    found = [each for kind in kinds for each in await cluster.list(kind)]
    return [each for each in found if f".{namespace}" in each.metadata.name]


async def certificate_secret(cluster, namespace):
    [secret] = await cluster.list(Secret, namespace=namespace)
    return secret


@contextlib.asynccontextmanager
async def direct_calls(cluster, namespace):
    """A session that trusts the one registered webhook, and its URL."""
    [configuration] = await configurations(cluster, namespace)
    config = configuration.webhooks[0].client_config
    context = ssl.create_default_context(cadata=b64decode(config.ca_bundle).decode())
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=context)) as session:
        yield session, config.url


@contextlib.asynccontextmanager
async def stream_of_writes(cluster, namespace):
    """Fails unless `stamp` saw every write. Yields a function that waits for some more."""
    faults, done = [], []

    async def write():
        for number in itertools.count():
            try:
                body = config_map(namespace, f"stream-{os.urandom(4).hex()}")
                if (await cluster.create(body)).data != {"seen": "yes"}:
                    faults.append(f"write {number} passed unchecked")
            except ApiError as error:
                faults.append(str(error))
            done.append(number)
            await asyncio.sleep(0.03)

    async def more():
        wanted = len(done) + 5
        await eventually(lambda: len(done) >= wanted)

    writer = asyncio.create_task(write())
    try:
        await more()
        yield more
        await more()
    finally:
        writer.cancel()
        await asyncio.wait([writer])
    assert faults == []


async def is_refused(cluster, namespace, name="probe", **labels):
    """Whether a webhook refuses a ConfigMap, which is then not left behind."""
    try:
        await cluster.delete(await cluster.create(config_map(namespace, name, labels)))
    except ApiError as error:
        assert "webhook" in str(error)
        return True
    return False


def stamping(manager):
    manager.mutator(ConfigMap, stamp)
    return manager


async def stop_converting(cluster, name):
    """With its webhook gone, a CRD would hold up the garbage collector for later tests."""
    for crd in await cluster.list(CustomResourceDefinition, fields=f"metadata.name={name}"):
        plain = {"spec": {"conversion": {"strategy": "None", "webhook": None}}}
        await cluster.patch(crd, plain, if_unchanged=False)
