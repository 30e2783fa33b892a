"""Installs the peers under build/bench, outside the project's dependencies."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.process import ROOT, Failed

HOME = ROOT / "build" / "bench"
GO_PEER = HOME / "peer"
PYTHON = HOME / "python" / "bin" / "python"
REQUIREMENTS = ROOT / "benchmarks" / "requirements.txt"
GO_MODULE = ROOT / "benchmarks" / "go"

# cloudcoil needs Python 3.14. py-rattler aborts at times on exit, hence a process and os._exit.
_FETCH_PYTHON = """
import asyncio, os, sys, rattler
async def fetch():
    host = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], ["python=3.14", "pip"], virtual_packages=host)
    await rattler.install(packages, sys.argv[1], show_progress=False)
asyncio.run(fetch())
os._exit(0)
"""


def build_go_peer() -> None:
    """Takes some minutes the first time, and seconds from then on."""
    if shutil.which("go") is None:
        raise Failed("Go is not installed: see https://go.dev/dl")
    _run("nice", "-n", "19", "go", "build", "-C", GO_MODULE, "-p", "1", "-o", GO_PEER, ".")


def install_python_peers() -> None:
    installed = HOME / "requirements.installed"
    if PYTHON.exists() and installed.exists() and installed.read_text() == REQUIREMENTS.read_text():
        return
    if not PYTHON.exists():
        _run(sys.executable, "-c", _FETCH_PYTHON, PYTHON.parent.parent)
    _run(PYTHON, "-m", "pip", "install", "--quiet", "--requirement", REQUIREMENTS)
    shutil.copy(REQUIREMENTS, installed)


def versions() -> str:
    """The peers' pinned versions, in words."""
    pins = [line.split("==") for line in REQUIREMENTS.read_text().split() if "==" in line]
    for line in (GO_MODULE / "go.mod").read_text().splitlines():
        if "/client-go " in line or "/controller-runtime " in line:
            pins.append(line.rsplit("/", 1)[1].split(" v"))
    return ", ".join(f"{name.split('[')[0]} {version}" for name, version in sorted(pins))


def _run(*command: str | Path) -> None:
    environment = os.environ | {"CGO_ENABLED": "0"}
    try:
        done = subprocess.run(
            command, env=environment, capture_output=True, text=True, timeout=1800
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(f"set-up failed: {error}") from None
    if done.returncode:
        raise Failed(f"set-up failed: {' '.join(done.stderr.strip().splitlines()[-2:])}")
