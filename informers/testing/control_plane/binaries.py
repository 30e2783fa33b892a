"""Find the control plane's programs, installing them once per user and version."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from informers.testing.control_plane.errors import ControlPlaneError, require

DEFAULT_VERSION = "1.34.3"
INSTALL_TIMEOUT = 1800


def choose_version(version: str | None) -> str:
    """The version asked for, else the environment's, else our default."""
    chosen = version or os.environ.get("INFORMERS_KUBERNETES_VERSION") or DEFAULT_VERSION
    match = re.fullmatch(r"v?([0-9]+\.[0-9]+(\.[0-9]+)?)", chosen.strip())
    if match is None:
        raise ControlPlaneError(f"{chosen!r} is not a Kubernetes version like {DEFAULT_VERSION}")
    return match[1]


def find_binaries(version: str, needed: Sequence[str]) -> Path:
    """A directory that holds the `needed` programs."""
    if assets := os.environ.get("KUBEBUILDER_ASSETS"):
        directory = Path(assets).absolute()
        if missing := [name for name in needed if not (directory / name).is_file()]:
            raise ControlPlaneError(
                f"KUBEBUILDER_ASSETS is {directory}, which lacks {', '.join(missing)}. "
                "Unset it to have the programs installed from conda-forge."
            )
        return directory
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    prefix = cache / "informers" / f"kubernetes-{version}"
    try:
        if not _is_installed(prefix, needed):
            _install_once(prefix, version, needed)
    except OSError as error:
        raise ControlPlaneError(
            f"cannot install Kubernetes {version}: {error}. XDG_CACHE_HOME picks another place."
        ) from error
    return prefix / "bin"


def _is_installed(prefix: Path, needed: Sequence[str]) -> bool:
    return (prefix / "complete").exists() and all((prefix / "bin" / n).exists() for n in needed)


def _install_once(prefix: Path, version: str, needed: Sequence[str]) -> None:
    import fcntl

    require("rattler")
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _is_installed(prefix, needed):
            return
        shutil.rmtree(prefix, ignore_errors=True)  # what an interrupted install left
        print(f"Installing Kubernetes {version} from conda-forge into {prefix}", file=sys.stderr)
        if problem := _run_installer(prefix, version, lock.fileno()):
            raise ControlPlaneError(
                f"cannot install Kubernetes {version} from conda-forge: {problem}\n"
                "To use programs you already have, set KUBEBUILDER_ASSETS to their directory."
            )
        (prefix / "complete").touch()


def _run_installer(prefix: Path, version: str, lock: int) -> str | None:
    specs = [f"kubernetes-server ={version}", f"kubernetes-client ={version}", "etcd"]
    try:
        result = subprocess.run(
            [sys.executable, "-P", Path(__file__).with_name("installer.py"), prefix, *specs],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            text=True,
            pass_fds=[lock],  # the lock lasts as long as anything writes to the prefix
            timeout=INSTALL_TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        return f"not done after {INSTALL_TIMEOUT} s"
    if result.returncode == 0:
        return None
    return result.stdout.strip() or f"the installer exited with {result.returncode}"
