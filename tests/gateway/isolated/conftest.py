"""One site for all cases: the official CRDs, and two control planes with only their own rights."""

import sys

import anyio
import pytest
import pytest_asyncio

from informers.testing import SimulatedNode
from informers_examples.gateway.sandbox import manifests
from informers_examples.gateway.sandbox.site import open_site
from tests.gateway.test_isolated import DATA

HOME = "informers-gateway"
INSTALL = f"manifests informers_examples.gateway:setup --image x --name {HOME} --install-in {HOME}"


@pytest_asyncio.fixture(scope="session", loop_scope="session")
async def site():
    async with open_site() as site, SimulatedNode(site.cluster):
        await site.kubectl("create", "-f", str(DATA / "crds"))
        printed = await anyio.run_process([sys.executable, "-m", "informers", *INSTALL.split()])
        await site.kubectl("create", "-f", "-", stdin=printed.stdout.decode())
        await site.kubectl("expose", "deployment", HOME, f"--namespace={HOME}", "--port=8443")
        await site.kubectl("wait", "--for=condition=Established", "crd", "--all")
        await site.apply(manifests.gateway_class())
        kubeconfig = site.plane.kubeconfig_for(HOME, HOME)
        # No resync shall cover for a missed trigger.
        flags = f"--lease={HOME}", "--lease-duration=10", "--resync=3600"
        site.leader = await site.start_control_plane(*flags, kubeconfig=kubeconfig)
        await site.until_leading(site.leader)
        site.standby = await site.start_control_plane(*flags, kubeconfig=kubeconfig)
        yield site


@pytest.fixture(autouse=True)
def _show_logs(site):
    yield
    print(*site.logs(), sep="\n")
