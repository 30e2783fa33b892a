"""Try an operator's conversions there and back, without the annotation that hides their losses."""

from collections.abc import Callable, Iterator
from typing import Any

from informers.check.leaves import Path, dotted, flatten
from informers.check.messages import Json
from informers.objects import from_dict, to_dict
from informers.webhooks.conversion import convert
from informers.webhooks.versions import CustomKind

Way = Callable[[Any], Any]


def other_versions(kind: CustomKind, obj: Json) -> list[Json]:
    served = (each["name"] for each in kind.crd["spec"]["versions"] if each["served"])
    apis = (f"{kind.type.group}/{name}" for name in served)
    return [convert(kind, obj, api) for api in apis if api != obj["apiVersion"]]


def round_trip_problems(kind: CustomKind, obj: Json) -> Iterator[tuple[str, str]]:
    """Each problem, after the name of the version that has it."""
    for api, version in kind.others.items():
        up, down = version.to_storage, version.from_storage
        if up and down:
            for start, other, cls, there, back in (
                (kind.type.api, api, kind.storage, down, up),
                (api, kind.type.api, version.cls, up, down),
            ):
                given = from_dict(cls, convert(kind, obj, start))
                for problem in _problems(given, there, back, _shared_fields(kind, start, other)):
                    yield api, f"from {start} to {other} and back, {problem}"


def _problems(given: Any, there: Way, back: Way, is_shared: Callable[[Path], bool]) -> list[str]:
    """A version may lack a field. But what it could hold must stay, and nothing may keep moving."""
    once = back(there(given))
    before, after, again = map(_content, (given, once, back(there(once))))
    changed = [path for path in before if before[path] != after.get(path)]
    moving = [path for path in after if after[path] != again.get(path)]
    return [
        f"{dotted(path)} turns from {before.get(path)!r} into {after.get(path)!r}"
        for path in dict.fromkeys([*moving, *filter(is_shared, changed)])
    ]


def _content(obj: Any) -> dict[Path, Any]:
    return flatten({name: part for name, part in to_dict(obj).items() if name == "spec"})


def _shared_fields(kind: CustomKind, *apis: str) -> Callable[[Path], bool]:
    """A test of whether both versions declare a field in the same way."""
    names = {api.rpartition("/")[2] for api in apis}
    versions = (each for each in kind.crd["spec"]["versions"] if each["name"] in names)
    schemas = [each["schema"]["openAPIV3Schema"] for each in versions]

    def declared(schema: Any, path: Path) -> Json:
        for name in path:
            if name.startswith("["):
                return {}  # a version with fewer items than the other is not wrong
            schema = schema.get("properties", {}).get(name) or schema.get("additionalProperties")
            if not isinstance(schema, dict):
                return {}
        return {word: value for word, value in schema.items() if word != "description"}

    def is_shared(path: Path) -> bool:
        one, other = (declared(schema, path) for schema in schemas)
        return bool(one) and one == other

    return is_shared
