"""A custom kind with all its declared versions."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from informers.errors import UsageError
from informers.objects import Resource, ResourceType, resource_type
from informers.schema.keywords import INT_OR_STRING, PRESERVE

Json = dict[str, Any]
Convert = Callable[[Any], Any]
_LONGEST_WARNING = 256


@dataclass(frozen=True)
class Version:
    cls: type[Resource]
    to_storage: Convert | None
    from_storage: Convert | None


class CustomKind:
    def __init__(self, storage: type[Resource], crd: Json) -> None:
        self.storage = storage
        self.type: ResourceType = resource_type(storage)
        self.crd = crd
        """With every version, but without the conversion stanza, which needs an address."""
        self.others: dict[str, Version] = {}
        """By `apiVersion`."""

    @property
    def needs_webhook(self) -> bool:
        return any(each.to_storage for each in self.others.values())

    @property
    def path(self) -> str:
        return f"/convert/{self.type}"

    def add(self, version: Version, crd: Json, deprecated: bool | str, served: bool) -> None:
        """`crd` is the one that the version's class would have alone."""
        about, name = resource_type(version.cls), version.cls.__name__
        if about.api == self.type.api or about.api in self.others:
            raise UsageError(f"{name}: the version {about.api} of {about.kind} is already declared")
        if (about.plural, about.namespaced) != (self.type.plural, self.type.namespaced):
            raise UsageError(f"{name} needs the same plural= and scope= as {self.storage.__name__}")
        entry = {**crd["spec"]["versions"][0], "storage": False, "served": served}
        self._check_functions(version, entry)
        if deprecated:
            entry["deprecated"] = True
        if deprecated and isinstance(deprecated, str):
            if len(deprecated.encode()) > _LONGEST_WARNING or not deprecated.isprintable():
                raise UsageError(f"{name}: deprecated= takes one line of {_LONGEST_WARNING} bytes")
            entry["deprecationWarning"] = deprecated
        self.others[about.api] = version
        self.crd["spec"]["versions"].append(entry)

    def _check_functions(self, version: Version, entry: Json) -> None:
        name, functions = version.cls.__name__, (version.to_storage, version.from_storage)
        if functions == (None, None):
            ours, theirs = (
                _shape(each["schema"]["openAPIV3Schema"])
                for each in (self.crd["spec"]["versions"][0], entry)
            )
            if ours != theirs:
                raise UsageError(
                    f"{name} and {self.storage.__name__} have different fields, "
                    "so version() needs to_storage= and from_storage="
                )
        elif not all(callable(f) and not inspect.iscoroutinefunction(f) for f in functions):
            raise UsageError(
                f"{name}: give both to_storage= and from_storage=, "
                "each a plain function from one object to another"
            )


def _shape(schema: Any) -> Any:
    """What a schema stores, without its descriptions, defaults and constraints."""
    if not isinstance(schema, dict):
        return schema
    fields = {name: _shape(each) for name, each in schema.get("properties", {}).items()}
    inner = [_shape(schema.get(key)) for key in ("items", "additionalProperties")]
    return [schema.get(key) for key in ("type", PRESERVE, INT_OR_STRING)], fields, inner
