"""Turn changes in caches into keys to reconcile. Each change is mapped before any merging."""

import logging
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from informers.cache.changes import Change
from informers.cache.feed import Feed
from informers.controller.declaration import Declaration, Mapper
from informers.objects import Key, ObjectMeta
from informers.tasks import Pacer

log = logging.getLogger("informers.controller")


class Cause(msgspec.Struct, frozen=True, gc=False):
    """Why a key was queued. It names an object, and holds none."""

    what: str
    kind: str = ""
    key: Key | None = None
    uid: str = ""
    resource_version: str = ""


INITIAL, RESYNC = Cause("initial"), Cause("resync")
Wake = Callable[[Key, Cause], None]


class Trigger:
    """Subscribes one controller to one informer."""

    def __init__(self, declaration: Declaration, feed: Feed, wake: Wake) -> None:
        self.feed, self._declaration, self._wake = feed, declaration, wake

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        raise NotImplementedError

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        if new is None and (accepts := self.feed.spec.accepts) and not accepts(old.metadata):
            return  # it has only left with its shard
        if initial or old is new:
            cause = INITIAL if initial else RESYNC
        else:
            what = "deleted" if new is None else "added" if old is None else "modified"
            metadata = (old if new is None else new).metadata
            cause = Cause(what, self.feed.kind.kind, key, metadata.uid, metadata.resource_version)
        try:
            for target in self.keys(key, old, new, initial):
                self._wake(target, cause)
        except Exception:
            log.exception(
                "a when= or watches= function failed on %s %s",
                *(self.feed.kind.kind, key),
                extra={"controller": self._declaration.name},
            )

    def misfit_changed(self, key: Key, metadata: ObjectMeta) -> None:
        pass

    async def replay(self) -> None:
        """Treat everything that is cached as newly found."""
        pacer = Pacer()
        for reflector in list(self.feed.reflectors.values()):
            for key in list(reflector.store.objects):
                if (obj := reflector.store.objects.get(key)) is not None:
                    self.changed(key, None, obj, True)
                if pacer.due():
                    await pacer.rest()


class SourceTrigger(Trigger):
    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        declared = self._declaration
        if not declared.when:
            return (key,)
        if not declared.by_key and (new is None or new.metadata.deletion_timestamp):
            return (key,)  # finalizers and our own clean-up must not be filtered out
        if new is None:
            change = Change("DELETED", old)
        else:
            change = Change("ADDED" if old is None else "MODIFIED", new, old, initial)
        return (key,) if all(passes(change) for passes in declared.when) else ()


class OwnerTrigger(Trigger):
    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        both = (obj.metadata for obj in (old, new) if obj is not None)
        return {owner for metadata in both for owner in self._owner(metadata)}

    def misfit_changed(self, key: Key, metadata: ObjectMeta) -> None:
        for owner in self._owner(metadata):
            self._wake(owner, Cause("set aside", self.feed.kind.kind, key))

    def _owner(self, child: Any) -> Iterator[Key]:
        assert self._declaration.source is not None
        kind = self._declaration.source.kind
        for reference in child.owner_references or ():
            group = reference.api_version.rpartition("/")[0]
            if reference.controller and (group, reference.kind) == (kind.group, kind.kind):
                yield Key((child.namespace or "") if kind.namespaced else "", reference.name)


class MappedTrigger(Trigger):
    def __init__(self, declaration: Declaration, feed: Feed, wake: Wake, mapper: Mapper) -> None:
        super().__init__(declaration, feed, wake)
        self._mapper = mapper

    def keys(self, key: Key, old: Any, new: Any, initial: bool) -> Iterable[Key]:
        versions = (new,) if old is None or old is new else (old,) if new is None else (old, new)
        targets = dict.fromkeys(target for obj in versions for target in self._mapper(obj))
        if not all(type(target) is Key for target in targets):
            raise TypeError("a watches= function returns a list of Key, such as [obj.key]")
        return targets


def triggers_for(declaration: Declaration, wake: Wake) -> list[Trigger]:
    source = declaration.source
    return [
        *([SourceTrigger(declaration, source, wake)] if source else []),
        *(OwnerTrigger(declaration, feed, wake) for feed in declaration.owns),
        *(MappedTrigger(declaration, feed, wake, mapper) for feed, mapper in declaration.watches),
    ]
