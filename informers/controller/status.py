"""Work out the status that a reconcile has staged, and write it if it says something new."""

import re
from collections.abc import Collection, Sequence
from typing import Any

from informers.client.errors import Conflict, InvalidRequest, NotFound
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration, status_class
from informers.controller.writes import judged
from informers.errors import UsageError
from informers.objects import (
    Condition,
    InvalidObject,
    Struct,
    Unstructured,
    from_dict,
    replace,
    resource_type,
    to_dict,
    with_condition,
)
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.convert import includes, to_plain
from informers.objects.metadata import is_older
from informers.objects.struct import fields_of, no_such_field, per_class

Json = dict[str, Any]
_FLUSH_TRIES = 5
_OBSERVED = "observedGeneration"
_FILLED_BY_US = re.compile(
    r"status\.(observedGeneration|conditions\[\]\.(observedGeneration|lastTransitionTime|message|reason))"
)


class StatusWriter:
    """Learns from the server's refusals what the kind's schema lacks, and then does without."""

    def __init__(self, declared: Declaration) -> None:
        self._cluster, self._source = declared.cluster, declared.source
        self._has_subresource = True
        self._unknown: set[str] = set()
        """Such as `conditions[].observedGeneration`."""

    async def flush(self, attempt: Attempt) -> None:
        """Write what is staged, also if the object has changed, so as not to end a long step."""
        source, uid = self._source, attempt.latest.metadata.uid
        assert source is not None
        cached, known = source.cached(attempt.key), attempt.latest.metadata.resource_version
        is_same = cached is not None and cached.metadata.uid == uid
        if is_same and is_older(known, cached.metadata.resource_version):
            attempt.latest = cached
        for tries_left in reversed(range(_FLUSH_TRIES)):
            fields, conditions = attempt.status or {}, attempt.conditions
            try:
                attempt.has_flushed |= await self.write(attempt, observed=False)
                break
            except Conflict:
                api = self._cluster.connection.api
                live = await api.read(source.kind, attempt.key, by_list=True)
                if not (tries_left and live and live["metadata"]["uid"] == uid):
                    raise
                attempt.latest = from_dict(source.spec.cls, live)
        # Another of the reconcile's tasks may have staged more while we waited for the answer.
        staged = (attempt.status or {}).items()
        attempt.status = {k: v for k, v in staged if k not in fields or fields[k] is not v} or None
        attempt.conditions = tuple(each for each in attempt.conditions if each not in conditions)
        # There is room for only so many changes to be judged when the reconcile ends.
        causes = ((judged(*each, attempt.writes), each) for each in attempt.woken_by)
        attempt.woken_by = tuple(each for c, each in causes if not (c.is_echo and c.uid == uid))

    async def write(self, attempt: Attempt, *, observed: bool) -> bool:
        """Whether there was anything new. With `observed`, also sets `observedGeneration`."""
        before = attempt.latest
        while (wanted := self._wanted(attempt, observed)) is not before:
            try:
                subresource = "status" if self._has_subresource else ""
                stored = await self._cluster.patch(before, wanted, subresource=subresource)
            except InvalidRequest as refusal:
                if not self._learn_fields(refusal):
                    raise
            except NotFound as missing:
                if not await self._learn_subresource(before):
                    raise Conflict(f"{missing}: it has been deleted", status=404) from None
            else:
                # The main resource ignores the status once the CRD has gained the subresource.
                ignored = stored.metadata.resource_version == before.metadata.resource_version
                if self._has_subresource or not (ignored and await self._learn_subresource(before)):
                    attempt.own_generations += not (self._has_subresource or ignored)
                    return True
        return False

    def _learn_fields(self, refusal: InvalidRequest) -> bool:
        paths = (re.sub(r"\[\d+\]", "[]", path) for path in refusal.unknown_fields)
        learnt = {found[1] for path in paths if (found := _FILLED_BY_US.fullmatch(path))}
        is_news = not learnt <= self._unknown
        self._unknown |= learnt
        return is_news

    async def _learn_subresource(self, obj: Any) -> bool:
        had = self._has_subresource
        kind = resource_type(type(obj))
        self._has_subresource = not await self._cluster.connection.api.discovery.lacks_status(kind)
        return self._has_subresource != had

    def _wanted(self, attempt: Attempt, observed: bool) -> Any:
        """The object with all that was staged; the very same, if there is nothing new to say."""
        obj = attempt.latest
        cls, kind, status_type = type(obj), resource_type(type(obj)), status_class(type(obj))
        generation = (attempt.object or obj).metadata.generation + attempt.own_generations
        built_in = (kind.api, kind.kind) in BUILTIN_KINDS
        body = to_dict(obj)
        stored = body["status"] if isinstance(body.get("status"), dict) else {}
        try:
            status = stored | to_plain(attempt.status or {})
        except TypeError as error:
            raise UsageError(f"ctx.set_status {error}") from None
        # On a built-in kind, that field tells how far Kubernetes' own controller has come.
        has_field = not status_type or hasattr(status_type, "observed_generation")
        observed = observed and not built_in and has_field and _OBSERVED not in self._unknown
        if observed and generation and _OBSERVED in stored:
            status[_OBSERVED] = generation
        current = generation or None
        conditions = [replace(each, observed_generation=current) for each in attempt.conditions]
        # A schema may lack the fields that we add, so their absence is no reason to write.
        if _says_the_same(obj, body, self._with(status, conditions, fill_in=False), built_in):
            return obj
        status = self._with(status, conditions, fill_in=True)
        if observed and generation:
            status[_OBSERVED] = generation
        if not self._has_subresource:
            status = _at_next_generation(status, obj.metadata.generation)
        return _with_status(cls, body, status)

    def _with(self, status: Json, conditions: Sequence[Condition], *, fill_in: bool) -> Json:
        """Works on JSON, so as to keep the fields of conditions that `Condition` lacks."""
        for condition in conditions:
            stored = status["conditions"] if isinstance(status.get("conditions"), list) else []
            old = next((each for each in stored if _type_of(each) == condition.type), None)
            new = _updated(old, condition)
            absent = {path.removeprefix("conditions[].") for path in self._unknown if "[" in path}
            if old is not None and not fill_in:
                absent |= {_OBSERVED, "lastTransitionTime"} - old.keys()
            new = _without(new, absent)
            merged = [new if each is old else each for each in stored] if old else [*stored, new]
            status = status | {"conditions": merged}
        return status


def wire_names(cls: type, names: Sequence[str]) -> list[str]:
    if issubclass(cls, Unstructured) and not status_class(cls):
        return [re.sub(r"_([a-z])", lambda match: match[1].upper(), name) for name in names]
    status = status_class(cls)
    if status is None:
        raise UsageError(
            f"{cls.__name__} declares no status: add a `status` field that is a Struct"
        )
    known = _wire_names_of(status)
    try:
        return [known[name] for name in names]
    except KeyError as unknown:
        raise UsageError(no_such_field(status, unknown.args[0])) from None


@per_class
def _wire_names_of(status: type[Struct]) -> dict[str, str]:
    return {each.name: each.wire_name for each in fields_of(status)}


def stored_condition(obj: Any, type: str) -> Condition | None:
    """An object that is set aside may hold anything in its status."""
    status = to_dict(obj).get("status")
    conditions = status.get("conditions") if isinstance(status, dict) else None
    listed = conditions if isinstance(conditions, list) else ()
    return _as_condition(next((each for each in listed if _type_of(each) == type), None))


def _type_of(condition: Any) -> Any:
    return condition.get("type") if isinstance(condition, dict) else None


def _as_condition(stored: Json | None) -> Condition | None:
    try:
        return from_dict(Condition, stored) if stored else None
    except InvalidObject:
        return None


def _updated(old: Json | None, condition: Condition) -> Json:
    (updated,) = with_condition(list(filter(None, [_as_condition(old)])), condition)
    new = {**(old or {}), **to_dict(updated)}
    # Built-in kinds drop an empty message.
    return _without(new, ["message"]) if old and not (new["message"] or "message" in old) else new


def _without(fields: Json, names: Collection[str]) -> Json:
    return {name: value for name, value in fields.items() if name not in names}


def _at_next_generation(status: Json, generation: int) -> Json:
    """Without the subresource this write raises the generation, yet outdates nothing."""

    def raised(fields: Any) -> Any:
        is_current = isinstance(fields, dict) and fields.get(_OBSERVED) == generation
        return fields | {_OBSERVED: generation + 1} if is_current else fields

    if isinstance(conditions := status.get("conditions"), list):
        status = status | {"conditions": list(map(raised, conditions))}
    return raised(status)  # type: ignore[no-any-return]


def _with_status(cls: type, body: Json, status: Json) -> Any:
    # A class decides for itself whether None unsets a field or is its value.
    kept = {name: value for name, value in status.items() if status_class(cls) or value is not None}
    return from_dict(cls, {**body, "status": kept})


def _says_the_same(obj: Any, body: Json, status: Json, built_in: bool) -> bool:
    stored = body.get("status") or {}
    if status == stored:
        return True
    wanted = _with_status(type(obj), body, status)
    # Built-in kinds drop zero values and custom ones fill in defaults: no write would undo that.
    if status_class(type(obj)) and (built_in or includes(stored, status)):
        return _read_alike(obj.status, wanted.status)
    return bool((to_dict(wanted).get("status") or {}) == stored)


def _read_alike(old: Any, new: Any) -> bool:
    """Equal, if an unset field counts as its default."""
    if old == new:
        return True
    if isinstance(old, Struct) and type(new) is type(old):
        names = (each.name for each in fields_of(type(old)))
        return all(_read_alike(getattr(old, name), getattr(new, name)) for name in names)
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_read_alike(old[k], new[k]) for k in old)
    both_lists = isinstance(old, tuple | list) and isinstance(new, tuple | list)
    return both_lists and len(old) == len(new) and all(map(_read_alike, old, new))
