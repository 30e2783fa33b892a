"""Manifests, and waits that a test can watch."""

import asyncio
import contextlib
import sys

from informers_examples.wait.objects import parent_uid
from tests.support import eventually

APIS = {"Job": "batch/v1", "DeploymentConfig": "apps.openshift.io/v1"}


def manifest(api, kind, namespace, name, **fields):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def workload(kind, namespace, name="web", *, fail="", message="", pod=None, **spec):
    """`fail` and `message` are for the simulated node, and `pod` adds to the Pod's spec."""
    wishes = {"fail": fail, "exit-code": "7", "message": message}
    template = {
        "metadata": {
            "labels": {"app": name},
            "annotations": {f"simulated-node/{key}": value for key, value in wishes.items()},
        },
        "spec": {"containers": [{"name": "main", "image": "main:1"}], **(pod or {})},
    }
    if kind == "Pod":
        template["metadata"] |= {"name": name, "namespace": namespace}
        return {"apiVersion": "v1", "kind": kind, **template}
    if kind == "Job":
        template["spec"].setdefault("restartPolicy", "Never")
    elif kind != "DeploymentConfig":
        spec["selector"] = {"matchLabels": {"app": name}}
    if kind == "DaemonSet":
        template["spec"]["nodeSelector"] = {"kubernetes.io/hostname": f"simulated-{namespace}"}
    spec["template"] = template
    return manifest(APIS.get(kind, "apps/v1"), kind, namespace, name, spec=spec)


async def account(cluster, control_plane, namespace, verbs, resources):
    """A kubeconfig that may do only this."""
    api, rule = "rbac.authorization.k8s.io", {"verbs": verbs, "resources": resources}
    rules = [{"apiGroups": ["*"], **rule}]
    await cluster.apply(manifest(f"{api}/v1", "Role", namespace, "ci", rules=rules))
    binding = {
        "roleRef": {"apiGroup": api, "kind": "Role", "name": "ci"},
        "subjects": [{"kind": "ServiceAccount", "name": "ci", "namespace": namespace}],
    }
    await cluster.apply(manifest(f"{api}/v1", "RoleBinding", namespace, "ci", **binding))
    kubeconfig = await asyncio.to_thread(control_plane.kubeconfig_for, namespace, "ci")

    async def granted():
        asking = ("--kubeconfig", kubeconfig, "auth", "can-i", verbs[0], resources[0])
        return (await run(control_plane.kubectl, *asking))[0] == 0

    await eventually(granted)
    return kubeconfig


async def start(*command):
    pipe = asyncio.subprocess.PIPE
    return await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)


async def run(*command, stdin=b""):
    process = await start(*command)
    out, err = await process.communicate(stdin)
    return process.returncode, out.decode(), err.decode()


def wait_command(kubeconfig, *arguments):
    program = "from informers_examples.main import main; main()"
    return sys.executable, "-c", program, "wait", "--kubeconfig", str(kubeconfig), *arguments


class Watched:
    def __init__(self, waiter, target):
        self.reports = []
        self.task = asyncio.create_task(
            waiter.wait(target, timeout=120, on_progress=self.reports.append)
        )

    async def says(self, text):
        """The latest report, once it holds `text`."""
        try:
            await eventually(
                lambda: self.task.done() or text in "".join(map(str, self.reports[-1:]))
            )
        finally:
            print(*self.reports, sep="\n")
        if self.task.done():
            self.task.result()
        assert text in str(self.reports[-1])
        return self.reports[-1]


@contextlib.asynccontextmanager
async def watched(waiter, target):
    wait = Watched(waiter, target)
    try:
        yield wait
    finally:
        wait.task.cancel()
        await asyncio.gather(wait.task, return_exceptions=True)


class Listed:
    """What diagnoses look objects up in, as a plain list."""

    def __init__(self, *objects, unknown=()):
        self.objects, self.unknown = objects, unknown

    def known(self, cls):
        return cls not in self.unknown

    def named(self, cls, name):
        return next((o for o in self.objects if type(o) is cls and o.metadata.name == name), None)

    def children(self, cls, parent):
        return [o for o in self.objects if type(o) is cls and parent_uid(o) == parent.metadata.uid]
