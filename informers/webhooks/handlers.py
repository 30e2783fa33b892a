"""A declared validator or mutator, with its options checked."""

import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypedDict, get_args

from informers.client.codec import codec_for
from informers.controller.declaration import handler_problem
from informers.errors import UsageError
from informers.objects import LabelSelector, ResourceType, is_dns_label
from informers.objects.durations import whole_seconds
from informers.objects.selectors import Labels, label_selector_text
from informers.webhooks.admission import Admission, Operation

Role = Literal["mutate", "validate"]
Function = Callable[[Admission[Any]], Awaitable[Any]]
_LONGEST_TIMEOUT = 30


class AdmissionOptions(TypedDict, total=False):
    operations: Sequence[Operation]
    subresources: Sequence[str]
    labels: Labels
    namespaces: Sequence[str] | LabelSelector | None
    match_conditions: Sequence[str] | Mapping[str, str]
    failure_policy: Literal["Fail", "Ignore"]
    timeout: int | timedelta


@dataclass(frozen=True, kw_only=True)
class Handler:
    role: Role
    name: str
    """The webhook's name, which a requester sees in a refusal."""
    cls: type
    kind: ResourceType
    function: Function
    operations: list[str]
    subresources: list[str]
    labels: LabelSelector
    namespaces: list[str] | LabelSelector | None
    match_conditions: dict[str, str]
    failure_policy: str
    timeout: int

    @property
    def path(self) -> str:
        return f"/{self.role}/{self.name}"


def declare_handler(
    role: Role, cls: type, function: Function, options: AdmissionOptions, taken: Collection[str]
) -> Handler:
    """`taken` holds the names of the other handlers. Raises `UsageError` for a bad option."""
    if unknown := options.keys() - AdmissionOptions.__annotations__.keys():
        raise TypeError(f"a validator or mutator takes no keyword argument {min(unknown)!r}")
    if problem := handler_problem(function, "request"):
        raise UsageError(f"{'validator' if role == 'validate' else 'mutator'}: {problem}")
    kind = codec_for(cls).kind
    policy = options.get("failure_policy", "Fail")
    timeout = whole_seconds(options.get("timeout", 10))
    if str(policy).capitalize() not in ("Fail", "Ignore"):
        raise UsageError(f"failure_policy must be 'Fail' or 'Ignore', not {policy!r}")
    if timeout not in range(1, _LONGEST_TIMEOUT + 1):
        raise UsageError(f"timeout must be 1 to {_LONGEST_TIMEOUT} whole seconds, not {timeout!r}")
    return Handler(
        role=role,
        name=_unique_name(function, kind, taken),
        cls=cls,
        kind=kind,
        function=function,
        operations=_operations(role, options.get("operations", ("CREATE", "UPDATE"))),
        subresources=_subresources(options.get("subresources", ())),
        labels=checked_selector(options.get("labels")),
        namespaces=_namespaces(options.get("namespaces")),
        match_conditions=_conditions(options.get("match_conditions", ())),
        failure_policy=policy.capitalize(),
        timeout=int(timeout),
    )


def as_label(text: str) -> str:
    """`text` as a DNS label, with room for a suffix."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower())[:50].strip("-")


def checked_selector(labels: Labels) -> LabelSelector:
    selector = LabelSelector.parse(label_selector_text(labels))
    if any(each.operator in ("Gt", "Lt") for each in selector.match_expressions):
        raise UsageError(f"a webhook cannot select with < or >, as in {str(selector)!r}")
    return selector


def _unique_name(function: Function, kind: ResourceType, taken: Collection[str]) -> str:
    word = as_label(getattr(function, "__name__", "")) or "handler"
    domain = f"{kind.plural}.{kind.group or 'core'}"
    name, number = f"{word}.{domain}", 1
    while name in taken:
        number += 1
        name = f"{word}-{number}.{domain}"
    return name


def _listed(words: Sequence[str]) -> list[str]:
    return [words] if isinstance(words, str) else list(dict.fromkeys(words))


def _operations(role: Role, given: Sequence[str]) -> list[str]:
    known = get_args(Operation) if role == "validate" else ("CREATE", "UPDATE")
    operations = [str(each).upper() for each in _listed(given)]
    if not operations or not set(operations) <= set(known):
        who = "a validator" if role == "validate" else "a mutator"
        raise UsageError(f"the operations of {who} are some of {known}, not {given!r}")
    return operations


def _subresources(given: Sequence[str]) -> list[str]:
    names = _listed(given)
    if not all(name == "" or is_dns_label(name) for name in names):
        raise UsageError(f"subresources takes names such as 'status', not {given!r}")
    return names or [""]


def _namespaces(given: Sequence[str] | LabelSelector | None) -> list[str] | LabelSelector | None:
    if given is None or isinstance(given, LabelSelector):
        return None if given is None else checked_selector(given)
    if isinstance(given, str | Mapping) or not given or not all(map(is_dns_label, given)):
        raise UsageError(f"namespaces takes a list of names or a LabelSelector, not {given!r}")
    return list(given)


def _conditions(given: Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    if not isinstance(given, Mapping):
        given = {f"condition-{number}": each for number, each in enumerate(_listed(given), 1)}
    if not all(isinstance(each, str) and each.strip() for each in given.values()):
        raise UsageError("match_conditions takes CEL expressions, as a list or by name")
    return dict(given)
