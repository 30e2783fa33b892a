"""Classes that stand for a kind of object on the server."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import msgspec

from informers.errors import UsageError
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.key import Key
from informers.objects.metadata import ObjectMeta, OwnerReference
from informers.objects.struct import REDACTED, Struct, never_null

Scope = Literal["Namespaced", "Cluster"]
_API = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]*")


class ResourceType(msgspec.Struct, frozen=True, order=True, kw_only=True, gc=False):
    """Where a kind is served. `str()` gives kubectl's name for it: `deployments.apps`.

    Get one from `resource_type`. It is frozen and hashable, and `api` is the `apiVersion`.
    """

    api: str
    kind: str
    plural: str
    namespaced: bool

    @property
    def group(self) -> str:
        """The API group, such as "apps". Empty for the core group."""
        return self.api.rpartition("/")[0]

    @property
    def version(self) -> str:
        """The API version without its group, such as "v1"."""
        return self.api.rpartition("/")[2]

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


def describe_kind(api: str, kind: str, plural: str | None, scope: Scope | None) -> ResourceType:
    """Fill in what was not given, from the built-in kinds or else from English."""
    if not _API.fullmatch(api):
        raise UsageError(f"{kind}: api={api!r} must look like 'v1' or 'shop.example.com/v1'")
    if scope not in (None, "Namespaced", "Cluster"):
        raise UsageError(f"{kind}: scope={scope!r} must be 'Namespaced' or 'Cluster'")
    if "/" not in api and BUILTIN_KINDS and (api, kind) not in BUILTIN_KINDS and not plural:
        raise UsageError(
            f"the API {api!r} has no kind {kind}: name the kind, as in "
            f"class {kind}(Resource, api='v1', kind='Pod')"
        )
    usual_plural, namespaced = BUILTIN_KINDS.get((api, kind)) or (_plural_of(kind.lower()), True)
    if scope is not None:
        namespaced = scope == "Namespaced"
    return ResourceType(api=api, kind=kind, plural=plural or usual_plural, namespaced=namespaced)


def _plural_of(word: str) -> str:
    if re.search(r"[^aeiou]y$", word):
        return word[:-1] + "ies"
    return word + ("es" if word.endswith(("s", "x", "z", "ch", "sh")) else "s")


def same_kind(one: ResourceType, other: ResourceType) -> bool:
    """Versions of a kind are views of the same objects."""
    return (one.group, one.plural) == (other.group, other.plural)


def holds_secrets(kind: ResourceType) -> bool:
    return (kind.group, kind.plural) == ("", "secrets")


class _Notes:
    """Slots that are not fields, so they are never compared, copied or sent.

    `_digest` belongs to `StatusUpdates`, and `_managed` to `keep_managed_fields`.
    """

    __slots__ = ("_digest", "_managed")


class Resource(Struct, _Notes):
    """A kind of object: `class WebApp(Resource, api="shop.example.com/v1")`.

    `kind=` defaults to the class name, `plural=` to its English plural, and `scope=` to
    "Namespaced"; for built-in kinds the last two are known. A subclass without `api=` stands
    for the same kind as its parent. A class may declare any subset of the kind's fields, and
    only those are cached; with none, the server sends metadata alone.
    """

    metadata: ObjectMeta = never_null(default=ObjectMeta())

    if TYPE_CHECKING:

        def __init_subclass__(
            cls, api: str = "", kind: str = "", plural: str = "", scope: Scope = "Namespaced"
        ) -> None: ...

    @classmethod
    def _declare(cls, **keywords: Any) -> None:
        if unknown := keywords.keys() - {"api", "kind", "plural", "scope"}:
            raise UsageError(f"{cls.__name__} takes api, kind, plural and scope, not {unknown}")
        if keywords and "api" not in keywords:
            raise UsageError(f"{cls.__name__} needs api=, such as api='shop.example.com/v1'")
        if keywords:
            cls.__resource_type__ = describe_kind(  # type: ignore[attr-defined]
                keywords["api"],
                keywords.get("kind", cls.__name__),
                keywords.get("plural"),
                keywords.get("scope"),
            )

    @property
    def key(self) -> Key:
        """This object's namespace and name."""
        return Key(self.metadata.namespace, self.metadata.name)

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:
        kind = getattr(self, "__resource_type__", None)
        secret = kind is not None and holds_secrets(kind)
        for name, value in super().__rich_repr__():
            yield name, REDACTED if secret and name not in ("metadata", "type") else value


R = TypeVar("R", bound=Resource)


def resource_type(cls: type) -> ResourceType:
    """The kind that a `Resource` class, or a kubernetes_asyncio model, stands for.

    Raises `UsageError` for a class that names none. No request is made.
    """
    found: ResourceType | None = getattr(cls, "__resource_type__", None)
    if found is not None and isinstance(cls, type):
        return found
    if isinstance(cls, type) and hasattr(cls, "openapi_types"):
        return _type_of_model(cls.__name__)
    if isinstance(cls, type):
        raise UsageError(
            f"{cls.__name__} names no kind: declare it as "
            f"class {cls.__name__}(Resource, api='group/version')"
        )
    raise UsageError(f"expected a Resource class, such as Pod, not a {type(cls).__name__}")


def _type_of_model(name: str) -> ResourceType:
    """Models are named [Group]VersionKind, with the group only where two would collide."""
    if match := re.fullmatch(r"([A-Z][a-z]+)?(V\d+(?:(?:alpha|beta)\d+)?)([A-Z]\w+)", name):
        group, version = (match[1] or "").lower().removeprefix("core"), match[2].lower()
        for api, kind in sorted(BUILTIN_KINDS, key=lambda known: len(known[0])):
            if kind == match[3] and api.rpartition("/")[2] == version and api.startswith(group):
                return describe_kind(api, kind, None, None)
    raise UsageError(f"{name} is not a stable built-in kind: declare a Resource class for it")


def key_of(obj: Any) -> Key:
    """Works for kubernetes_asyncio models too, whose missing namespace is None."""
    return Key(obj.metadata.namespace or "", obj.metadata.name)


def controller_reference(owner: Resource) -> OwnerReference:
    """The reference that makes `owner` the controller of a child, and its cause of deletion."""
    kind = resource_type(type(owner))
    return OwnerReference(
        api_version=kind.api,
        kind=kind.kind,
        name=owner.metadata.name,
        uid=owner.metadata.uid,
        controller=True,
        block_owner_deletion=True,
    )
