"""What can be wrong with a run, in words, and the usual fix for each."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

from informers.check.leaves import dotted
from informers.check.messages import Failure
from informers.check.reference import Difference
from informers.check.states import OUTSIDE
from informers.text import shorten

_SHOWN, _LONGEST_VALUE = 8, 120

PROBLEMS = {
    "half-done": (
        "work that a crash interrupts is never finished",
        "Check each thing for itself in every reconcile. Record that work is done only after it "
        "is, and store a generated value before you use it.",
    ),
    "duplicate": (
        "something is made twice",
        "Derive its name from the owner and use ctx.apply, so that a second try finds the first.",
    ),
    "swallowed-error": (
        "a failed write is never tried again",
        "Let the exception leave the reconciler, which is then retried. Catch only what you "
        "expect, such as NotFound.",
    ),
    "stale-cache": (
        "a decision on a stale cache is never put right",
        "Put that informer in owns= or watches=, and do nothing final because a cache lacks an "
        "object: raise Blocked, or ask the server with ctx.cluster.get.",
    ),
    "missed-change": (
        "a change is missed while the operator is down",
        "Compare the spec with what exists, never with an earlier version in memory. Clean up "
        "in finalize=, which waits for the operator.",
    ),
    "old-uid": (
        "a new object is taken for the old one of its name",
        "Key what you remember or label by metadata.uid, and give children an owner.",
    ),
    "missing-watch": (
        "the state is right only after a restart, or in one order of events",
        "Put each informer that the reconciler reads in owns= or watches=, check that when= lets "
        "the change through, and keep nothing in memory that it needs.",
    ),
    "made-anew": (
        "a generated value is replaced",
        "Apply it with once=True, and use the object that comes back.",
    ),
    "needless-write": (
        "it writes although nothing has changed",
        "Use ctx.apply and ctx.set_status, which skip such writes, and set a time only once.",
    ),
    "unhealed-drift": (
        "a child stays deleted or edited",
        "Put its informer in owns=, and call ctx.apply for it in every reconcile.",
    ),
    "stuck-field": (
        "a field can be set, but not changed or unset",
        "Apply the whole child in every reconcile, and set a status field to None to remove it.",
    ),
    "leftover": (
        "something from an earlier step stays behind",
        "Pass prune=True, or delete what the spec no longer asks for.",
    ),
    "exception": (
        "the operator keeps failing",
        "Handle this case. For bad input, raise Terminal, or add a constraint to the class.",
    ),
    "refused-child": (
        "the server refuses what the operator makes of this input",
        "Add a constraint to the class, so that the user hears of it at once.",
    ),
    "round-trip": (
        "a conversion does not round-trip",
        "Make to_storage and from_storage undo each other, and carry over each shared field.",
    ),
    "undeclared-permission": (
        "the roles of `informers manifests` do not allow a request",
        "Declare it with permissions=.",
    ),
    "hot-loop": (
        "the operator never comes to rest",
        "Write only values that stay the same when nothing has changed.",
    ),
    "hung-deletion": (
        "a deletion never ends",
        "finalize may run again after any of its steps, so treat what is already gone as done. "
        "Pass finalize= in place of adding a finalizer yourself.",
    ),
    "left-behind": (
        "something outlives the samples",
        "Give it an owner with ctx.apply and owns= or owns_elsewhere=, or remove it in finalize=.",
    ),
    "blocked-loop": (
        "the event loop is blocked, and with it every other reconcile",
        "Await an async call there, or use asyncio.to_thread.",
    ),
    "changed-cache": (
        "a cached object is changed in place",
        "Cached objects are shared: build a new one with replace(), or copy the mapping.",
    ),
    "secret-leak": (
        "the value of a Secret is shown",
        "Show the Secret's name, and never its value.",
    ),
}
_FIXED_BY_APPLYING = ("duplicate", "made-anew", "unhealed-drift", "stuck-field", "leftover")
_FIX_OUTSIDE = (
    "In every reconcile, look the thing up by a name that is derived from the object. Then create, "
    "change or remove it, so that it matches the spec."
)


@dataclass(frozen=True)
class Symptom:
    problem: str
    lines: Sequence[str]
    causes: frozenset[Hashable]
    """Two symptoms that share one of these are reported as one finding."""
    is_hint: bool = False
    fix: str = ""
    """In place of the usual one."""


class Wrong(Exception):
    """A run has gone wrong, and its later steps would tell nothing new."""

    def __init__(self, *symptoms: Symptom) -> None:
        self.symptoms = symptoms


def symptom(
    problem: str, line: str, *cause: Hashable, is_hint: bool = False, fix: str = ""
) -> Symptom:
    return Symptom(problem, [line], frozenset([(problem, *cause)]), is_hint, fix)


def of_failure(failure: Failure, problem: str = "exception") -> Symptom:
    return Symptom(problem, [failure_line(failure)], frozenset([_cause_of(failure)]))


def failure_line(failure: Failure) -> str:
    place = f", at {failure.place}" if failure.place else ""
    return f"{failure.who} fails with {failure.text}{place}"


def of_differences(
    problem: str,
    stage: int,
    differences: Sequence[Difference],
    failing: Sequence[Failure],
    hide: Callable[[str], str],
) -> Symptom:
    # Almost every bug shows in the conditions, so they cannot tell one bug from another.
    telling = [each for each in differences if each.spot[2][:2] != ("status", "conditions")]
    ordered = sorted(telling or differences, key=lambda each: len(each.spot[2]) > 0)
    lines = [_in_words(each, hide) for each in ordered[:_SHOWN]]
    lines += [f"and {len(ordered) - _SHOWN} more differences"] * (len(ordered) > _SHOWN)
    causes = set(map(_cause_of, failing))
    for each in ordered:
        # A thing that is missing after one step, and too many after another, shows two bugs.
        causes |= {(each.spot, stage), (each.spot, _direction(each)), (problem, *each.spot[:2])}
    is_outside = problem in _FIXED_BY_APPLYING and all(e.spot[0] == OUTSIDE for e in ordered)
    lines += map(failure_line, failing)
    return Symptom(problem, lines, frozenset(causes), fix=_FIX_OUTSIDE * is_outside)


def _direction(difference: Difference) -> str:
    if difference.is_surplus or difference.right is None:
        return "extra"
    return "different" if difference.spot[2] and difference.found is not None else "missing"


def _cause_of(failure: Failure) -> Hashable:
    return failure.type, failure.place or failure.who


def _in_words(difference: Difference, hide: Callable[[str], str]) -> str:
    (kind, _, path), item = difference.spot, difference.item
    right, found = difference.right, difference.found
    if not path:
        if not found:
            return f"{item} is missing"
        if item.is_ending and not right:
            finalizers = ", ".join(item.raw["metadata"].get("finalizers", ()))
            return f"{item} keeps the finalizer {finalizers}"
        return (
            f"there are {found} like {item}, not {right}" if right else f"{item} should not exist"
        )
    where = f"{item}: {dotted(path)}"
    if other := difference.other:
        return f"{where} should hold {dotted(other[2])} of {other[0]} {other[1]}, and does not"
    is_secret = (kind == "Secret" and path[0] == "data") or (kind == OUTSIDE and "pass" in where)

    def shown(value: Any, stand_in: str) -> str:
        if value is None:
            return "absent"
        text = hide(
            json.dumps(hide(value) if isinstance(value, str) else value, ensure_ascii=False)
        )
        return stand_in if is_secret else shorten(text, _LONGEST_VALUE)

    return f"{where} is {shown(found, 'one value')}, and should be {shown(right, 'another')}"
