"""Vary one field of a sample at a time, to the edges that its schema allows."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from informers.check.admin import Refused
from informers.check.messages import Failure, Json, Kind
from informers.check.run import Run
from informers.check.samples import Sample, latest
from informers.check.scenario import Inconclusive, Lessons, Scenario
from informers.check.states import State
from informers.check.symptoms import Symptom, Wrong, failure_line, of_failure, symptom
from informers.check.world import World

_ABSENT: Any = object()
_LONGEST_NAMES = (253, 63)
_LONGEST_TEXT = 4096
_LIMITS_OF_A_TYPE = 2**31 - 1
_MOST_PODS = 20
_QUOTAS = Kind("v1", "ResourceQuota", "resourcequotas", True)
_EMPTY: Json = {"string": "", "array": [], "object": {}, "integer": 0, "number": 0}


class Change(NamedTuple):
    steps: tuple[str | int, ...]
    value: Any
    words: str
    constraint: str
    """What rules this value out."""
    is_a_choice: bool = False

    @property
    def field(self) -> str:
        return "".join(f"[{s}]" if isinstance(s, int) else f".{s}" for s in self.steps)[1:]


class Varied(Scenario):
    sort, reads_are_hints = "varied", True

    def __init__(self, lessons: Lessons, original: Sample, sample: Sample, change: Change) -> None:
        version = f" in {sample.kind.api}" * (sample.kind != original.kind)
        what = f"with {change.field} {change.words}" if change.steps else "as it is"
        super().__init__(lessons, f"{original} was created{version} {what}.")
        self._original, self._sample, self.change = original, sample, change

    async def play(self, run: Run) -> None:
        run.is_disturbed = True
        stored = await self._create(run)
        for version, text in await run.world.ask_webhooks("trip", stored, list[tuple[str, str]]):
            raise Wrong(symptom("round-trip", text, version))
        await run.check_webhooks()
        run.states[0] = await run.settle(is_brief=True)
        self._judge_failures(run)
        if self.lessons.can_delete:
            await run.advance(run.deletion)
            await run.settle(run.is_deleted, is_brief=True)
            run.states[run.deletion] = await self._end(run)
            self._judge_failures(run)

    async def _end(self, run: Run) -> State:
        """A choice may decide whether things are kept, so the garbage must be gone by then."""
        return await run.settle(is_brief=True) if self.change.is_a_choice else await run.snapshot()

    async def _create(self, run: Run) -> Json:
        change, samples = self.change, latest(run.world.steps)
        body = _with(self._sample.body, change)
        varied = dataclasses.replace(self._sample, body=body)
        if isinstance(change.value, int | float) and change.value > _MOST_PODS:
            await self._limit_pods(run)
        stored: Json = {}
        for sample in sorted(samples, key=lambda each: each.is_reconciled):
            is_varied = sample.identity == self._original.identity
            try:
                answer = await run.put(varied if is_varied else sample)
            except Refused:
                if is_varied:
                    raise Inconclusive from None
            else:
                stored = answer if is_varied else stored
        return stored

    async def _limit_pods(self, run: Run) -> None:
        """The number may be one of replicas."""
        metadata = {"name": "informers-check", "namespace": self._sample.namespace or "default"}
        quota = {"apiVersion": "v1", "kind": _QUOTAS.kind, "metadata": metadata}
        await run.put(Sample(_QUOTAS, quota | {"spec": {"hard": {"pods": _MOST_PODS}}}, False))

    def _judge_failures(self, run: Run) -> None:
        if failing := run.operator.pulse.failing:
            is_deleting = run.deletion in run.first_write
            raise Wrong(*filter(None, (self._symptom(each, is_deleting) for each in failing)))

    def _symptom(self, failure: Failure, is_deleting: bool) -> Symptom | None:
        if not failure.is_ours:
            return of_failure(failure)
        if is_deleting and failure.status == 404:  # it cleans up what this input never made
            return of_failure(failure, "hung-deletion")
        if failure.status == 403:  # a missing right is reported as such, and the quota is ours
            return None
        field = self.change.field
        fix = f"Rule it out in the class, at {field}: {self.change.constraint}."
        return symptom("refused-child", failure_line(failure), field, is_hint=True, fix=fix)


async def variations(lessons: Lessons, world: World, states: dict[int, State]) -> list[Varied]:
    found = []
    stored = {
        (e.kind, e.raw["metadata"]["name"]): e.raw
        for s in states.values()
        for e in s
        if e.is_sample
    }
    for sample in latest(world.steps):
        forms = [sample]
        if obj := stored.get((sample.kind.kind, sample.name)):
            forms += await _in_other_versions(world, sample, obj)
        for form in forms:
            version = form.kind.api.rpartition("/")[2]
            versions = (each for each in world.versions_of(form.kind) if each["name"] == version)
            schema: Json = next((each["schema"]["openAPIV3Schema"] for each in versions), {})
            changes = [Change((), None, "", "")] * (len(forms) > 1)
            if form is sample and sample.is_reconciled:
                changes += _long_names(sample)
            for name, part in schema.get("properties", {}).items():
                if name not in ("apiVersion", "kind", "metadata", "status"):
                    is_required = name in schema.get("required", ())
                    changes += _changes(part, form.body.get(name, _ABSENT), (name,), is_required)
            found += [Varied(lessons, sample, form, each) for each in changes]
    return sorted(found, key=lambda each: len(each.change.steps))


async def _in_other_versions(world: World, sample: Sample, stored: Json) -> list[Sample]:
    forms = []
    for obj in [stored, *await world.ask_webhooks("versions", stored, list[Json])]:
        if obj["apiVersion"] != sample.kind.api and world.webhooks:
            kind = msgspec.structs.replace(sample.kind, api=obj["apiVersion"])
            body = {name: part for name, part in obj.items() if name != "status"}
            forms.append(
                Sample(kind, body | {"metadata": sample.body["metadata"]}, sample.is_reconciled)
            )
    return forms


def _long_names(sample: Sample) -> Iterator[Change]:
    rule = 'ValidationRule("self.metadata.name.size() <= N"), with room for what children add to it'
    for length in _LONGEST_NAMES:
        name = sample.name.ljust(length, "x")
        yield Change(("metadata", "name"), name, f"{length} characters long", rule)


def _changes(
    schema: Json, value: Any, steps: tuple[str | int, ...], is_required: bool
) -> Iterator[Change]:
    if value is not _ABSENT and not is_required:
        yield Change(steps, _ABSENT, "absent", "give it no default, so that it is required")
    usual = schema.get("default", _ABSENT) if value is _ABSENT else value
    seen = [usual]
    for change in _edges(schema, steps):
        if change.value not in seen:
            seen.append(change.value)
            yield change
    if isinstance(usual, list) and usual and isinstance(schema.get("items"), dict):
        yield from _changes(schema["items"], usual[0], (*steps, 0), True) if value is usual else ()
    elif isinstance(usual, dict):
        for name, part in schema.get("properties", {}).items():
            inner = _ABSENT if value is _ABSENT else value.get(name, _ABSENT)
            yield from _changes(part, inner, (*steps, name), name in schema.get("required", ()))
        if (
            isinstance(part := schema.get("additionalProperties"), dict)
            and usual
            and value is usual
        ):
            name = next(iter(usual))
            yield from _changes(part, usual[name], (*steps, name), True)


def _edges(schema: Json, steps: tuple[str | int, ...]) -> Iterator[Change]:
    kind = schema.get("type", "integer" if schema.get("x-kubernetes-int-or-string") else "")
    if choices := schema.get("enum", [False, True] if kind == "boolean" else []):
        for each in filter(lambda each: each is not None, choices):
            text = msgspec.json.encode(each).decode()
            yield Change(steps, each, f"set to {text}", "remove this choice", is_a_choice=True)
        return
    if kind in ("integer", "number"):
        for word, sign, limit in (("minimum", 1, "ge"), ("maximum", -1, "le")):
            if word in schema and abs(bound := schema[word]) < _LIMITS_OF_A_TYPE:
                if schema.get(f"exclusive{word.title()}"):
                    bound += sign * (1 if kind == "integer" else 1e-6)
                yield Change(steps, bound, f"at its {word}, {bound}", f"narrow Meta({limit}=...)")
        if schema.get("minimum", 0) <= 0 <= schema.get("maximum", 0):
            yield Change(steps, 0, "zero", "Meta(ge=1)")
    elif kind in _EMPTY:
        least = any(schema.get(word) for word in ("minLength", "minItems", "required"))
        if not least:
            yield Change(steps, _EMPTY[kind], "empty", "Meta(min_length=1)")
        for word, option in (("minLength", "min_length"), ("maxLength", "max_length")):
            if 0 < (length := schema.get(word, 0)) <= _LONGEST_TEXT:
                words = f"at its {word}, {length}"
                yield Change(
                    steps, "a" * length, words, f"narrow Meta({option}=...), or add a pattern"
                )


def _with(body: Json, change: Change) -> Json:
    body = copy.deepcopy(body)
    if change.steps:
        holder: Any = body
        for step in change.steps[:-1]:
            holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
        if change.value is _ABSENT:
            del holder[change.steps[-1]]
        else:
            holder[change.steps[-1]] = change.value
    return body
