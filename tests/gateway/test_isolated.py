"""Runs isolated/ inside a network namespace: real control plane, processes, nginx and apps.

To run part of it by hand: python -m tests.gateway.test_isolated -k weight
"""

import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from informers import InformersError
from informers.testing import ControlPlane
from informers_examples.gateway.sandbox.network import isolated

ROOT = Path(__file__).parents[2]
DATA = ROOT.parent / "shared/data/gateway-api"
pytestmark = pytest.mark.timeout(900)


def inner_pytest(*flags):
    options = ["-o", "python_files=cases_*.py", "-p", "no:cacheprovider", "--tb=short"]
    return isolated([sys.executable, "-m", "pytest", "tests/gateway/isolated", *options, *flags])


@pytest.fixture(scope="module")
def run(control_plane: ControlPlane, tmp_path_factory):
    """The outer control plane is here to install its programs, which needs the network."""
    if not DATA.is_dir():
        pytest.skip("../shared/data/gateway-api is missing")
    report = tmp_path_factory.mktemp("gateway") / "report.xml"
    try:
        command = inner_pytest("-q", f"--junitxml={report}")
    except InformersError as error:
        pytest.skip(str(error))
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=850)
    print(result.stdout, result.stderr)
    cases = ElementTree.parse(report).iter("testcase")
    return result.returncode, [(case.get("classname"), len(case) == 0) for case in cases]


def test_operations(run):
    assert {passed for module, passed in run[1] if "operations" in module} == {True}
    assert run[0] == 0


if __name__ == "__main__":
    sys.exit(subprocess.run(inner_pytest(*sys.argv[1:]), cwd=ROOT).returncode)
