"""The world outside Kubernetes, as the user's function reports it."""

import asyncio
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import msgspec

from informers.check.errors import CannotCheck
from informers.check.leaves import Path, flatten
from informers.check.states import OUTSIDE, Item, Namer

Observe = Callable[[], object]
Things = dict[str, dict[Path, Any]]
_NAMING_FIELDS = ("name", "id")


async def look(observe: Observe) -> Things:
    try:
        found = await asyncio.to_thread(observe)
        found = await found if inspect.isawaitable(found) else found
        plain = msgspec.to_builtins(found, str_keys=True, enc_hook=_as_plain)
    except Exception as error:
        raise CannotCheck(f"the observer failed: {type(error).__name__}: {error}") from None
    things: Things = {}
    seen: Counter[str] = Counter()
    for name, leaves in _things(plain, ""):
        seen[name] += 1
        things[name if seen[name] == 1 else f"{name} ({seen[name]})"] = leaves
    return things


def is_a_second(item: Item) -> bool:
    """Whether `look` has numbered it, as another thing has its name."""
    return item.kind == OUTSIDE and bool(re.search(r" \(\d+\)$", item.name))


def outside_items(now: Things, start: Things, original: Things, namer: Namer) -> Iterator[Item]:
    """`start` is from the beginning of this run, and `original` from before the first."""
    for name, exact in now.items():
        leaves = {path: namer.value(value) for path, value in exact.items()}
        is_inherited = start.get(name) == exact
        if not is_inherited or original.get(name) != exact:
            yield Item(OUTSIDE, namer.value(name), leaves, exact, is_inherited=is_inherited)
    for name in original.keys() - now.keys():
        yield Item(OUTSIDE, f"the removal of {name}", {}, {}, is_inherited=name not in start)


def _as_plain(value: object) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, Iterable) else str(value)


def _things(value: Any, place: str) -> Iterator[tuple[str, dict[Path, Any]]]:
    """Each item of a list is one thing, whatever its position, and so is each single value."""
    if isinstance(value, dict):
        if place and not value:
            yield place, {}
        for name, part in value.items():
            yield from _things(part, f"{place}/{name}".lstrip("/"))
    elif isinstance(value, list | tuple):
        for each in value:
            names = (each[f] for f in _NAMING_FIELDS if isinstance(each, dict) and f in each)
            if (name := next(names, None)) is not None:
                yield f"{place}/{name}".lstrip("/"), flatten(each)
            elif isinstance(each, dict | list | tuple):
                fields = each.values() if isinstance(each, dict) else each
                content = flatten(each if isinstance(each, dict) else list(each))
                yield f"{place}/{next(iter(fields), '')}".lstrip("/"), content
            else:
                yield f"{place}/{each}".lstrip("/"), {}
    else:
        yield place or "value", {("value",): value}
