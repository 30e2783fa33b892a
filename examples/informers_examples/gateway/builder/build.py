"""Builds one Gateway's plan."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from informers import Key

from ..api import Gateway, GatewayClass, HTTPRoute, ParentReference
from ..protocol import Configuration, Listener, Match, Port, Routing, Split, Traffic
from .backends import Backends
from .budget import Budget
from .hostnames import intersection, is_hostname
from .listeners import JudgedListener, admits, judge_listener
from .matches import precedence
from .plan import Plan, RouteReport, version_of
from .routes import TranslatedRoute, translate_route
from .verdict import Refusal, Verdict, fine
from .weights import describe_weights
from .world import World, parent_gateway, seniority

_ACCEPTED = fine("Accepted")
_Hosts = dict[str, list[Match]]


def build(gateway: Gateway, world: World) -> Plan:
    """Equal objects give an equal plan, in whatever order they are looked up. Does no I/O."""
    listeners = tuple(judge_listener(each, gateway, world) for each in gateway.spec.listeners)
    accepted = _judge_gateway(gateway, listeners, world)
    backends = Backends(world)
    budget = Budget(listeners, backends)
    hosts: defaultdict[str, _Hosts] = defaultdict(dict)
    attached: Counter[str] = Counter()
    reports: dict[Key, RouteReport] = {}
    served: list[TranslatedRoute] = []
    users: dict[str, dict[Key, Mapping[str, Split]]] = {}

    for route in sorted(world.routes_of_gateway(gateway.key), key=seniority):
        translated = translate_route(route, backends)
        parents, places = _attach(route, translated, gateway.key, listeners, world)
        if places and (refusal := budget.admit(translated, places)):
            translated.refusal = refusal
            parents, places = _attach(route, translated, gateway.key, listeners, world)
        for listener, patterns in places.items():
            attached[listener] += 1
            for pattern in sorted(patterns):
                hosts[listener].setdefault(pattern, []).extend(translated.matches)
        moved, flowing = "", False
        if places:
            served.append(translated)
            moved, flowing = describe_weights(translated.splits, backends.by_name)
            for name in translated.backends():
                users.setdefault(name, {})[route.key] = translated.splits
        reports[route.key] = RouteReport(version_of(route), parents, moved, flowing)

    return Plan(
        gateway,
        accepted,
        listeners,
        attached,
        reports,
        backends.services,
        frozenset(backends.misnamed),
        backends.policies.reports,
        _configuration(listeners, hosts, served, backends) if accepted.holds else Configuration(),
        users,
        budget.room,
    )


def judge_class(gateway_class: GatewayClass) -> Verdict:
    """The `Accepted` condition of one of our classes."""
    if gateway_class.spec.parameters_ref is not None:
        return Verdict("Accepted", False, "InvalidParameters", "the class takes no parametersRef")
    return _ACCEPTED


def _judge_gateway(gateway: Gateway, listeners: Sequence[JudgedListener], world: World) -> Verdict:
    spec = gateway.spec
    gateway_class = world.gateway_class(Key("", spec.gateway_class_name))
    if gateway_class is not None and not (verdict := judge_class(gateway_class)).holds:
        return verdict
    if spec.infrastructure.parameters_ref is not None:
        return Verdict("Accepted", False, "InvalidParameters", "no parametersRef is supported")
    if spec.addresses:
        return Verdict("Accepted", False, "UnsupportedAddress", "an address cannot be requested")
    if spec.tls:
        return Verdict("Accepted", False, "Invalid", "spec.tls (mutual TLS) is not supported")
    problems = [f"{each.spec.name}: {each.problem}" for each in listeners if each.problem]
    if problems or not listeners:
        usable = len(problems) < len(listeners)
        return Verdict("Accepted", usable, "ListenersNotValid", "; ".join(problems))
    return _ACCEPTED


def _attach(
    route: HTTPRoute,
    translated: TranslatedRoute,
    gateway: Key,
    listeners: Sequence[JudgedListener],
    world: World,
) -> tuple[tuple[tuple[ParentReference, tuple[Verdict, ...]], ...], dict[str, set[str]]]:
    """The verdicts on each parentRef to `gateway`, and the hostnames served on each listener."""
    parents: dict[ParentReference, tuple[Verdict, ...]] = {}
    places: dict[str, set[str]] = {}
    for reference in route.spec.parent_refs:
        if parent_gateway(reference, route.metadata.namespace) != gateway:
            continue
        try:
            found = _places(route, reference, gateway, listeners, world)
        except Refusal as refusal:
            parents[reference] = (refusal.as_verdict("Accepted"), translated.resolved)
            continue
        if translated.refusal is not None:
            parents[reference] = (translated.refusal.as_verdict("Accepted"), translated.resolved)
            continue
        places |= found
        parents[reference] = (_ACCEPTED, translated.resolved)
        if translated.dropped:
            message = "; ".join(f"Dropped {rule}" for rule in translated.dropped)
            parents[reference] += (Verdict("PartiallyInvalid", True, "UnsupportedValue", message),)
    return tuple(parents.items()), places


def _places(
    route: HTTPRoute,
    reference: ParentReference,
    gateway: Key,
    listeners: Sequence[JudgedListener],
    world: World,
) -> dict[str, set[str]]:
    named = [
        listener
        for listener in listeners
        if reference.section_name in (None, listener.spec.name)
        and reference.port in (None, listener.spec.port)
    ]
    if not named:
        raise Refusal("NoMatchingParent", "no listener has this sectionName and port")
    willing = [each for each in named if admits(each, gateway, route.metadata.namespace, world)]
    if not willing:
        raise Refusal("NotAllowedByListeners", "no listener's allowedRoutes admits this route")
    places = {
        listener.spec.name: patterns
        for listener in willing
        if (patterns := intersection(listener.spec.hostname, route.spec.hostnames))
    }
    if not places:
        raise Refusal("NoMatchingListenerHostname", "no listener serves any of these hostnames")
    return places


def _configuration(
    listeners: Sequence[JudgedListener],
    hosts: Mapping[str, _Hosts],
    routes: Sequence[TranslatedRoute],
    backends: Backends,
) -> Configuration:
    used = {name: backends.by_name[name] for route in routes for name in sorted(route.backends())}
    digests = (backend.tls.authority for backend in used.values() if backend.tls)
    # A port stays open while only a certificate is missing, which spares the others a reload.
    sockets = {(e.spec.port, e.spec.protocol == "HTTPS") for e in listeners if e.accepted.holds}
    return Configuration(
        Routing(
            tuple(Port(n, tls, _listeners_on(n, listeners, hosts)) for n, tls in sorted(sockets)),
            {rule: filters for route in routes for rule, filters in route.filters.items()},
        ),
        Traffic(
            {rule: split for route in routes for rule, split in route.splits.items()},
            used,
            {e.spec.name: e.certificates for e in listeners if e.certificates and not e.problem},
            {digest: backends.policies.authorities[digest] for digest in digests},
        ),
    )


def _listeners_on(
    port: int, listeners: Sequence[JudgedListener], hosts: Mapping[str, _Hosts]
) -> tuple[Listener, ...]:
    """One that is not valid is there with no routes, so that no other gets its hostnames."""
    by_hostname: dict[str, Listener] = {}
    for listener in (each for each in listeners if each.spec.port == port):
        name, hostname = listener.spec.name, listener.spec.hostname
        if not listener.problem:
            # The sort is stable, so ties go to the oldest route and then its first rule.
            ordered = {
                pattern: tuple(sorted(matches, key=precedence))
                for pattern, matches in hosts.get(name, {}).items()
            }
            by_hostname[hostname] = Listener(name, hostname, ordered)
        elif is_hostname(hostname):
            by_hostname.setdefault(hostname, Listener(name, hostname, {}))
    return tuple(by_hostname.values())
