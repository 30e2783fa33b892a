"""The pages that are mostly commands, followed as a reader would."""

import contextlib
import shlex
import shutil
import socket

import aiohttp
import pytest

from informers import Key, NotFound, connect
from informers.api.apps_v1 import Deployment
from informers.testing import ControlPlane
from tests.docs.blocks import blocks, python_blocks
from tests.docs.shell import Shell
from tests.support import eventually

REPORT = (
    '{"apiVersion": "reports.example.com/v1", "kind": "Report", "metadata": {"name": "weekly"}}'
)


@pytest.fixture(scope="module")
def plane():
    """These pages work in the namespace `default`, and watch all others."""
    with ControlPlane() as plane:
        yield plane


@pytest.fixture
def shell(plane, tmp_path):
    (tmp_path / "shop.py").write_text("\n".join(python_blocks("docs/tutorial.md")[:-1]))
    return Shell(tmp_path, plane)


@pytest.fixture
def address():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"127.0.0.1:{free.getsockname()[1]}"


async def until_ready(address):
    async def is_ready():
        with contextlib.suppress(aiohttp.ClientError):
            async with aiohttp.request("GET", f"http://{address}/readyz") as response:
                return response.ok

    await eventually(is_ready)


async def test_the_tutorial(shell, address):
    scripts = [each.replace("127.0.0.1:8080", address) for each in blocks("docs/tutorial.md", "sh")]
    _, run, create, unblock, *_ = scripts
    async with shell.running(run):
        await until_ready(address)
        assert "ConfigMapMissing" in await shell.run(create)
        assert "deployment.apps/shop" in await shell.run(unblock)


async def test_what_is_shipped_runs_with_its_own_rights(shell, plane, address):
    async def has_a_deployment():
        with contextlib.suppress(NotFound):
            return await cluster.get(Deployment, Key("shop-system", "shipped"))

    await shell.run(blocks("docs/guides/ship.md", "sh")[0])
    await shell.run("kubectl -n shop-system create configmap settings")
    async with connect(plane.kubeconfig) as cluster:
        pod = (await cluster.get(Deployment, Key("shop-system", "shop"))).spec.template.spec
        account = plane.kubeconfig_for("shop-system", pod.service_account_name)
        arguments = [*pod.containers[0].args, f"--listen={address}", f"--kubeconfig={account}"]
        async with shell.running(f"informers run {shlex.join(arguments)}"):
            app = {"apiVersion": "shop.example.com/v1", "kind": "WebApp"}
            app["metadata"] = {"namespace": "shop-system", "name": "shipped"}
            await cluster.create({**app, "spec": {"image": "shop:1", "configMap": "settings"}})
            await eventually(has_a_deployment)


async def test_the_chart_renders(shell):
    if not shutil.which("helm"):
        pytest.skip("helm is not installed; conda-forge has it as kubernetes-helm")
    assert "registry.example.com/shop:1" in await shell.run(blocks("docs/guides/ship.md", "sh")[1])


async def test_the_stuck_report_is_explained(shell, address):
    (shell.folder / "reports.py").write_text(*python_blocks("docs/guides/stuck.md"))
    async with shell.running(f"informers run reports:setup --install-crds --listen {address}"):
        await until_ready(address)
        await shell.run(f"kubectl create -f - <<< '{REPORT}'")
        for console in blocks("docs/guides/stuck.md", "console"):
            await eventually(
                lambda text=console: shell.shows(text.replace("127.0.0.1:8080", address))
            )
