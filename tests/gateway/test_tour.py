"""`informers-examples demo gateway`, as a user runs it."""

import subprocess
import sys
from pathlib import Path

import pytest

from informers import InformersError
from informers_examples.gateway.sandbox import network
from informers_examples.gateway.sandbox.site import open_site


@pytest.mark.timeout(600)
def test_the_tour_passes_its_own_checks(installed_nginx):
    try:
        network.isolated([])
    except InformersError as error:
        pytest.skip(str(error))
    command = [Path(sys.executable).with_name("informers-examples"), "demo", "gateway"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=550)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "All 21 checks passed" in result.stdout


def test_a_missing_program_is_named_by_its_package(monkeypatch):
    monkeypatch.setattr(network, "find_nginx", lambda: None)
    monkeypatch.setattr(network.shutil, "which", lambda name, path: name != "ip")
    with pytest.raises(InformersError, match=r"sudo apt-get install iproute2$"):
        network.isolated(["true"])


async def test_the_sandbox_refuses_to_open_on_the_real_network():
    with pytest.raises(InformersError, match="network namespace of its own"):
        async with open_site():
            pass
