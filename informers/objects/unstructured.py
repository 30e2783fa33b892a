"""Objects of kinds that have no class."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from informers.objects.frozen import FrozenDict, freeze
from informers.objects.resource import Resource, ResourceType, Scope, describe_kind
from informers.objects.struct import slot_of


class Unstructured(Resource):
    """Any object, with typed `metadata` and the rest as JSON: `obj["spec"]["size"]`.

    A subclass may declare some top-level fields, and keeps all the others in `content`.
    """

    content: Mapping[str, Any] = {}
    """Every top-level field but `apiVersion`, `kind` and `metadata`."""

    @staticmethod
    def of(
        api: str, kind: str, *, plural: str | None = None, scope: Scope | None = None
    ) -> "type[Unstructured]":
        """The class for one kind; the same class each time. Defaults are those of `Resource`."""
        return unstructured_class(describe_kind(api, kind, plural, scope))

    def __getitem__(self, name: str) -> Any:
        content = _CONTENT.__get__(self)
        if type(content) is not dict:
            return self.content[name]
        # Only this field is frozen, as many readers never look at the others.
        value = content[name]
        if type(value) is not FrozenDict and (frozen := freeze(value)) is not value:
            _CONTENT.__set__(self, {**content, name: (value := frozen)})
        return value

    __iter__ = None  # or Python would iterate by asking for obj[0]

    def __contains__(self, name: str) -> bool:
        return name in (_CONTENT.__get__(self) or self.content)

    def get(self, name: str, default: Any = None) -> Any:
        """A top-level field, or `default` if it is absent."""
        return self[name] if name in self else default  # noqa: SIM401


_CONTENT = slot_of(Unstructured, "content")


@cache
def unstructured_class(kind: ResourceType) -> type[Unstructured]:
    return _class_for(kind, kind.kind, Unstructured)  # type: ignore[no-any-return]


@cache
def metadata_class(kind: ResourceType) -> type[Resource]:
    """A class with no fields, for which the server sends only metadata."""
    return _class_for(kind, f"{kind.kind}Metadata", Resource)  # type: ignore[no-any-return]


def _class_for(kind: ResourceType, name: str, base: type) -> Any:
    make_class: Any = type(base)
    return make_class(name, (base,), {"__resource_type__": kind, "__module__": __name__})
