"""Take apart JSON that the decoder refuses although an API server can send it.

A custom resource may be nested ten times deeper than Python's recursion limit, and raw fields may
hold broken Unicode. One such object must not keep the others of its kind from being read.
"""

import json
import re
from typing import Any

DEEPEST = 10_100
"""The API server accepts objects of 10,000 levels, and a list or an event adds a few more."""

_UP_TO_A_BRACKET = re.compile(rb'(?:[^"\[\]{}]++|"(?:[^"\\]++|\\.)*+")*+[\[\]{}]', re.DOTALL)
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_IDENTITY = ("name", "namespace", "uid", "resourceVersion")


def may_be_legal(data: bytes, error: Exception) -> bool:
    if isinstance(error, RecursionError | UnicodeError) or "UTF-8" in str(error):
        return True
    return _SURROGATE.search(data) is not None


def cut_out(data: bytes, level: int) -> tuple[bytes, list[bytes]]:
    """`data` with `[n]` in place of each object or array that is `level` deep, and those parts.

    The outermost value is 1 deep. Raises `RecursionError` past `DEEPEST`.
    """
    outline, parts = bytearray(), list[bytes]()
    depth = position = start = 0
    while found := _UP_TO_A_BRACKET.match(data, position):
        position = found.end()
        if data[position - 1] in b"[{":
            depth += 1
            if depth > DEEPEST:
                raise RecursionError
            if depth == level:
                outline += data[start : position - 1]
                start = position - 1
        else:
            if depth == level:
                outline += b"[%d]" % len(parts)
                parts.append(data[start:position])
                start = position
            depth -= 1
    if depth:
        raise ValueError("its brackets do not match")
    return bytes(outline + data[start:]), parts


def put_back(value: Any, parts: list[bytes]) -> Any:
    """Undo `cut_out` for one value: replace `[n]` with the nth part."""
    text = bytes(value)
    return parts[int(text[1:-1])] if text.startswith(b"[") else value


def readable_header(data: bytes, *, identity_only: bool = False) -> bytes:
    """An object's kind and metadata, with broken Unicode replaced."""
    outline, _ = cut_out(data, level=5)  # deep enough for owner references
    whole = json.loads(outline.decode(errors="replace"))
    if not (isinstance(whole, dict) and isinstance(metadata := whole.get("metadata"), dict)):
        raise ValueError("it has no metadata")
    if identity_only:
        metadata = {name: metadata[name] for name in _IDENTITY if name in metadata}
    header = {"kind": whole.get("kind"), "metadata": metadata}
    return json.dumps(header, ensure_ascii=False).encode(errors="replace")
