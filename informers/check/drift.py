"""Delete a child or edit one of its fields, and see whether the operator puts it right."""

import base64
import contextlib
import dataclasses
import itertools
import re
from collections.abc import Iterator
from typing import Any

from informers.check.admin import Refused
from informers.check.leaves import Path, dotted, flatten, locate
from informers.check.readiness import has_ended, is_in_motion
from informers.check.reference import Difference
from informers.check.run import Run
from informers.check.scenario import Inconclusive, Lessons, Scenario, is_made_once, names_made_once
from informers.check.states import MADE_ANEW, OUTSIDE, Item, State, are_numbered_alike
from informers.check.symptoms import Symptom, Wrong, of_differences, of_failure

_EDITS_OF_A_CHILD = 4
# Editing the field that identifies an item adds another, which is not the operator's to remove.
_EDITED_IN_A_KEYED_LIST = ("image", "value", "targetPort")
_WITH_FIXED_CHOICES = ("kind", "apiGroup", "apiVersion", "protocol", "operator", "effect")
_QUANTITY = re.compile(r"(\d+)((\.\d+)?[A-Za-z]{0,2})")
_FINALIZER_OF_KUBERNETES = re.compile(r"([\w.]+\.)?(kubernetes|k8s)\.io/")
_NOT_EDITED = ("apiVersion", "kind", "metadata", "status", "type", "immutable", "roleRef")


class Drift(Scenario):
    sort, problem = "drift", "unhealed-drift"

    def __init__(self, lessons: Lessons, stage: int, kind: str, name: str, path: Path) -> None:
        what = (
            f"{dotted(path)} of {kind} {name} was edited" if path else f"{kind} {name} was deleted"
        )
        super().__init__(lessons, f"{what}, after {lessons.stages[stage]}.", stage)
        self._kind, self._name, self._path = kind, name, path

    async def play(self, run: Run) -> None:
        for stage in range(self.stage + 1):
            await self.go_through(run, stage)
        await run.operator.ask("catch-up")
        at_rest = await run.settle(
            lambda state: not any(is_in_motion(e.raw) for e in state if e.raw)
        )
        children = self._children(run, at_rest)
        if not children:
            raise Inconclusive
        child, run.is_disturbed = children[0], True
        await self._tamper(run, child)

        def wrong(state: State) -> list[Difference]:
            return self._unhealed(run, children, state) or self._stale_copies(run, state)

        if differences := wrong(await run.settle(lambda state: not wrong(state))):
            raise Wrong(self._judge_drift(run, child, differences))
        if failing := run.operator.pulse.failing:
            raise Wrong(of_failure(failing[0], self.problem))

    def _unhealed(self, run: Run, children: list[Item], state: State) -> list[Difference]:
        child, path = children[0], self._path
        spot, alike = (self._kind, self._name, path), self._children(run, state)
        same = [each for each in alike if each.uid == child.uid]
        if not path:
            count = len(alike) - len(same)
            return [Difference(spot, len(children), count, child)] * (count < len(children))
        right, values = child.leaves[path], (each.leaves.get(path) for each in same)
        return [Difference(spot, right, each, child) for each in values if each != right]

    def _stale_copies(self, run: Run, state: State) -> list[Difference]:
        """A password that is made again must reach its copies, but for those made only once."""
        once = names_made_once(run, state) - {(self._kind, self._name)}
        broken = run.reference.broken_links(self.stage, state)
        return [e for e in broken if e.other and once.isdisjoint([e.spot[:2], e.other[:2]])]

    def _judge_drift(self, run: Run, child: Item, differences: list[Difference]) -> Symptom:
        pulse, hide = run.operator.pulse, run.secrets.hide
        found = of_differences(self.problem, self.stage, differences, pulse.failing, hide)
        causes, fix = found.causes | {("drift", self._kind, self._name)}, found.fix
        if differences[0].other:
            fix = "It came back with a new value. Write that to each copy in every reconcile."
        if has_ended(child.raw):
            fix = "It had finished. If it need not run again, there is nothing to do."
        # An object without an owner is not a child.
        is_hint = bool(pulse.answers) or not child.owners or has_ended(child.raw)
        return dataclasses.replace(found, causes=causes, is_hint=is_hint, fix=fix)

    def _children(self, run: Run, state: State) -> list[Item]:
        alike = (each for each in state if each.kind == self._kind and not each.is_sample)
        return [e for e in alike if run.reference.name_of(e.kind, e.name) == self._name]

    async def _tamper(self, run: Run, child: Item) -> None:
        try:
            if not self._path:
                return await _delete(run, child)
            if (found := locate(child.raw, self._path)) is None:
                raise Inconclusive
            steps, value = found
            pointer = "".join("/" + str(s).replace("~", "~0").replace("/", "~1") for s in steps)
            is_encoded = child.kind == "Secret" or self._path[0] == "binaryData"
            edited = base64.b64encode(b"edited").decode() if is_encoded else _edited(value)
            change = {"op": "replace", "path": pointer, "value": edited}
            await run.world.admin.patch(child.url, [change])
        except Refused:
            raise Inconclusive from None


async def _delete(run: Run, child: Item) -> None:
    """Kubernetes keeps a volume claim while a Pod uses it, and no operator could replace it."""
    admin = run.world.admin
    await admin.delete(child.url)
    finalizers = (await admin.get(child.url) or {}).get("metadata", {}).get("finalizers")
    if finalizers and all(map(_FINALIZER_OF_KUBERNETES.match, finalizers)):
        same = {"op": "test", "path": "/metadata/uid", "value": child.uid}
        free = {"op": "add", "path": "/metadata/finalizers", "value": []}
        with contextlib.suppress(Refused):  # it has gone, and been made again
            await admin.patch(child.url, [same, free])


def _edited(value: Any) -> Any:
    if not isinstance(value, str):
        return not value if isinstance(value, bool) else value + 1
    quantity = _QUANTITY.fullmatch(value)
    return f"{int(quantity[1]) + 1}{quantity[2]}" if quantity else f"{value}x"


def drifts(lessons: Lessons, run: Run) -> Iterator[Scenario]:
    """`run` is the first undisturbed one. Each child is tried after the last step that has it."""
    done = set()
    for stage in (each for each in reversed(range(run.deletion)) if each not in lessons.answered):
        for child in run.states[stage]:
            group = child.kind, run.reference.name_of(child.kind, child.name)
            is_child = not (child.is_sample or child.kind == OUTSIDE)
            is_new = group not in done and not run.reference.ignored(child.kind, child.name)
            done.add(group)
            if is_child and is_new and not _is_superseded(child, run.states[stage], run.states[0]):
                for path in [(), *_editable(run, child)]:
                    yield Drift(lessons, stage, *group, path)


def _is_superseded(child: Item, state: State, first: State) -> bool:
    """An old revision need not come back. If it is none, its newer sibling stands in for it."""
    old = {each.uid for each in first}
    newer = (each for each in state if each.uid not in old)
    return child.uid in old and any(are_numbered_alike(child, each) for each in newer)


def _editable(run: Run, child: Item) -> list[Path]:
    """Some of the fields that the operator has set, from as many different parts as it can."""
    if is_made_once(run, child) or child.kind in ("Pod", "Job"):
        return []
    entries = child.raw["metadata"].get("managedFields", ())
    whole = {name for each in entries for name in _owned_whole(each["fieldsV1"])}
    parts: dict[Path, list[Path]] = {}
    for write in run.journal.writes:
        if write.answer.get("metadata", {}).get("uid") == child.uid and not write.is_background:
            for path in flatten(write.sent):
                path = ("data", *path[1:]) if path[0] == "stringData" else path
                may_edit = _may_edit(run, child, path, whole)
                if may_edit and path not in parts.setdefault(path[:2], []):
                    parts[path[:2]].append(path)
    ranked = sorted(
        (rank, n, p) for n, ps in enumerate(parts.values()) for rank, p in enumerate(ps)
    )
    return [path for _, _, path in ranked[:_EDITS_OF_A_CHILD]]


def _may_edit(run: Run, child: Item, path: Path, whole: set[str]) -> bool:
    lists = {name for name, inner in itertools.pairwise(path) if inner.startswith("[")}
    is_keyed = lists and lists.isdisjoint(whole)
    where = child.kind, child.name, path
    return not (
        path not in child.leaves
        or path == MADE_ANEW
        or (path[0] in _NOT_EDITED and path[:2] != ("metadata", "annotations"))
        or "matchLabels" in path
        or path[-3:-1] == ("metadata", "labels")
        or (is_keyed and path[-1] not in _EDITED_IN_A_KEYED_LIST)
        or (lists and path[-1] in _WITH_FIXED_CHOICES)
        or any(mark in str(child.leaves[path]) for mark in ("<time>", "<uid"))
        or "informers/" in path[-1]
        or run.reference.varies(*where)
        or run.reference.ignored(*where)
    )


def _owned_whole(fields: dict[str, Any]) -> Iterator[str]:
    """The names of the fields that an apply replaces in one piece, such as a Role's `rules`."""
    for name, inner in fields.items():
        yield from _owned_whole(inner) if inner else [name.removeprefix("f:")]
