"""The annotation that keeps what a conversion would lose, and how to restore from it.

`difference(seen, wanted)` records how to get from what came back to what was there. It holds
only digests of `seen`, which are enough to tell later which parts someone has changed.
"""

import base64
import hashlib
import zlib
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from informers.webhooks.pairing import canonical, pair

PREFIX = "kept.informers/"
_LONGEST_PLAIN = 2048
LARGEST_KEPT = 2**20
ABSENT: Any = msgspec.UNSET
Path = tuple[str | int, ...]


class Difference(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    """Of an object if it has `fields`, of a list if it has `items`, and else of a single value."""

    seen: str = ""
    """The digest of the value that came back. It is empty if none did."""
    value: Any = ABSENT
    fields: "dict[str, Difference] | None" = None
    items: "list[tuple[int | None, Difference | None]] | None" = None
    """Each wanted item: its position in `outlines` if it came back, and how it differed."""
    outlines: list[str | dict[str, str]] = []
    """The digests of each item that came back, field by field."""


_PRESENT = "*"
_read = msgspec.json.Decoder(Difference).decode


def write_kept(kept: Difference) -> str:
    """JSON, or if that is long, base64 of its zlib form: annotations may total only 256 KiB."""
    text = msgspec.json.encode(kept, order="deterministic")
    return (text if len(text) <= _LONGEST_PLAIN else base64.b64encode(zlib.compress(text))).decode()


def read_kept(text: str) -> Difference | None:
    """None if it is garbled. Anyone who may write the object can write this too."""
    try:
        if text.startswith("{"):
            return _read(text)
        return _read(zlib.decompressobj().decompress(base64.b64decode(text), LARGEST_KEPT))
    except (ValueError, msgspec.DecodeError, zlib.error, RecursionError):
        return None


def difference(seen: Any, wanted: Any) -> Difference | None:
    """None if the two are equal. Either may be `ABSENT`."""
    if seen == wanted and _digest(seen) == _digest(wanted):
        return None
    mark = "" if seen is ABSENT else _PRESENT
    if isinstance(wanted, dict) and (seen is ABSENT or isinstance(seen, dict)):
        before = seen or {}
        parts = {
            name: difference(before.get(name, ABSENT), wanted.get(name, ABSENT))
            for name in sorted({*before, *wanted})
        }
        return Difference(mark, fields={name: part for name, part in parts.items() if part})
    if isinstance(wanted, list) and (seen is ABSENT or isinstance(seen, list)):
        earlier = seen or []
        sources = pair(earlier, wanted)
        items: list[tuple[int | None, Difference | None]] = [
            (sources[at], difference(earlier[sources[at]], item))
            if at in sources
            else (None, Difference(value=item))
            for at, item in enumerate(wanted)
        ]
        return Difference(mark, items=items, outlines=list(map(_outline, earlier)))
    return Difference(_digest(seen), wanted)


def parts_of(kept: Difference, path: Path = ()) -> Iterator[Path]:
    """The smallest parts that `restore` can leave out."""
    inner: list[tuple[str | int, Difference | None]] = [*(kept.fields or {}).items()]
    inner += ((at, part) for at, (_, part) in enumerate(kept.items or ()))
    if kept.fields is None:
        yield path
    for step, part in inner:
        if part is not None:
            yield from parts_of(part, (*path, step))


def restore(kept: Difference, now: Any, skip: Collection[Path] = (), path: Path = ()) -> Any:
    """`now` with what was kept, except where it has changed since, and for the parts in `skip`."""
    if kept.fields is None and kept.items is None:
        return kept.value if path not in skip and _digest(now) == kept.seen else now
    is_new = now is ABSENT and not kept.seen
    if kept.fields is not None and (is_new or isinstance(now, dict)):
        restored = dict(now or {})
        for name, part in kept.fields.items():
            restored[name] = restore(part, restored.get(name, ABSENT), skip, (*path, name))
        restored = {name: value for name, value in restored.items() if value is not ABSENT}
        return ABSENT if is_new and kept.fields and not restored else restored
    if kept.items is not None and (is_new or isinstance(now, list)):
        items = _restore_list(kept, now or [], skip, path)
        return ABSENT if is_new and kept.items and not items else items
    return now


def _restore_list(kept: Difference, now: list[Any], skip: Collection[Path], path: Path) -> Any:
    wanted, outlines = kept.items or [], list(map(_outline, now))
    sources = pair(kept.outlines, outlines)
    places = {source: at for at, (source, _) in enumerate(wanted) if source is not None}
    keeps_shape = path not in skip
    found: list[tuple[int | None, Any]] = []  # Each item comes after its wanted place.
    for position, item in enumerate(now):
        source = sources.get(position)
        if source is not None and source in places:
            part = wanted[place := places[source]][1]
            found.append((place, restore(part, item, skip, (*path, place)) if part else item))
        elif source is None or not keeps_shape or outlines[position] != kept.outlines[source]:
            found.append((None, item))  # Any other item was made up by the conversion.
    if keeps_shape and [sources.get(at) for at in range(len(now))] == [*range(len(kept.outlines))]:
        found.sort(key=lambda each: len(wanted) if each[0] is None else each[0])
    after = 0
    for place, (source, part) in enumerate(wanted):
        if source is not None:
            after = next((at + 1 for at, each in enumerate(found) if each[0] == place), after)
        elif part is not None and (*path, place) not in skip:
            found.insert(after, (place, part.value))
            after += 1
    return [item for _, item in found if item is not ABSENT]


def _outline(item: Any) -> str | dict[str, str]:
    if isinstance(item, dict):
        return {name: _digest(item[name]) for name in sorted(item)}
    return _digest(item)


def _digest(value: Any) -> str:
    if value is ABSENT:
        return ""
    # The server writes 1.0 as 1, so the two must have one digest.
    return hashlib.blake2b(canonical(_whole_numbers(value)), digest_size=6).hexdigest()


def _whole_numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _whole_numbers(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_whole_numbers, value))
    return int(value) if isinstance(value, float) and value.is_integer() else value
