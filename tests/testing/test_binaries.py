"""The cache of programs, with the download replaced by one that makes empty files."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from informers.testing import ControlPlaneError
from informers.testing.control_plane import binaries


@pytest.fixture
def installs(monkeypatch, tmp_path):
    class Installs(list):
        problem = None

    def install(prefix, version, lock):
        installs.append(version)
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / "etcd").touch()
        return installs.problem

    installs = Installs()
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(binaries, "_run_installer", install)
    return installs


def test_concurrent_users_share_one_install(installs):
    together = threading.Barrier(8)

    def find(_):
        together.wait()
        return binaries.find_binaries("1.34.3", ["etcd"])

    with ThreadPoolExecutor(8) as pool:
        (directory,) = set(pool.map(find, range(8)))
    assert (directory / "etcd").exists()
    assert installs == ["1.34.3"]


def test_a_broken_install_is_reported_and_redone(installs):
    installs.problem = "connection reset"
    with pytest.raises(ControlPlaneError, match=r"(?s)connection reset.*KUBEBUILDER_ASSETS"):
        binaries.find_binaries("1.34.3", ["etcd"])
    installs.problem = None
    binaries.find_binaries("1.34.3", ["etcd"])
    assert len(installs) == 2
