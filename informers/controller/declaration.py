"""Everything that was said about one controller, checked as it is said."""

import inspect
import math
import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_args

from informers.cache.cache import Cache
from informers.cache.changes import Predicate
from informers.cluster import Cluster
from informers.controller.permissions import Permission
from informers.errors import UsageError
from informers.objects import Key, Resource, ResourceType, Struct, Unstructured
from informers.objects.resource import describe_kind, same_kind
from informers.objects.struct import fields_of, per_class
from workqueue import Limiter, Queue

Handler = Callable[[Any, Any], Awaitable[None]]
Mapper = Callable[[Any], Iterable[Key]]
EVENTS = describe_kind("v1", "Event", None, None)
WITNESSES = describe_kind("apps/v1", "ControllerRevision", None, None)
# These are followed by the controller's name, and stored on users' objects: never change them.
FINALIZER_PREFIX = "finalizers.informers/"
CLAIM_PREFIX = "selected.informers/"
WITNESS_PREFIX = "witness.informers/"


@dataclass(frozen=True, kw_only=True)
class Declaration:
    name: str
    cluster: Cluster
    """Where the reconciled objects live."""
    reconcile: Handler
    source: Cache | None
    by_key: bool = False
    is_daemon: bool = False
    workers: int = 1
    owns: Sequence[Cache] = ()
    owns_elsewhere: Sequence[tuple[Cache, Cluster]] = ()
    watches: Sequence[tuple[Cache, Mapper]] = ()
    when: Sequence[Predicate] = ()
    finalize: Handler | None = None
    finalizer: str = ""
    timeout: float | None = None
    condition: str | None = None
    prune: bool = False
    every: float | None = None
    permissions: Sequence[Permission] = ()
    limiter: Limiter | None = None
    debounce: float = 0

    def __post_init__(self) -> None:
        if problem := self._problem():
            what = "daemon" if self.is_daemon else "controller"
            raise UsageError(f"{what} {self.name!r}: {problem}")
        Queue(self.name, limiter=self.limiter, debounce=self.debounce)  # it checks these two

    @cached_property
    def default_finalizer(self) -> str:
        return FINALIZER_PREFIX + self.name

    def has_finalizer(self, metadata: Any) -> bool:
        """One of the default name is ours even if it is no longer declared."""
        finalizers = metadata.finalizers or ()
        return self.finalizer in finalizers or self.default_finalizer in finalizers

    def wants(self, metadata: Any, *, fits: bool = True) -> bool:
        """Whether a key has work, given the metadata of its object, or None if it has none."""
        if self.by_key or metadata is None:
            return self.by_key and fits
        if metadata.deletion_timestamp is not None:
            return self.has_finalizer(metadata)
        return fits or self.condition is not None  # the condition must say what does not fit

    @property
    def caches(self) -> list[Cache]:
        return [*filter(None, [self.source]), *self.owns, *self.whole_caches]

    @property
    def whole_caches(self) -> list[Cache]:
        """Those in which any object may concern any key, so that shards cannot divide them."""
        return [cache for cache, _ in (*self.watches, *self.owns_elsewhere)]

    def has_the_objects_of(self, other: "Declaration") -> bool:
        if self.source is None or other.source is None:
            return False
        return self.cluster is other.cluster and same_kind(self.source.kind, other.source.kind)

    def may(self, verb: str, kind: ResourceType, subresource: str = "") -> bool:
        needs = (need for need, _ in self.placed_needs if same_kind(need.kind, kind))
        return any(need.subresource == subresource and verb in need.verbs for need in needs)

    @property
    def placed_needs(self) -> list[tuple[Permission, Cache | None]]:
        """The declared and implied permissions, each with the informer that says where."""
        placed = [(permission, self.source) for permission in self._own_needs()]
        # A cluster-scoped owner has no namespace: its children are where their informer looks.
        home = self.source if self.source and self.source.kind.namespaced else None
        verbs = ("get", "create", "patch", "delete")
        placed += [(Permission(cache.kind, *verbs), home or cache) for cache in self.owns]
        return placed + [
            (Permission(cache.kind, *verbs), cache) for cache, _ in self.owns_elsewhere
        ]

    def _own_needs(self) -> list[Permission]:
        needs = [*self.permissions]
        if self.source is None:
            return needs
        kind = self.source.kind
        # A cluster-scoped object's Events go to "default".
        where = None if kind.namespaced else "default"
        needs.append(Permission(EVENTS, "create", "patch", namespace=where, optional=True))
        if self._status_fields() is not None:
            is_optional = not self.condition
            needs.append(Permission(kind, "patch", subresource="status", optional=is_optional))
        if self.finalize:
            needs.append(Permission(kind, "patch"))
        elif self.prune and self._may_watch_children():  # to note on it where its children are
            needs.append(Permission(kind, "patch", optional=True))
        if self.owns_elsewhere:
            verbs = ("get", "list", "watch", "create", "patch", "delete")
            needs.append(Permission(WITNESSES, *verbs, namespace=where))
        if self.owns:  # asked for by clusters that guard blockOwnerDeletion
            needs.append(Permission(kind, "update", subresource="finalizers", optional=True))
        return needs

    def _status_fields(self) -> set[str] | None:
        """None if the class has no status."""
        cls: Any = self.source and self.source.spec.cls
        if cls is None or not issubclass(cls, Resource):
            return None
        if issubclass(cls, Unstructured) and not status_class(cls):
            return {"conditions"}
        if status := status_class(cls):
            return {each.name for each in fields_of(status)}
        return set() if any(each.name == "status" for each in fields_of(cls)) else None

    def _may_watch_children(self) -> bool:
        verbs = {verb for each in self.permissions for verb in getattr(each, "verbs", ())}
        return self.source is not None and {"watch", "delete"} <= verbs

    def _problem(self) -> str | None:
        if not re.fullmatch(r"[a-z0-9]([-a-z0-9_.]{0,61}[a-z0-9])?", str(self.name)):
            return "a name is up to 63 lower-case letters, digits and '-_.', as it goes on objects"
        if not isinstance(self.workers, int) or self.workers < 1:
            return f"workers must be a whole number from 1, not {self.workers!r}"
        for name, value in (("timeout", self.timeout), ("every", self.every)):
            if value is not None and not (isinstance(value, int | float) and 0 < value < math.inf):
                return f"{name} must be a number of seconds above 0, not {value!r}"
        if self.source is None and (self.owns or self.when):
            return "owns= and when= need a source= informer"
        if self.prune and not (self.owns or self.owns_elsewhere or self._may_watch_children()):
            return (
                "prune=True needs owns=, which says where to look for children. For those of "
                "ctx.watch, declare the rights to watch and delete them with permissions="
            )
        if self.prune and not all(issubclass(cache.spec.cls, Resource) for cache in self.owns):
            return "prune=True needs owns= to use classes from informers.api, not V1... models"
        if not all(issubclass(cache.spec.cls, Resource) for cache, _ in self.owns_elsewhere):
            return "owns_elsewhere= needs classes from informers.api, not V1... models"
        if self.condition and "conditions" not in (self._status_fields() or ()):
            return "condition= needs a class whose status field derives from ResourceStatus"
        if not all(isinstance(each, Permission) for each in self.permissions):
            return "permissions= takes a list such as [Permission(Pod, 'create', 'delete')]"
        for function in (*self.when, *(mapper for _, mapper in self.watches)):
            if not callable(function) or inspect.iscoroutinefunction(function):
                return f"when= and watches= take plain, quick functions, not {function!r}"
        first = "key" if self.by_key else "obj"
        handlers = [self.reconcile, *([self.finalize] if self.finalize else [])]
        return next(filter(None, (handler_problem(each, first, "ctx") for each in handlers)), None)


@per_class
def status_class(cls: type) -> type[Struct] | None:
    if issubclass(cls, Resource):
        for declared in (each.type for each in fields_of(cls) if each.name == "status"):
            for option in (declared, *get_args(declared)):
                if isinstance(option, type) and issubclass(option, Struct):
                    return option
    return None


def handler_problem(handler: Any, *parameters: str) -> str | None:
    name = getattr(handler, "__name__", "reconcile")
    wanted = f"async def {name}({', '.join(parameters)})"
    plain = inspect.isfunction(handler) or inspect.ismethod(handler)
    # A lambda or a decorator may well return a coroutine; only calling it can tell.
    opaque = not plain or name == "<lambda>" or hasattr(handler, "__wrapped__")
    if not callable(handler) or not (opaque or inspect.iscoroutinefunction(handler)):
        return f"write `{wanted}`, and run blocking work with asyncio.to_thread"
    try:
        inspect.signature(handler, follow_wrapped=False).bind(*parameters)
    except TypeError:
        return f"{name} takes the wrong arguments: write `{wanted}`"
    return None
