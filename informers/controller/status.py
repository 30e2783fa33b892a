"""Work out the status that a reconcile has staged."""

import re
from collections.abc import Sequence
from typing import Any

from informers.controller.attempt import Attempt
from informers.controller.declaration import status_class
from informers.controller.outcomes import as_text, explanation_of
from informers.errors import InformersError, UsageError
from informers.objects import (
    Condition,
    Struct,
    Unstructured,
    from_dict,
    replace,
    resource_type,
    to_dict,
    with_condition,
)
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.convert import to_plain
from informers.objects.difference import includes
from informers.objects.struct import fields_of


def wire_names(cls: type, names: Sequence[str]) -> list[str]:
    if issubclass(cls, Unstructured):
        return [re.sub(r"_([a-z])", lambda match: match[1].upper(), name) for name in names]
    status = status_class(cls)
    if status is None:
        raise UsageError(
            f"{cls.__name__} declares no status: add a `status` field that is a Struct"
        )
    known = {each.name: each.wire_name for each in fields_of(status)}
    if unknown := [name for name in names if name not in known]:
        raise UsageError(f"{status.__name__} has no field {unknown[0]}, only {', '.join(known)}")
    return [known[name] for name in names]


def condition_for(type: str, error: BaseException | None) -> Condition:
    """What the controller's own condition says about a reconcile that ended this way."""
    if error is None:
        return Condition(type=type, status="True", reason="Reconciled", message="")
    if explained := explanation_of(error):
        reason, message = explained.reason, explained.message
    else:
        reason, message = "ReconcileError", describe(error)
    return Condition(type=type, status="False", reason=reason, message=as_text(message, 1024))


def describe(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(dict.fromkeys(map(describe, error.exceptions)))
    try:
        text = str(error)
    except Exception:  # a user's `__str__` may raise anything
        return type(error).__name__
    named = f"{type(error).__name__}: {text}".removesuffix(": ")
    return text if isinstance(error, InformersError) else named


def conditions_of(obj: Any) -> list[Condition]:
    status = to_dict(obj).get("status") or {}
    return [from_dict(Condition, each) for each in status.get("conditions") or ()]


def with_staged_status(attempt: Attempt, *, observed: bool) -> Any:
    """The object with all that was staged; equal to it, if there is nothing new to say."""
    obj, staged = attempt.latest, dict(attempt.status or {})
    cls, kind, status_type = type(obj), resource_type(type(obj)), status_class(type(obj))
    generation = attempt.object.metadata.generation
    built_in = (kind.api, kind.kind) in BUILTIN_KINDS
    # On a built-in kind, that field tells how far Kubernetes' own controller has come.
    observed = observed and not built_in
    if observed and generation and (not status_type or hasattr(status_type, "observed_generation")):
        staged["observed_generation"] = generation
    body = to_dict(obj)
    status = dict(body.get("status") or {})
    status |= zip(wire_names(cls, list(staged)), to_plain(list(staged.values())), strict=True)
    for condition in attempt.conditions:
        condition = replace(condition, observed_generation=generation or None)
        status["conditions"] = _with(status.get("conditions") or [], condition)
    stored = body.get("status") or {}
    if status == stored:
        return obj
    wanted = from_dict(cls, {**body, "status": {k: v for k, v in status.items() if v is not None}})
    # Built-in kinds drop zero values and custom ones fill in defaults: no write would undo that.
    if status_type and (built_in or includes(stored, status)):
        return obj if _read_alike(obj.status, wanted.status) else wanted
    return wanted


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


def _with(stored: list[dict[str, Any]], condition: Condition) -> list[dict[str, Any]]:
    """Works on JSON, so as to keep the fields of conditions that `Condition` lacks."""
    old = next((each for each in stored if each.get("type") == condition.type), None)
    (updated,) = with_condition([from_dict(Condition, old)] if old else [], condition)
    if old is None:
        return [*stored, to_dict(updated)]
    new = {**old, **to_dict(updated)}
    if not (new.get("message") or "message" in old):
        new.pop("message", None)
    return [new if each is old else each for each in stored]
