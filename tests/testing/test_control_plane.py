import asyncio
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import aiohttp
import pytest

from informers import UsageError
from informers.testing import ControlPlane, ControlPlaneError, FaultProxy
from tests.support import cancel_until_done
from tests.testing.raw import eventually, kubectl, session_for, status_of

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and namespaces")


def processes_in(directory):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if str(link.readlink()).startswith(str(directory)):
                found.append(int(link.parent.name))
        except OSError:
            continue
    return found


def test_controllers_make_pods(control_plane, namespace):
    kubectl(control_plane, "-n", namespace, "create", "deployment", "web", "--image=web")
    arguments = ["wait", "deployment/web", "--for=jsonpath={.status.replicas}=1", "--timeout=60s"]
    result = kubectl(control_plane, "-n", namespace, *arguments)
    assert result.returncode == 0, result.stderr


def test_a_service_account_has_only_what_it_is_granted(control_plane, namespace):
    account = control_plane.kubeconfig_for(namespace, "app")
    assert account.stat().st_mode & 0o077 == control_plane.directory.stat().st_mode & 0o077 == 0
    assert "Forbidden" in kubectl(control_plane, "get", "pods", kubeconfig=account).stderr
    binding = ["rolebinding", "view", "--clusterrole=view", f"--serviceaccount={namespace}:app"]
    kubectl(control_plane, "-n", namespace, "create", *binding)
    for _ in range(50):
        if (result := kubectl(control_plane, "get", "pods", kubeconfig=account)).returncode == 0:
            break
    assert f"No resources found in {namespace}" in result.stderr
    with pytest.raises(ControlPlaneError, match='"nowhere" not found'):
        control_plane.kubeconfig_for("nowhere", "app")


async def test_data_and_port_survive_a_killed_api_server(control_plane, namespace):
    path = f"/api/v1/namespaces/{namespace}"
    async with FaultProxy(control_plane) as proxy, session_for(proxy.kubeconfig) as session:
        assert await status_of(session.get(path)) == 200
        await control_plane.kill_api_server()
        try:
            with pytest.raises(aiohttp.ClientError):
                await session.get(path)
            with socket.socket() as rival, pytest.raises(OSError, match="in use"):
                rival.bind(("127.0.0.1", int(control_plane.url.rpartition(":")[2])))
        finally:
            await asyncio.gather(control_plane.start_api_server(), control_plane.start_api_server())
        assert await status_of(session.get(path)) == 200


@linux_only
async def test_nothing_outlives_a_killed_parent_in_a_network_namespace(control_plane, tmp_path):
    program = (
        "from informers.testing import ControlPlane\n"
        "with ControlPlane(controller_manager=False): input('up\\n')"
    )
    parent = await asyncio.create_subprocess_exec(
        *["unshare", "-Urn", "sh", "-c", 'ip link set lo up && exec "$0" -c "$1"'],
        *[sys.executable, program],
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        assert await parent.stdout.readline() == b"up\n"
        assert len(processes_in(tmp_path)) == 2
    finally:
        os.killpg(parent.pid, signal.SIGKILL)
        await parent.wait()
    await eventually(lambda: not processes_in(tmp_path) and not list(tmp_path.iterdir()))


async def test_a_failed_boot_shows_the_log_and_leaves_nothing():
    plane = ControlPlane(apiserver_flags=["--no-such-flag"])
    with pytest.raises(ControlPlaneError, match=r"(?s)kube-apiserver exited.*--no-such-flag"):
        await plane.__aenter__()
    assert not plane.directory.exists()
    assert processes_in(plane.directory) == []


def test_kubebuilder_assets_must_hold_the_programs(monkeypatch, tmp_path):
    (tmp_path / "etcd").touch()
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(tmp_path))
    with pytest.raises(ControlPlaneError, match="lacks kube-apiserver, kube-controller-manager"):
        ControlPlane().__enter__()
    (tmp_path / "kube-apiserver").touch()
    with pytest.raises(ControlPlaneError, match=r"Permission denied.*etcd"):
        ControlPlane(controller_manager=False).__enter__()


def test_a_version_must_look_like_one(monkeypatch):
    monkeypatch.setenv("INFORMERS_KUBERNETES_VERSION", "../latest")
    with pytest.raises(ControlPlaneError, match="not a Kubernetes version"):
        ControlPlane()


def test_must_be_entered_first():
    with pytest.raises(UsageError, match="not running"):
        ControlPlane().kubeconfig_for("default", "app")


async def test_repeated_cancellation_of_the_start_leaves_nothing():
    plane = ControlPlane(controller_manager=False)
    entering = asyncio.create_task(plane.__aenter__())
    await asyncio.sleep(0)
    await cancel_until_done(entering)
    assert (entering.cancelled(), plane.directory.exists()) == (True, False)
