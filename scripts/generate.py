"""Rewrite the built-in types from Kubernetes' OpenAPI documents: `make generate`. Needs Go."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from informers.schema.builtin_types import generate

# This candidate has the types of 1.38.0: the Go files of the two `k8s.io/api` are the same.
MODULE = "k8s.io/kubernetes@v1.38.0-rc.0"
PACKAGE = Path(__file__).parents[1] / "informers"


def stable_documents() -> list[dict[str, Any]]:
    """The OpenAPI document of each stable built-in group and version."""
    paths = sorted((_download() / "api/openapi-spec/v3").iterdir())
    stable = (path for path in paths if re.fullmatch(r"api.*__v\d+_openapi\.json", path.name))
    return [json.loads(path.read_bytes()) for path in stable]


def _download() -> Path:
    if shutil.which("go") is None:
        raise SystemExit("Go is not installed: see https://go.dev/dl")
    # Go unpacks the module even if it then complains that it is too old to build it.
    with tempfile.TemporaryDirectory() as outside_any_module:
        command = ["go", "mod", "download", MODULE]
        done = subprocess.run(command, cwd=outside_any_module, capture_output=True, text=True)
    cache = subprocess.check_output(["go", "env", "GOMODCACHE"], text=True).strip()
    if not (folder := Path(cache, MODULE)).is_dir():
        raise SystemExit(f"cannot download {MODULE}: {done.stderr}")
    return folder


def main() -> None:
    files = generate(stable_documents())
    for name, text in files.items():
        path = PACKAGE / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:
            path.write_text(text, encoding="utf-8")
            print(f"wrote informers/{name}")
    print(f"{len(files)} files match {MODULE}")


if __name__ == "__main__":
    main()
