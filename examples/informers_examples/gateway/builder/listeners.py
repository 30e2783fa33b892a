"""Judges a Gateway's listeners, and which routes they admit."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from informers import InformersError, Key

from ..api import GROUP, Gateway, Listener, Reference, RouteKind
from ..certificates import CertificateError, read_certificate
from ..names import AGENT_PROBE_PORT
from ..protocol import Certificate
from .hostnames import is_hostname
from .verdict import Refusal, Verdict, fine, unsupported
from .world import World, is_core, target_of

_PROTOCOLS = ("HTTP", "HTTPS")
_MOST_CERTIFICATE_BYTES = 448 * 2**10  # so that those of 64 listeners fit in a push
_HTTP_ROUTE = RouteKind(group=GROUP, kind="HTTPRoute")


@dataclass(frozen=True)
class JudgedListener:
    spec: Listener
    kinds: tuple[RouteKind, ...]
    certificates: tuple[Certificate, ...]
    accepted: Verdict
    resolved: Verdict
    conflicted: Verdict

    @property
    def problem(self) -> str | None:
        """Why this listener serves nothing."""
        if not self.accepted.holds:
            return self.accepted.message
        if not self.kinds or (self.spec.protocol == "HTTPS" and not self.certificates):
            return self.resolved.message
        return None


def judge_listener(listener: Listener, gateway: Gateway, world: World) -> JudgedListener:
    accepted, resolved = fine("Accepted"), fine("ResolvedRefs")
    conflicted = _conflict(listener, gateway.spec.listeners)
    try:
        _check(listener)
        if conflicted.holds:
            raise Refusal(conflicted.reason, conflicted.message)
    except Refusal as refusal:
        accepted = refusal.as_verdict("Accepted")

    asked = {(kind.group, kind.kind) for kind in listener.allowed_routes.kinds}
    others = asked - {(GROUP, "HTTPRoute")}
    serves_http = listener.protocol in _PROTOCOLS and (not asked or asked != others)
    if others:
        resolved = Verdict("ResolvedRefs", False, "InvalidRouteKinds", "only HTTPRoute is served")

    certificates: tuple[Certificate, ...] = ()
    if listener.protocol == "HTTPS":
        try:
            certificates = _certificates(listener, gateway.metadata.namespace, world)
        except Refusal as refusal:
            resolved = refusal.as_verdict("ResolvedRefs")
    kinds = (_HTTP_ROUTE,) if serves_http else ()
    return JudgedListener(listener, kinds, certificates, accepted, resolved, conflicted)


def admits(listener: JudgedListener, gateway: Key, route_namespace: str, world: World) -> bool:
    allowed = listener.spec.allowed_routes.namespaces
    if not listener.kinds:
        return False
    if allowed.from_ == "Selector" and allowed.selector is not None:
        namespace = world.namespace(Key("", route_namespace))
        try:
            return namespace is not None and allowed.selector.matches(namespace.metadata.labels)
        except (InformersError, ValueError, IndexError):  # the CRD lets any operator through
            return False
    return allowed.from_ == "All" or (
        allowed.from_ == "Same" and route_namespace == gateway.namespace
    )


def _check(listener: Listener) -> None:
    if listener.protocol not in _PROTOCOLS:
        raise Refusal("UnsupportedProtocol", "the protocol must be HTTP or HTTPS")
    if not 0 < listener.port < 65536:
        raise Refusal("PortUnavailable", f"{listener.port} is not a port")
    if listener.port == AGENT_PROBE_PORT:
        raise Refusal("PortUnavailable", f"port {listener.port} serves the agent's metrics")
    if listener.hostname and not is_hostname(listener.hostname):
        raise unsupported("the hostname", listener.hostname)
    if listener.tls.mode != "Terminate":
        raise unsupported("the TLS mode", listener.tls.mode)


def _conflict(listener: Listener, listeners: Sequence[Listener]) -> Verdict:
    rivals = [
        other
        for other in listeners
        if other is not listener and other.port == listener.port and other.protocol in _PROTOCOLS
    ]
    if any(other.protocol != listener.protocol for other in rivals):
        message = f"port {listener.port} is given more than one protocol"
        return Verdict("Conflicted", True, "ProtocolConflict", message)
    if any(other.hostname == listener.hostname for other in rivals):
        message = f"another listener on port {listener.port} has the same hostname"
        return Verdict("Conflicted", True, "HostnameConflict", message)
    return Verdict("Conflicted", False, "NoConflicts")


def _certificates(listener: Listener, namespace: str, world: World) -> tuple[Certificate, ...]:
    if not listener.tls.certificate_refs:
        raise Refusal("InvalidCertificateRef", "an HTTPS listener needs tls.certificateRefs")
    found = tuple(_certificate(each, namespace, world) for each in listener.tls.certificate_refs)
    if len(msgspec.json.encode(found)) > _MOST_CERTIFICATE_BYTES:
        message = f"a listener's certificates may take {_MOST_CERTIFICATE_BYTES >> 10} KiB"
        raise Refusal("InvalidCertificateRef", message)
    return found


def _certificate(reference: Reference, namespace: str, world: World) -> Certificate:
    key = target_of(reference, namespace)
    if not is_core(reference, "Secret"):
        raise Refusal("InvalidCertificateRef", f"the certificate {key} must be a core Secret")
    if not world.permits("Gateway", namespace, "Secret", key):
        raise Refusal("RefNotPermitted", f"no ReferenceGrant allows the use of Secret {key}")
    secret = world.secret(key)
    if secret is None:
        raise Refusal("InvalidCertificateRef", f"no Secret {key} of type kubernetes.io/tls exists")
    try:
        return read_certificate(
            base64.b64decode(secret.data.get("tls.crt", "")),
            base64.b64decode(secret.data.get("tls.key", "")),
        )
    except CertificateError as error:
        raise Refusal("InvalidCertificateRef", f"Secret {key}: {error}") from None
