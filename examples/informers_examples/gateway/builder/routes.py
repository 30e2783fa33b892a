"""Translates one HTTPRoute, whichever listeners it then attaches to."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..api import HTTPRoute, RouteRule, ServiceReference
from ..names import EMPTY_BACKENDS_ANNOTATION
from ..protocol import Filters, Match, Share, Split
from .backends import Backends
from .filters import translate_backend_filters, translate_filters
from .hostnames import is_hostname
from .matches import translate_matches
from .verdict import Refusal, Verdict, fine, unsupported

_RESOLVED = fine("ResolvedRefs")


@dataclass(slots=True)
class TranslatedRoute:
    """With a `refusal`, none of the route is served."""

    matches: list[Match] = field(default_factory=list)
    filters: dict[str, Filters] = field(default_factory=dict)
    splits: dict[str, Split] = field(default_factory=dict)
    resolved: Verdict = _RESOLVED
    dropped: list[str] = field(default_factory=list)
    refusal: Refusal | None = None

    def backends(self) -> set[str]:
        """The names of those that its requests can reach."""
        shares = (share for split in self.splits.values() for share in split.shares)
        mirrors = (mirror for filters in self.filters.values() for mirror in filters.mirrors)
        return {share.backend for share in shares if share.backend} | {m.backend for m in mirrors}


def translate_route(route: HTTPRoute, backends: Backends) -> TranslatedRoute:
    result, metadata = TranslatedRoute(), route.metadata
    policy = metadata.annotations.get(EMPTY_BACKENDS_ANNOTATION, "redistribute")
    rules = route.spec.rules or [RouteRule()]

    def resolve(reference: ServiceReference) -> str | None:
        try:
            return backends.resolve(reference, metadata.namespace)
        except Refusal as refusal:
            if result.resolved.holds:
                result.resolved = refusal.as_verdict("ResolvedRefs")
            return None

    for index, rule in enumerate(rules):
        rule_id = f"{metadata.namespace}/{metadata.name}/{index}"
        names = [resolve(reference) for reference in rule.backend_refs]
        try:
            # A rule with an unusable filter keeps its matches, and answers them with 500.
            # Otherwise its requests would fall through to a rule without that filter.
            result.matches += translate_matches(rule, rule_id)
            filters, shares = translate_filters(rule, resolve), _shares(rule, names)
        except Refusal as refusal:
            result.dropped.append(f"Rule {index}: {refusal}")
            continue
        if filters is not None:
            result.filters[rule_id] = filters
        result.splits[rule_id] = Split(shares, strict=policy == "strict")

    if policy not in ("redistribute", "strict"):
        message = f"{EMPTY_BACKENDS_ANNOTATION} must be redistribute or strict"
        result.refusal = Refusal("UnsupportedValue", message)
    elif bad := [name for name in route.spec.hostnames if not is_hostname(name)]:
        result.refusal = unsupported("the hostname", bad[0])
    elif len(result.dropped) == len(rules):
        result.refusal = Refusal("UnsupportedValue", "; ".join(result.dropped))
    return result


def _shares(rule: RouteRule, names: Sequence[str | None]) -> tuple[Share, ...]:
    shares = []
    for reference, name in zip(rule.backend_refs, names, strict=True):
        if not 0 <= reference.weight <= 1_000_000:
            raise unsupported("the weight", reference.weight)
        filters = translate_backend_filters(reference.filters)
        if reference.weight > 0:
            shares.append(Share(reference.weight, name, filters))
    return tuple(shares)
