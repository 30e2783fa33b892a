"""The one place that reads YAML and JSON files, however they were saved."""

import json
import os
import re
import sys
from collections.abc import Iterator
from typing import Any

from informers.errors import ConfigError

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 200
_NOT_SPACE = re.compile(r"[^ \t\n]")


def read_documents(path: str | os.PathLike[str]) -> list[dict[str, Any]]:
    """The mappings in a YAML or JSON file, or in standard input for "-".

    Empty documents are dropped and a `List` is replaced by its items. The file is UTF-8, or UTF-16
    with a byte order mark. Raises `ConfigError`, which names the file and line and never quotes
    content, if the file cannot be read or parsed, or is beyond 64 MiB or 200 levels of nesting.
    """
    source = os.fspath(path)
    try:
        if path == "-":
            source, data = "standard input", sys.stdin.buffer.read(MAX_BYTES + 1)
        else:
            with open(path, "rb") as file:
                data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"cannot read {source}: {error.strerror}") from None
    return parse_documents(data, source)


def parse_documents(data: bytes | str, source: str) -> list[dict[str, Any]]:
    """Like `read_documents`, for content that errors call `source`.

    The results hold only JSON's types, and share no part.
    """
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{source} is larger than {MAX_BYTES // 2**20} MiB")
    text = data if isinstance(data, str) else _decode(data, source)
    # Files joined with `cat` carry a byte order mark at the start of each part.
    text = re.sub(r"\r\n?", "\n", text).lstrip("\ufeff").replace("\n\ufeff", "\n")
    return [
        document
        for line, value in _parse(text, source)
        if value is not None
        for document in _flatten(value, f"{source}, line {line}")
    ]


def _decode(data: bytes, source: str) -> str:
    """Decode as PyYAML does: UTF-8, or UTF-16 with a byte order mark."""
    from yaml.reader import Reader, ReaderError  # a Pod starts without PyYAML

    class Decoder(Reader):
        def check_printable(self, data: str) -> None:
            """JSON allows characters that YAML does not, so the parsers check this."""

    try:
        text: str = Decoder(data).prefix(len(data)).removesuffix("\0")
    except ReaderError as error:
        line = data.count(b"\n", 0, error.position) + 1
        problem = f"not valid {error.encoding.upper()}"
    else:
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
        problem = "it has NUL characters, like UTF-32 or UTF-16 without a byte order mark"
    raise ConfigError(f"{source}, line {line}: {problem}; save it as UTF-8")


def _parse(text: str, source: str) -> list[tuple[int, Any]]:
    """Each top-level value, with the line where it starts."""
    json_problem = None
    if text.lstrip(" \t\n").startswith(("{", "[")):
        try:
            return list(_parse_json(text, source))
        except json.JSONDecodeError as error:
            json_problem = f"{source}, line {error.lineno}: not valid JSON: {error.msg}"

    from informers.schema.yaml_values import parse_yaml  # a Pod's start-up does without PyYAML

    try:
        return list(parse_yaml(text, source, MAX_DEPTH))
    except ConfigError:
        if json_problem is None or "\n---" in text:
            raise
    raise ConfigError(json_problem.removesuffix(" at"))


def _parse_json(text: str, source: str) -> Iterator[tuple[int, Any]]:
    decoder = json.JSONDecoder(parse_constant=str)
    start, end, line = 0, 0, 1
    while found := _NOT_SPACE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
            too_deep = _is_too_deep(value)
        except RecursionError:
            too_deep = True
        except json.JSONDecodeError:
            raise
        except ValueError:
            raise ConfigError(f"{source}, line {line}: a number has too many digits") from None
        if too_deep:
            raise ConfigError(f"{source}, line {line}: nested deeper than {MAX_DEPTH} levels")
        yield line, value


def _is_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _flatten(value: Any, place: str) -> Iterator[dict[str, Any]]:
    if not isinstance(value, dict):
        found = "a list" if isinstance(value, list) else "a single value"
        raise ConfigError(f"{place}: expected a mapping of fields, found {found}")
    if not _is_list(value):
        yield value
        return
    items = value.get("items") or []
    if not isinstance(items, list):
        raise ConfigError(f"{place}: the items of a List must be a list")
    item_kind = value["kind"].removesuffix("List")
    for number, item in enumerate(items, 1):
        if item_kind and isinstance(item, dict):  # the server leaves these out of a PodList's items
            item = {"apiVersion": value.get("apiVersion"), "kind": item_kind} | item
        yield from _flatten(item, f"{place}, item {number}")


def _is_list(document: dict[str, Any]) -> bool:
    kind, metadata = document.get("kind"), document.get("metadata")
    if kind == "List":
        return True
    named = isinstance(metadata, dict) and "name" in metadata  # an AllowList is an object
    return isinstance(kind, str) and kind.endswith("List") and "items" in document and not named
