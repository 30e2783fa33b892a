"""Gather, for a key that keeps writing, which fields change and who changes them."""

from collections import Counter, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from informers.client.scope import Write
from informers.debug.changes import BOOKKEEPING
from informers.debug.history import action_of
from informers.objects import Key, to_dict
from informers.objects.convert import differing_paths

_OBJECTS_FOLLOWED = 20
_CHANGES_KEPT = 200
_PATHS_PER_CHANGE = 20
_REPEATS = 4
_FIELDS_NAMED = 3


class Field(NamedTuple):
    kind: str
    key: Key
    path: str


class Evidence:
    """It holds the last answer to each write, so it is kept only for a few reconciles."""

    def __init__(self) -> None:
        self.kinds: dict[str, str] = {}
        """Of the objects that were written, by UID."""
        self._written: deque[tuple[str, str]] = deque(maxlen=_CHANGES_KEPT)
        self._seen: deque[tuple[tuple[str, str], list[Field]]] = deque(maxlen=_CHANGES_KEPT)
        self._answers: dict[str, bytes] = {}
        self._between_answers: Counter[Field] = Counter()
        self._actions: Counter[str] = Counter()

    def wrote(self, write: Write) -> None:
        kind, metadata = write.kind.kind, write.metadata
        self._actions[action_of(write)] += 1
        if metadata is None or write.call.verb != "patch":
            return
        if metadata.uid in self.kinds or len(self.kinds) < _OBJECTS_FOLLOWED:
            self.kinds[metadata.uid] = kind
            self._written.append((metadata.uid, metadata.resource_version))
            if before := self._answers.get(metadata.uid):
                old, new = map(msgspec.json.decode, (before, write.answer))
                self._between_answers.update(_fields(kind, write.key, old, new))
            self._answers[metadata.uid] = write.answer

    def saw(self, key: Key, old: Any, new: Any) -> None:
        """Whose change it was is settled later: an event can overtake its write's answer."""
        version = new.metadata.uid, new.metadata.resource_version
        if all(version != seen for seen, _ in self._seen):  # else from a second informer
            fields = _fields(self.kinds[version[0]], key, to_dict(old), to_dict(new))
            self._seen.append((version, list(fields)))

    def contested(self) -> str:
        """The fields that both we and somebody else keep changing; empty if there are none."""
        return _name(self._changed(by_us=True) & self._changed(by_us=False))

    def restless(self) -> str:
        """The fields that we keep changing. Answers show those that no cached class has."""
        return _name(self._changed(by_us=True)) or _name(self._between_answers)

    def commonest_write(self) -> str:
        return self._actions.most_common(1)[0][0]

    def _changed(self, *, by_us: bool) -> Counter[Field]:
        changes = (fields for version, fields in self._seen if (version in self._written) == by_us)
        return Counter(field for fields in changes for field in fields)


def _fields(kind: str, key: Key, old: Any, new: Any) -> Iterator[Field]:
    paths = [path for path in differing_paths(old, new) if not path.startswith(BOOKKEEPING)]
    for path in paths[:_PATHS_PER_CHANGE]:
        yield Field(kind, key, "data" if kind == "Secret" and path.startswith("data.") else path)


def _name(counts: Counter[Field]) -> str:
    fields = [field for field, count in counts.most_common() if count >= _REPEATS]
    if not fields:
        return ""
    kind, key, _ = fields[0]
    paths = [field.path for field in fields if (field.kind, field.key) == (kind, key)]
    return f"{', '.join(paths[:_FIELDS_NAMED])} of {kind} {key}"
