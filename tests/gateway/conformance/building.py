"""Builds the official suite and its echo server from their Go modules."""

import shutil
import subprocess
from pathlib import Path

import click

VERSION = "v1.6.1"
BUILT = Path(__file__).parents[3] / "build" / f"conformance-{VERSION}"
SUITE, ECHO, CRDS = BUILT / "suite", BUILT / "echo-basic", BUILT / "crds"
_MODULE = "sigs.k8s.io/gateway-api"


def build():
    """Go's own cache makes this quick after the first time."""
    if shutil.which("go") is None:
        raise click.ClickException("the suite is written in Go: install Go 1.26 or later")
    BUILT.mkdir(parents=True, exist_ok=True)
    requires = "".join(f"require {_MODULE}{part} {VERSION}\n" for part in ("", "/conformance"))
    (BUILT / "go.mod").write_text(f"module suite\ngo 1.26.0\n{requires}")
    _go("test", "-mod=mod", "-c", "-o", SUITE, f"{_MODULE}/conformance")
    _go("build", "-mod=mod", "-o", ECHO, f"{_MODULE}/conformance/echo-basic")
    source = Path(_go("list", "-mod=mod", "-m", "-f", "{{.Dir}}", _MODULE).strip())
    CRDS.mkdir(exist_ok=True)
    for file in (source / "config/crd/standard").glob("*.yaml"):
        shutil.copyfile(file, CRDS / file.name)


def _go(*arguments):
    result = subprocess.run(["go", *arguments], cwd=BUILT, stdout=subprocess.PIPE, text=True)
    if result.returncode:
        raise click.ClickException(f"go {arguments[0]} failed")
    return result.stdout
