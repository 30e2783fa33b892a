"""Pack the installed library as a wheel again.

It is not on PyPI, where a plain requirement would find nothing, or a stranger's package. So a new
project carries its own copy, which also lies inside the project's container build.
"""

import base64
import hashlib
import importlib.metadata
import importlib.util
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path

_MODULES = ("informers", "informers_examples", "pytest_informers", "workqueue")
_WHEEL = b"Wheel-Version: 1.0\nGenerator: informers\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def own_wheel() -> tuple[str, bytes]:
    """Its file name and its content."""
    distribution = importlib.metadata.distribution("informers")
    stem = f"informers-{distribution.version}"
    files = {name: path.read_bytes() for module in _MODULES for name, path in _files_of(module)}
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        files[f"{stem}.dist-info/{name}"] = (distribution.read_text(name) or "").encode()
    files[f"{stem}.dist-info/WHEEL"] = _WHEEL
    record = f"{stem}.dist-info/RECORD"
    lines = [f"{name},sha256={_digest(data)},{len(data)}\n" for name, data in files.items()]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # without a date, so that the same files pack the same
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return f"{stem}-py3-none-any.whl", packed.getvalue()


def _files_of(module: str) -> Iterator[tuple[str, Path]]:
    """They are found through the import system, as an editable install lists none of them."""
    spec = importlib.util.find_spec(module)
    assert spec and spec.origin
    origin = Path(spec.origin)
    if spec.submodule_search_locations is None:
        yield origin.name, origin
        return
    for path in sorted(origin.parent.rglob("*")):
        name = path.relative_to(origin.parents[1])
        is_cache = any(part == "__pycache__" or part.startswith(".") for part in name.parent.parts)
        if path.is_file() and not is_cache:
            yield name.as_posix(), path


def _digest(data: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
