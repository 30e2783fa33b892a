"""The control plane of one check, with the operator's CRDs, roles and webhooks in place."""

import asyncio
import contextlib
import itertools
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from informers.check.admin import NAMESPACES, Admin, Refused, authorization, session_to
from informers.check.errors import CannotCheck
from informers.check.messages import ACCOUNT, Description, Failure, Json, Kind, Launch
from informers.check.processes import Ended, Launcher, Process
from informers.check.relay import Line, Relay
from informers.check.samples import File, Sample, Step, is_crd
from informers.cluster import Cluster, connect
from informers.errors import InformersError
from informers.install.rbac import binding
from informers.testing import ControlPlane, SimulatedNode
from informers.testing.control_plane.credentials import save_kubeconfig

T = TypeVar("T")
_SYSTEM_NAMESPACES = ("default", "kube-system", "kube-public", "kube-node-lease")
_WEBHOOKS = f"{ACCOUNT}-webhooks"
# Outside a cluster, webhooks register themselves. In one, `informers manifests` does that.
_TO_REGISTER = {
    "admissionregistration.k8s.io": ["*"],
    "apiextensions.k8s.io": ["*"],
    "": ["secrets", "namespaces"],
}


@dataclass
class World:
    declared: Description
    steps: list[Step]
    crds: list[Json]
    admin: Admin
    relay: Relay
    launcher: Launcher
    directory: Path
    authorization: Mapping[str, str]
    """That of the operator's account."""
    webhooks: Process | None
    standing: set[str]
    """The namespaces that outlast every run."""

    def kubeconfig(self, line: Line, namespace: str) -> Path:
        return _kubeconfig(self.directory, line, namespace)

    def stored(self, kind: Kind) -> Kind:
        """The version that needs no conversion."""
        for version in self.versions_of(kind):
            if version["storage"] and version["served"]:
                return msgspec.structs.replace(kind, api=f"{kind.group}/{version['name']}")
        return kind

    def versions_of(self, kind: Kind) -> list[Json]:
        crds = (e for e in self.crds if e["metadata"]["name"] == f"{kind.plural}.{kind.group}")
        return [version for crd in crds for version in crd["spec"]["versions"]]

    async def ask_webhooks(self, what: str, about: Json, type: type[list[T]]) -> list[T]:
        if self.webhooks is None:
            return []
        try:
            return await self.webhooks.ask(what, type, about)
        except Ended as end:
            raise cannot_run(end.failure) from None


def cannot_run(failure: Failure | None) -> CannotCheck:
    if failure is None or failure.type == CannotCheck.__name__:
        return CannotCheck(failure.text if failure else "the operator was killed")
    place = f", at {failure.place}" if failure.place else ""
    return CannotCheck(f"the operator cannot run: {failure.text}{place}")


@contextlib.asynccontextmanager
async def world_for(launcher: Launcher, files: Sequence[File]) -> AsyncIterator[World]:
    async with contextlib.AsyncExitStack() as stack:
        declared = await _describe(launcher)
        launcher.warm_up(declared.classes)
        given = (each for file in files for each in file.documents if is_crd(each))
        crds = list({c["metadata"]["name"]: c for c in (*declared.crds, *given)}.values())
        plane = await stack.enter_async_context(ControlPlane(crds=crds))
        cluster = await stack.enter_async_context(connect(plane.kubeconfig, qps=None))
        session = await stack.enter_async_context(session_to(plane))
        admin = Admin(session, plane.kubeconfig)
        relay = Relay(session, admin.touch)
        steps = [await _step(file, cluster, declared) for file in files]
        standing = await _add_namespaces(admin, steps, declared)
        await stack.enter_async_context(SimulatedNode(cluster))
        await stack.enter_async_context(relay.serving())
        account = await _account(plane, cluster, ACCOUNT, declared.access)
        webhooks = None
        if declared.has_webhooks:
            rights = await _account(plane, cluster, _WEBHOOKS, _webhook_access(declared))
            line = stack.enter_context(relay.line(rights, _nothing, _nothing, _nothing))
            kubeconfig = _kubeconfig(plane.directory, line, "default")
            log = str(plane.directory / "webhooks.log")
            webhooks = await launcher.start(Launch("webhooks", str(kubeconfig), log))
            stack.callback(webhooks.kill)
            try:
                await webhooks.hear(type(None))
            except Ended as end:
                raise cannot_run(end.failure) from None
            if declared.has_lifespans:
                stack.push_async_callback(webhooks.stop)
        steps = [step for step in steps if step.samples]
        if not steps:
            raise CannotCheck("the files have no samples, only CRDs")
        parts = admin, relay, launcher, plane.directory, account, webhooks, standing
        yield World(declared, steps, crds, *parts)


async def _describe(launcher: Launcher) -> Description:
    with tempfile.TemporaryDirectory() as directory:
        launch = Launch("describe", f"{directory}/no-cluster-yet", f"{directory}/log")
        process = await launcher.start(launch)
        try:
            return await process.hear(Description)
        except Ended as end:
            raise cannot_run(end.failure) from None
        finally:
            process.kill()


async def _step(file: File, cluster: Cluster, declared: Description) -> Step:
    sources = {(each.group, each.kind) for each in declared.sources}
    samples = []
    for body in itertools.filterfalse(is_crd, file.documents):
        try:
            found = await cluster.connection.api.discovery.by_kind(body["apiVersion"], body["kind"])
        except InformersError as error:
            fix = "declare it with manager.crd, or put it in a step"
            raise CannotCheck(f"{file.name}: {error} ({fix})") from None
        kind, metadata = Kind.of(found), body["metadata"]
        namespace = metadata.pop("namespace", "default")
        metadata.update({"namespace": namespace} if kind.namespaced else {})
        # Without a source informer, controllers hear of the samples in some other way.
        is_reconciled = (kind.group, kind.kind) in sources if sources else kind != NAMESPACES
        samples.append(Sample(kind, body, is_reconciled))
    return Step(file.name, samples)


async def _add_namespaces(admin: Admin, steps: list[Step], declared: Description) -> set[str]:
    samples = [each for step in steps for each in step.samples]
    names = {each.namespace for each in samples}
    names |= {each["metadata"].get("namespace", "") for each in declared.access}
    for sample in (each for each in samples if each.kind == NAMESPACES):
        (names.discard if sample.is_reconciled else names.add)(sample.name)
    for name in filter(None, names):
        await admin.add_namespace(name)
    return names.union(_SYSTEM_NAMESPACES)


async def _account(
    plane: ControlPlane, cluster: Cluster, name: str, access: list[Json]
) -> dict[str, str]:
    for manifest in access:
        try:
            await cluster.apply(manifest, force=True)
        except InformersError as error:
            raise Refused(0, f"the operator's roles cannot be installed: {error}") from None
    return authorization(await asyncio.to_thread(plane.kubeconfig_for, "default", name))


def _webhook_access(declared: Description) -> list[Json]:
    rules = [{"apiGroups": [g], "resources": r, "verbs": ["*"]} for g, r in _TO_REGISTER.items()]
    role: Json = {
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "rules": rules,
    }
    role = {**role, "metadata": {"name": _WEBHOOKS}}
    found: list[Json] = [role, binding(role, _WEBHOOKS, "default")]
    for each in (each for each in declared.access if "subjects" in each):
        subject = {**each["subjects"][0], "name": _WEBHOOKS}
        metadata = {**each["metadata"], "name": f"{_WEBHOOKS}-declared"}
        found.append({**each, "metadata": metadata, "subjects": [subject]})
    return found


def _kubeconfig(directory: Path, line: Line, namespace: str) -> Path:
    context = {"cluster": "check", "user": "check", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "check",
        "contexts": [{"name": "check", "context": context}],
        "clusters": [{"name": "check", "cluster": {"server": line.url}}],
        "users": [{"name": "check", "user": {"token": "none"}}],
    }
    return save_kubeconfig(directory, config)


def _nothing(*anything: object) -> None:
    return None
