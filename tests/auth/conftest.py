import os
import time
from types import SimpleNamespace

import pytest

from informers.client.auth import credentials, in_cluster, oidc, renewal
from informers.testing.control_plane.binaries import choose_version, find_binaries
from tests.auth.helpers import config, write
from tests.auth.servers import Server


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test may find a cluster or a proxy that it did not set up."""
    for name in list(os.environ):
        if name.upper().endswith("_PROXY") or name.startswith(
            ("KUBERNETES_", "POD_", "KUBECONFIG", "KUBERC", "KUBECTL_")
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(in_cluster, "SERVICE_ACCOUNT", tmp_path / "serviceaccount")
    monkeypatch.setattr(os, "isatty", lambda descriptor: False)
    monkeypatch.setattr(renewal, "RETRY_SECONDS", 0)


@pytest.fixture(scope="session")
def kubectl():
    return find_binaries(choose_version(None), ["kubectl"]) / "kubectl"


@pytest.fixture
async def server():
    async with Server() as server:
        yield server


@pytest.fixture
def kubeconfig(tmp_path, server):
    """Writes a kubeconfig for `server`, from the arguments of `config`."""
    return lambda *args, **parts: write(tmp_path / "config", config(server.url, *args, **parts))


@pytest.fixture
def clock(monkeypatch):
    """The wall clock that credentials expire by. Add to `clock.now` to move it."""
    clock = SimpleNamespace(now=time.time(), time=lambda: clock.now)
    for module in (credentials, renewal, oidc):
        monkeypatch.setattr(module, "time", clock)
    return clock
