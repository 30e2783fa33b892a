"""Turn changes in caches into keys to reconcile. Each change is mapped before any merging."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Protocol

import msgspec

from informers.cache.cache import Cache, Widening
from informers.cache.changes import Change
from informers.cache.partial import shares_suffice
from informers.cache.spec import Subscriber
from informers.controller.declaration import Declaration, Mapper
from informers.objects import Key, ObjectMeta, ResourceType
from informers.objects.metadata import OWNER_ANNOTATION
from informers.objects.secrets import Callback

log = logging.getLogger("informers.controller")


class Cause(msgspec.Struct, frozen=True, gc=False):
    """Why a key was queued. It names the object that changed, but does not keep it in memory."""

    what: str
    kind: str = ""
    key: Key | None = None
    uid: str = ""
    is_echo: bool = False
    """Whether the key's own write made this change."""


INITIAL, RESYNC = Cause("initial"), Cause("resync")
Waiting = Callable[[ResourceType, Key], Iterable[Key]]
"""Gives the keys that wait for an object's name to be free."""


class Wake(Protocol):
    def __call__(self, key: Key, cause: Cause, old: Any = None, new: Any = None) -> None:
        """`old` and `new` are the object that changed, where one did."""


class Trigger(Subscriber):
    """Subscribes one controller to one informer."""

    is_needed_at_start = False
    """Whether a `manager.controller` needs it at start. Its other triggers only repeat keys."""

    def __init__(self, declaration: Declaration, cache: Cache, wake: Wake) -> None:
        self.cache, self._declaration, self._wake = cache, declaration, wake
        self._log = logging.LoggerAdapter(log, {"controller": declaration.name})
        self._failure = f"a when= or watches= function failed on {cache.kind.kind} {{}}"

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        raise NotImplementedError

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        if new is None and self.cache.has_left_with_its_shard(old.metadata):
            return
        if initial or old is new:
            for target in self.keys(key, old, new, initial):
                self._wake(target, INITIAL if initial else RESYNC)
            return
        what = "deleted" if new is None else "added" if old is None else "modified"
        cause = Cause(what, self.cache.kind.kind, key, (old if new is None else new).metadata.uid)
        for target in self.keys(key, old, new, initial):
            self._wake(target, cause, old, new)


class SourceTrigger(Trigger):
    is_needed_at_start = True

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        declared = self._declaration
        if not declared.when:
            return (key,)
        deleting = new is None or new.metadata.deletion_timestamp
        if deleting and (not declared.by_key or (new and declared.has_finalizer(new.metadata))):
            return (key,)  # finalizers and our own clean-up must not be filtered out
        if new is None:
            change = Change("DELETED", old)
        else:
            change = Change("ADDED" if old is None else "MODIFIED", new, old, initial)
        with Callback(self._log, self._failure, key, old, new):
            token = shares_suffice.set(())
            try:
                return (key,) if all(passes(change) for passes in declared.when) else ()
            except Widening:  # it cannot tell yet, and a needless reconcile does no harm
                return (key,)
            finally:
                shares_suffice.reset(token)
        return ()

    def misfit_changed(self, key: Key, metadata: ObjectMeta) -> None:
        if not self._declaration.by_key:
            self._wake(key, Cause("set aside", self.cache.kind.kind, key))

    def namespace_left(self, namespace: str, objects: Mapping[Key, Any]) -> None:
        """The finalizers stay, as only `finalize` may let go, and another manager may run it."""
        declared = self._declaration
        if held := [k.name for k, obj in objects.items() if declared.has_finalizer(obj.metadata)]:
            self._log.warning(
                "the namespace %s is no longer served, and %d of its %s keep the finalizer %s, "
                "such as %s. Their deletion waits until a manager serves that namespace",
                *(namespace, len(held), self.cache.kind, declared.finalizer, min(held)),
            )


class StrayTrigger(Trigger):
    """Wakes the deleted objects that wait for our finalizer, and that the source does not show."""

    is_needed_at_start = True

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        source = self._declaration.source
        return (key,) if source and source.metadata_of(key) is None else ()


class OwnerTrigger(Trigger):
    """Wakes a child's owner, and whoever waits for its name to be free."""

    def __init__(
        self, declaration: Declaration, cache: Cache, wake: Wake, waiting: Waiting
    ) -> None:
        super().__init__(declaration, cache, wake)
        self._waiting = waiting

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        both = (obj.metadata for obj in (old, new) if obj is not None)
        owners = {owner for metadata in both for owner in self._owner(metadata)}
        return owners.union(self._waiting(self.cache.kind, key))

    def misfit_changed(self, key: Key, metadata: ObjectMeta) -> None:
        for target in {*self._owner(metadata), *self._waiting(self.cache.kind, key)}:
            self._wake(target, Cause("set aside", self.cache.kind.kind, key))

    def _owner(self, child: Any) -> Iterator[Key]:
        assert self._declaration.source is not None
        kind = self._declaration.source.kind
        for reference in child.owner_references or ():
            group = reference.api_version.rpartition("/")[0]
            if reference.controller and (group, reference.kind) == (kind.group, kind.kind):
                yield Key((child.namespace or "") if kind.namespaced else "", reference.name)


class LabelledOwnerTrigger(OwnerTrigger):
    """For `owns_elsewhere=`, whose children name their owner in an annotation."""

    def _owner(self, child: Any) -> Iterator[Key]:
        assert self._declaration.source is not None
        kind = self._declaration.source.kind
        named, _, key = child.annotations.get(OWNER_ANNOTATION, "").partition(" ")
        if key and named == f"{kind.kind}.{kind.group}".rstrip("."):
            yield Key.parse(key)


class MappedTrigger(Trigger):
    def __init__(self, declaration: Declaration, cache: Cache, wake: Wake, mapper: Mapper) -> None:
        super().__init__(declaration, cache, wake)
        self._mapper = mapper
        self._own = (declaration.source, *declaration.owns)
        """What other shards have of these leads to their keys, which their replicas wake."""
        self._unmapped: dict[Cache, dict[Key, list[Any]]] = {}
        """By the cache that the function waits for, each object's first and latest state."""

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        targets: dict[Key, None] = {}
        # Each state is mapped apart, so that a failure on one does not lose the keys of the other.
        for obj in (new,) if old is None or old is new else (old,) if new is None else (old, new):
            with Callback(self._log, self._failure, key, obj):
                token = shares_suffice.set(self._own)
                try:
                    for target in self._mapper(obj):
                        if type(target) is not Key:
                            raise TypeError(
                                "a watches= function returns a list of Key, such as [obj.key]"
                            )
                        targets[target] = None
                except Widening as widening:
                    self._map_later(widening.cache, key, obj)
                finally:
                    shares_suffice.reset(token)
        return targets

    def _map_later(self, awaited: Cache, key: Key, obj: Any) -> None:
        def map_if_whole() -> None:
            if awaited.is_widening():
                return
            awaited.progress.listeners.remove(map_if_whole)
            unmapped = self._unmapped.pop(awaited)
            for key, states in unmapped.items() if awaited.running else ():
                for target in self.keys(key, states[0], states[-1], False):
                    self._wake(target, Cause("modified", self.cache.kind.kind, key))

        if awaited not in self._unmapped:
            awaited.progress.listeners.append(map_if_whole)
        self._unmapped.setdefault(awaited, {}).setdefault(key, [])[1:] = [obj]


def triggers_for(
    declaration: Declaration, strays: Cache | None, wake: Wake, waiting: Waiting
) -> list[Trigger]:
    source, elsewhere = declaration.source, declaration.owns_elsewhere
    return [
        *([SourceTrigger(declaration, source, wake)] if source else []),
        *([StrayTrigger(declaration, strays, wake)] if strays else []),
        *(OwnerTrigger(declaration, cache, wake, waiting) for cache in declaration.owns),
        *(LabelledOwnerTrigger(declaration, cache, wake, waiting) for cache, _ in elsewhere),
        *(MappedTrigger(declaration, cache, wake, mapper) for cache, mapper in declaration.watches),
    ]
