"""Remove the fields of a child that make the server refuse what we apply.

An apply cannot remove what it does not own, such as the `rollingUpdate` that the server filled in
before the strategy became `Recreate`, or a port that someone put in place of ours. Dry runs find
which of the fields beside ours are in the way. One patch then removes those and sets our values,
because the object need not be valid with only one of the two done.
"""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from informers.client.errors import Forbidden, InvalidRequest
from informers.cluster import Cluster
from informers.objects import Unstructured, from_dict

Json = dict[str, Any]
Path = tuple[str | int, ...]
_MOST_DRY_RUNS = 40
_EXCLUSION = re.compile(
    r"^(Forbidden|Duplicate value|Required value)|has\(|both|either|exclusive|oneOf|\bone\b"
    r"|\bonly\b|more than 1|not (be )?(specif|set|used|allowed)",
    re.IGNORECASE,
)
_ABOUT_VALUES = re.compile(r"immutable|may not change|less|greater|equal|exceed| [<>]=? ")


def may_be_about_leftovers(refusal: InvalidRequest) -> bool:
    """Only if the server says that fields exclude each other.

    If it compares values, the other field may be a limit that somebody set to hold us back.
    """
    return bool(refusal.causes) and all(
        _EXCLUSION.search(said) and not _ABOUT_VALUES.search(said) for _, said in refusal.causes
    )


async def remove_leftovers(
    cluster: Cluster, cls: type[Unstructured], live: Json, body: Json, refusal: InvalidRequest
) -> list[str]:
    """Returns the paths that were removed. If no removal makes `body` valid, writes nothing."""
    stored, dry_runs = from_dict(cls, live), iter(range(_MOST_DRY_RUNS))
    owners = [each.get("fieldsV1", {}) for each in live["metadata"].get("managedFields", ())]

    async def refused_fields(kept: Json) -> list[str] | None:
        """None if the server refuses for another reason, or we have asked often enough."""
        if next(dry_runs, None) is None:
            return None
        try:
            await cluster.patch(stored, from_dict(cls, _merge(kept, body, owners)), dry_run=True)
        except InvalidRequest as refusal:
            return [f for f, _ in refusal.causes] if may_be_about_leftovers(refusal) else None
        except Forbidden:
            return None
        return []

    kept, removed, refused = live, list[str](), await refused_fields(live)
    # If only the apply is refused, it takes our fields out of a struct and leaves an invalid rest.
    is_torn = refused == []
    if is_torn:
        refused = [field for field, _ in refusal.causes]
    while refused:
        extras: list[Path] = []
        _merge(kept, body, owners, extras)
        torn = [path for path in extras if _text(path) in refused and isinstance(path[-1], str)]
        for paths in filter(None, [torn]) if is_torn else _suspects(extras, refused):
            remaining = await refused_fields(smaller := _without(kept, paths))
            if remaining is not None and len(remaining) < len(refused):
                kept, refused = smaller, remaining
                removed += map(_text, paths)
                break
        else:
            return []
    if removed:
        await cluster.patch(stored, from_dict(cls, _merge(kept, body, owners)))
    return removed


def _merge(
    live: Any, wanted: Any, owners: list[Json], extras: list[Path] | None = None, path: Path = ()
) -> Any:
    """`wanted` laid over `live`, as an apply does. `extras` gets what only `live` has."""
    extras = [] if extras is None else extras
    if isinstance(live, dict) and isinstance(wanted, dict):
        extras += [(*path, name) for name in live if name not in wanted]
        merged = dict(live)
        for name, value in wanted.items():
            inner = [each[f"f:{name}"] for each in owners if f"f:{name}" in each]
            merged[name] = _merge(live.get(name), value, inner, extras, (*path, name))
        return merged
    # Only managedFields tell whether a list is merged item by item, and by which keys.
    items = [(name, inner) for each in owners for name, inner in each.items() if name != "."]
    if not (items and isinstance(live, list) and isinstance(wanted, list)):
        return wanted
    keys = msgspec.json.decode(items[0][0][2:]) if items[0][0].startswith("k:") else None
    result, free = list(live), dict(enumerate(live))
    for item in wanted:
        at = next((at for at, other in free.items() if _is_same_item(item, other, keys)), None)
        if at is None:
            result.append(item)
        else:
            result[at] = _merge(free.pop(at), item, [i for _, i in items], extras, (*path, at))
    extras += [(*path, at) for at in free]
    return result


def _is_same_item(ours: Any, theirs: Any, keys: Json | None) -> bool:
    if keys is None or not isinstance(ours, dict):
        return bool(ours == theirs)
    return all(ours[name] == theirs.get(name) for name in keys if name in ours)


def _suspects(extras: Sequence[Path], refused: Sequence[str]) -> Iterator[list[Path]]:
    """The sets of paths worth removing, the likeliest first."""
    extras = [each for each in extras if len(each) > 1 and each[0] not in ("metadata", "status")]
    named = [path for path in extras if any(0 <= _depth(f, path) <= 1 for f in refused)]
    beside = [path for path in extras if any(0 <= _depth(f, path[:-1]) <= 2 for f in refused)]
    for path in dict.fromkeys([*named, *sorted(beside, key=len, reverse=True)]):
        yield [path]
    for parent in dict.fromkeys(path[:-1] for path in beside if isinstance(path[-1], int)):
        if len(others := [path for path in beside if path[:-1] == parent]) > 1:
            yield others


def _depth(field: str, path: Path) -> int:
    """How many levels below `path` a refused field lies; negative if it lies elsewhere."""
    rest = field.removeprefix(_text(path))
    return -1 if rest == field or rest[:1] not in ".[" else rest.count(".") + rest.count("[")


def _text(path: Path) -> str:
    return "".join(f"[{each}]" if isinstance(each, int) else f".{each}" for each in path)[1:]


def _without(body: Json, paths: Sequence[Path]) -> Json:
    body = copy.deepcopy(body)
    for *parents, last in reversed(paths):
        node: Any = body
        for name in parents:
            node = node[name]
        del node[last]
    return body
