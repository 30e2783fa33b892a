"""Refuse NaN and infinity, which JSON lacks and its encoder would turn into null."""

import contextlib
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from informers.errors import UsageError
from informers.objects.struct import Struct, fields_of, stored_values

_NOT_FINITE = re.compile(rb"\xcb[\x7f\xff][\xf0-\xff]")
"""How such a float begins in MessagePack, where it is far quicker to find than by a walk."""


def require_finite(value: Any, convert: Callable[[Any], Any]) -> None:
    """Raises `UsageError`, which names the field. `convert` is the encoder's hook."""
    with contextlib.suppress(OverflowError, TypeError):  # MessagePack holds less than JSON
        if not _NOT_FINITE.search(msgspec.msgpack.encode(value, enc_hook=convert)):
            return
    for path, number in _not_finite(value, "", convert):
        raise UsageError(
            f"{path.removeprefix('.') or 'a value'} is {number}, which JSON cannot hold: "
            "give a finite number, or None"
        )


def _not_finite(
    value: Any, path: str, convert: Callable[[Any], Any]
) -> Iterator[tuple[str, float]]:
    if isinstance(value, float):
        yield from () if math.isfinite(value) else [(path, value)]
    elif isinstance(value, Struct):
        stored = stored_values(value)
        for field in fields_of(type(value)):
            item = stored[field.name]
            # With a default such as infinity, null reads back as just that.
            if field.keeps_none or not (type(item) is float and repr(item) == repr(field.default)):
                yield from _not_finite(item, f"{path}.{field.wire_name}", convert)
    elif isinstance(value, Mapping):
        for name, item in value.items():
            yield from _not_finite(item, f"{path}.{name}", convert)
    elif isinstance(value, list | tuple | set | frozenset):
        for position, item in enumerate(value):
            yield from _not_finite(item, f"{path}[{position}]", convert)
    elif not isinstance(value, str | int | None):
        with contextlib.suppress(TypeError):
            if type(plain := msgspec.to_builtins(value, enc_hook=convert)) is not type(value):
                yield from _not_finite(plain, path, convert)
