"""Rewrite the built-in types from a local control plane's OpenAPI documents: `make generate`."""

import json
import re
import subprocess
import time
from pathlib import Path
from typing import Any

from informers.schema.builtin_types import generate
from informers.testing import ControlPlane

VERSION = "1.34.3"
PACKAGE = Path(__file__).parents[1] / "informers"
_BUILT_IN = "labelSelector=kube-aggregator.kubernetes.io/automanaged%3Donstart"


def stable_documents(plane: ControlPlane) -> list[dict[str, Any]]:
    """The OpenAPI document of each stable built-in group and version."""
    services = _get(plane, f"/apis/apiregistration.k8s.io/v1/apiservices?{_BUILT_IN}")["items"]
    paths = ["apis/apiregistration.k8s.io/v1"]  # the one group that does not list itself
    for service in services:
        group, version = service["spec"].get("group"), service["spec"]["version"]
        if re.fullmatch(r"v\d+", version):
            paths.append(f"apis/{group}/{version}" if group else f"api/{version}")
    return [_get(plane, f"/openapi/v3/{path}") for path in paths]


def _get(plane: ControlPlane, path: str) -> Any:
    command = [str(plane.kubectl), "--kubeconfig", str(plane.kubeconfig), "get", "--raw", path]
    for _ in range(30):  # the documents appear a moment after the server is ready
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        if result.returncode == 0:
            return json.loads(result.stdout)
        time.sleep(1)
    raise SystemExit(f"cannot read {path}: {result.stderr}")


def main() -> None:
    with ControlPlane(VERSION, controller_manager=False) as plane:
        files = generate(stable_documents(plane))
    for name, text in files.items():
        path = PACKAGE / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print(f"wrote informers/{name}")
    print(f"{len(files)} files match Kubernetes {VERSION}")


if __name__ == "__main__":
    main()
