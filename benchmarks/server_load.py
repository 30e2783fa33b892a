"""Count the WebApp operator's requests in the server's audit log: `make bench-requests`."""

import asyncio
import contextlib
import json
import socket
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import yaml

from benchmarks import peers, process
from benchmarks.operators.scenario import World
from benchmarks.process import Failed, Process
from benchmarks.subjects.catalog import SUBJECTS, Subject
from informers import connect
from informers.testing import ControlPlane

_ACCOUNT = "operator"
_RBAC = "rbac.authorization.k8s.io"
_QUIET_FOR = 5.0
_PATIENCE = 120
_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "users": [f"system:serviceaccount:default:{_ACCOUNT}"]}],
}
_BINDING = {
    "apiVersion": f"{_RBAC}/v1",
    "kind": "ClusterRoleBinding",
    "metadata": {"name": _ACCOUNT},
    "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "cluster-admin"},
    "subjects": [{"kind": "ServiceAccount", "name": _ACCOUNT, "namespace": "default"}],
}


class AuditLog:
    def __init__(self, path: Path) -> None:
        self._path, self._read = path, 0

    def take(self) -> Counter[str]:
        """What has been logged since the last call: requests by sort, records and bytes."""
        data = self._path.read_bytes()[self._read :]
        data = data[: data.rfind(b"\n") + 1]
        self._read += len(data)
        records = [json.loads(line) for line in data.splitlines()]
        counts = Counter(_sort_of(each) for each in records if each["stage"] == "RequestReceived")
        return counts + Counter(
            {"all requests": counts.total(), "audit records": len(records), "bytes": len(data)}
        )

    async def until_quiet(self) -> Counter[str]:
        counts = Counter[str]()
        for _ in range(int(_PATIENCE / _QUIET_FOR)):
            await asyncio.sleep(_QUIET_FOR)
            counts += (more := self.take())
            if counts and not more:
                return counts
        raise Failed(f"the operator did not start and come to rest in {_PATIENCE} s")


def _sort_of(record: dict[str, Any]) -> str:
    if (target := record.get("objectRef")) is None:
        return "discovery"
    if target["resource"].endswith("reviews"):
        return "review"
    return str(record["verb"]) if record["verb"] in ("get", "list", "watch") else "write"


@contextlib.contextmanager
def _operator(subject: Subject, kubeconfig: Path) -> Iterator[Process]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = [str(word).replace("{port}", port) for word in subject.command]
    variables = {**subject.environment, "KUBECONFIG": str(kubeconfig), "METRICS_PORT": port}
    with process.start(command, _PATIENCE, variables) as running:
        yield running
        running.check_alive()


async def measure(subject: Subject, apps: int, idle_minutes: float, folder: Path) -> None:
    def show(phase: str, counts: Counter[str]) -> None:
        click.echo(f"{subject.label}, {phase}: {json.dumps(counts, sort_keys=True)}")

    policy, log = folder / f"{subject.name}.json", folder / f"{subject.name}.log"
    policy.write_text(json.dumps(_POLICY))
    flags = [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]
    async with (
        ControlPlane(apiserver_flags=flags) as plane,
        connect(plane.kubeconfig, qps=None) as cluster,
    ):
        await cluster.create(_BINDING)
        kubeconfig, audit = plane.kubeconfig_for("default", _ACCOUNT), AuditLog(log)
        kubeconfig.write_text(json.dumps(yaml.safe_load(kubeconfig.read_bytes())))
        world = World(cluster, apps)
        async with world.manager:
            await world.configure("light")
            await world.create()
            with _operator(subject, kubeconfig):
                show("start", await audit.until_quiet())
            if not world.is_done():
                raise Failed(f"{subject.label} did not reach the right state")
        await asyncio.sleep(1)
        audit.take()  # the ends of the killed operator's watches
        with _operator(subject, kubeconfig):
            show("restart", await audit.until_quiet())
            if idle_minutes:
                await asyncio.sleep(60 * idle_minutes)
                show(f"idle for {idle_minutes:g} minutes", audit.take())


@click.command()
@click.option("--apps", default=100, show_default=True, help="WebApps that wait at the start.")
@click.option("--idle-minutes", default=60.0, show_default=True, help="0 leaves this phase out.")
def main(apps: int, idle_minutes: float) -> None:
    """Run the operator here and in controller-runtime, each on a control plane of its own."""

    async def both(folder: Path) -> None:
        subjects = (SUBJECTS[name] for name in ("operator", "go-operator"))
        await asyncio.gather(*(measure(each, apps, idle_minutes, folder) for each in subjects))

    try:
        peers.build_go_peer()
        with tempfile.TemporaryDirectory() as folder:
            asyncio.run(both(Path(folder)))
    except Failed as error:
        raise click.ClickException(str(error)) from None


if __name__ == "__main__":
    main()
