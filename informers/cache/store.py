"""The cached objects of one watch. Store and indexes change first; then subscribers are told."""

import asyncio
import logging
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from informers.cache.absentees import Absentees, Indexer
from informers.cache.spec import Subscriber
from informers.objects import Key, ObjectMeta
from informers.objects.secrets import Callback
from informers.tasks import Pacer

log = logging.getLogger("informers.cache")
_SINGLE_VALUES = (str, Key)


class IndexTable:
    """One index of one store."""

    __slots__ = ("_holders", "indexer", "keys")

    def __init__(self, indexer: Indexer, holders: "Holders | None" = None) -> None:
        """`holders` is shared by the tables of many namespaces, so that a lookup asks only few."""
        self.indexer, self._holders = indexer, holders
        self.keys: dict[Hashable, dict[Key, None]] = {}

    def replace(self, keys: dict[Hashable, dict[Key, None]]) -> None:
        if self._holders is not None:
            for value in self.keys.keys() - keys:
                self._drop(value)
            for value in keys:
                self._holders.setdefault(value, {})[self] = None
        self.keys = keys

    def update(self, key: Key, old: Any, new: Any) -> None:
        if old is not None and new is not None:
            try:
                if [*self.indexer(old)] == [*self.indexer(new)]:
                    return  # as after most updates
            except Exception:
                pass  # `_values` will say what is wrong
        before = () if old is None else self._values(key, old)
        after = () if new is None else self._values(key, new)
        if before == after:
            return
        for value in before:
            if (keys := self.keys.get(value)) is not None:
                keys.pop(key, None)
                if not keys:
                    self._drop(value)
        for value in after:
            self.keys.setdefault(value, {})[key] = None
            if self._holders is not None:
                self._holders.setdefault(value, {})[self] = None

    def _drop(self, value: Hashable) -> None:
        del self.keys[value]
        if self._holders is not None:
            del self._holders[value][self]
            if not self._holders[value]:
                del self._holders[value]

    def _values(self, key: Key, obj: Any) -> tuple[Hashable, ...]:
        with Callback(log, "{} is left out of an index, whose function failed", key, obj):
            found = self.indexer(obj)
            if isinstance(found, _SINGLE_VALUES):
                raise TypeError("an index function returns a list of values: write [value]")
            values = tuple(found)
            hash(values)
            return values
        return ()


Holders = dict[Hashable, dict[IndexTable, None]]


class IndexTables:
    """One index of one cache, with a table for each of its watches."""

    def __init__(self, indexer: Indexer, *, several: bool, of_absentees: bool) -> None:
        """With `of_absentees`, each store also notes the values of the objects that it lacks."""
        self._indexer, self._of_absentees = indexer, of_absentees
        self._holders: Holders | None = {} if several else None
        self._tables: dict[Store, IndexTable] = {}

    def attach(self, store: "Store") -> None:
        self._tables[store] = IndexTable(self._indexer, self._holders)
        store.add_index(self._tables[store])
        if self._of_absentees:
            store.absentee_indexers.append(self._indexer)

    def detach(self, store: "Store") -> None:
        store.remove_index(table := self._tables.pop(store))
        table.replace({})
        if self._of_absentees:
            store.absentee_indexers.remove(self._indexer)

    def may_lack(self, value: Hashable) -> bool:
        """Whether an object that the stores leave out might have `value`."""
        return any(store.elsewhere.may_have(self._indexer, value) for store in self._tables)

    def keys_for(self, value: Hashable) -> list[Key]:
        tables = self._tables.values() if self._holders is None else self._holders.get(value, ())
        return [key for table in tables for key in table.keys.get(value, ())]


class Misfit(NamedTuple):
    """An object that is set aside, because it does not fit its class."""

    metadata: ObjectMeta
    summary: str
    detail: str = ""
    """The text of a transform's exception, which is not for the readers of a condition."""

    @property
    def reason(self) -> str:
        return self.summary + self.detail


@dataclass
class Snapshot:
    """The result of a list, gathered beside the store so that readers never see half of it."""

    elsewhere: Absentees
    objects: dict[Key, Any] = field(default_factory=dict)
    misfits: dict[Key, Misfit] = field(default_factory=dict)
    resource_version: str = ""


class Store:
    def __init__(self) -> None:
        self.objects: dict[Key, Any] = {}
        self.misfits: dict[Key, Misfit] = {}
        self.elsewhere = Absentees()
        """The objects that exist, but that `WatchSpec.accepts` left out."""
        self.absentee_indexers: list[Indexer] = []
        """One that is added counts from the next list, as the absentees' metadata is not kept."""
        self.resource_version = ""
        self.synced = False
        # Tuples, so that one may be added or removed while the others are being called.
        self.indexes: tuple[IndexTable, ...] = ()
        self.subscribers: tuple[Subscriber, ...] = ()
        self._audience: tuple[Subscriber, ...] = ()
        self._told: tuple[dict[Key, Any], int] = ({}, 0)
        """The old objects that `_audience` still believes in, and how many new ones it knows."""
        self.announcing = asyncio.Lock()
        """Held while subscribers are being told of a whole snapshot, a slice at a time."""

    def put(self, key: Key, new: Any) -> None:
        old = self.objects.get(key)
        if old is not None and old.metadata.uid != new.metadata.uid:
            self.remove(key)
            old = None
        self.objects[key] = new
        if self.misfits:
            self._forget_misfit(key)
        for index in self.indexes:
            index.update(key, old, new)
        for subscriber in self.subscribers:
            subscriber.changed(key, old, new, False)

    def remove(self, key: Key, final: Any = None) -> None:
        """`final` is the object's last state, if the server sent it."""
        if self.misfits:
            self._forget_misfit(key)
        old = self.objects.pop(key, None)
        if old is None:
            return
        for index in self.indexes:
            index.update(key, old, None)
        if final is None or final.metadata.uid != old.metadata.uid:
            final = old
        for subscriber in self.subscribers:
            subscriber.changed(key, final, None, False)

    def set_aside(self, key: Key, misfit: Misfit) -> None:
        """The last good version stays readable, unless it is of an earlier object of that name."""
        old = self.objects.get(key)
        if old is not None and old.metadata.uid != misfit.metadata.uid:
            self.remove(key)
        previous, self.misfits[key] = self.misfits.get(key), misfit
        self._announce_misfit(key, previous, misfit)

    def metadata_of(self, key: Key) -> Any:
        """The newest metadata under `key`, whether or not its object fits. None if absent."""
        found = self.misfits.get(key) or self.objects.get(key)
        return None if found is None else found.metadata

    def add_index(self, index: IndexTable) -> None:
        for key, obj in self.objects.items():
            index.update(key, None, obj)
        self.indexes += (index,)

    def remove_index(self, index: IndexTable) -> None:
        self.indexes = tuple(each for each in self.indexes if each is not index)

    def subscribe(self, subscriber: Subscriber) -> None:
        self.subscribers += (subscriber,)

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self.subscribers = tuple(each for each in self.subscribers if each is not subscriber)
        self._audience = tuple(each for each in self._audience if each is not subscriber)

    def known_to(self, subscriber: Subscriber) -> dict[Key, Any]:
        """The objects, unless `subscriber` has so far been told only part of a snapshot."""
        if not any(each is subscriber for each in self._audience):
            return self.objects
        old, count = self._told
        believed = {key: obj for key, obj in old.items() if obj is not None}
        return believed | dict(islice(self.objects.items(), count))

    def new_snapshot(self) -> Snapshot:
        return Snapshot(Absentees(self.absentee_indexers))

    async def replace(self, snapshot: Snapshot) -> None:
        """Swap in a whole list at once, then announce its deletes, then its adds and updates."""
        async with self.announcing:
            rebuilt = await self._index_aside(snapshot)
            for index in self.indexes:
                index.replace(rebuilt[index].keys)
            old, old_misfits, initial = self.objects, self.misfits, not self.synced
            self.objects, self.misfits = snapshot.objects, snapshot.misfits
            self.elsewhere = snapshot.elsewhere
            self.resource_version, self.synced = snapshot.resource_version, True
            await self._announce(old, initial)
            for key in {**old_misfits, **self.misfits}:
                self._announce_misfit(key, old_misfits.get(key), self.misfits.get(key))

    async def _index_aside(self, snapshot: Snapshot) -> dict[IndexTable, IndexTable]:
        rebuilt: dict[IndexTable, IndexTable] = {}
        pacer = Pacer()
        # An index may be added while we rest.
        while index := next((each for each in self.indexes if each not in rebuilt), None):
            table = rebuilt[index] = IndexTable(index.indexer)
            for key, obj in snapshot.objects.items():
                table.update(key, None, obj)
                if pacer.due():
                    await pacer.rest()
        return rebuilt

    async def _announce(self, old: dict[Key, Any], initial: bool) -> None:
        self._audience = self.subscribers  # whoever joins from now on starts from the new objects
        self._told, pacer = (old, 0), Pacer()
        for key, was in old.items():
            now = self.objects.get(key)
            if now is not was and (now is None or now.metadata.uid != was.metadata.uid):
                old[key] = None
                for subscriber in self._audience:
                    subscriber.changed(key, was, None, False)
            if pacer.due():
                await pacer.rest()
        for count, (key, now) in enumerate(self.objects.items(), 1):
            was = old.pop(key, None)  # frees old versions slice by slice, too
            if now is not was:
                for subscriber in self._audience:
                    subscriber.changed(key, was, now, initial)
            if pacer.due():
                self._told = old, count
                await pacer.rest()
        self._audience, self._told = (), ({}, 0)

    def _forget_misfit(self, key: Key) -> None:
        self._announce_misfit(key, self.misfits.pop(key, None), None)

    def _announce_misfit(self, key: Key, old: Misfit | None, new: Misfit | None) -> None:
        if new is not None and (old is None or old.reason != new.reason):
            log.warning("set aside: %s", new.reason)
        if old != new:
            for misfit in filter(None, (old, new)):
                for subscriber in self.subscribers:
                    subscriber.misfit_changed(key, misfit.metadata)
