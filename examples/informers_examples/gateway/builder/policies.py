"""Decides which BackendTLSPolicy governs a Service's port, and whether it can be honoured."""

import hashlib
from collections.abc import Iterator
from typing import NamedTuple

from informers import Key
from informers.api.core_v1 import Service

from ..api import BackendTLSPolicy, Reference
from ..certificates import CertificateError, read_authorities
from ..protocol import BackendTLS
from .hostnames import is_hostname
from .verdict import Refusal, Verdict, fine
from .world import World, is_core, seniority, targets_of


class PolicyReport(NamedTuple):
    """What one Gateway has to say about one version of a policy."""

    version: tuple[object, ...]
    accepted: Verdict
    resolved: Verdict

    def is_about(self, policy: BackendTLSPolicy) -> bool:
        return self.version == _version(policy)


class Policies:
    """Collects one Gateway's policies. `authorities` holds their CAs by digest."""

    def __init__(self, world: World) -> None:
        self.reports: dict[Key, PolicyReport] = {}
        self.authorities: dict[str, str] = {}
        self._usable: dict[Key, BackendTLS] = {}
        self._world = world

    def governing(self, service: Service, port_name: str) -> Key | None:
        """A policy for the port comes before one for the whole Service, and then the oldest."""
        winners: dict[str | None, Key] = {}
        sections = {None, *(port.name for port in service.spec.ports)}
        for policy in sorted(self._world.policies_of_service(service.key), key=seniority):
            if policy.key not in self.reports:
                self.reports[policy.key] = self._judge(policy)
            for section in sorted(_sections(policy, service.key), key=str):
                if section not in sections:
                    message = f"Service {service.key} has no port named {section!r}"
                    self._refuse(policy.key, Refusal("TargetNotFound", message))
                elif (winner := winners.setdefault(section, policy.key)) != policy.key:
                    message = f"the older policy {winner} also targets Service {service.key}"
                    self._refuse(policy.key, Refusal("Conflicted", message))
        return winners.get(port_name) or winners.get(None)

    def tls(self, policy: Key) -> BackendTLS | None:
        """None if the policy is not valid."""
        return self._usable.get(policy)

    def _refuse(self, policy: Key, refusal: Refusal) -> None:
        """It is refused for one target, and still protects its others."""
        if (report := self.reports[policy]).accepted.holds:
            self.reports[policy] = report._replace(accepted=refusal.as_verdict("Accepted"))

    def _judge(self, policy: BackendTLSPolicy) -> PolicyReport:
        accepted, resolved, bundle = fine("Accepted"), fine("ResolvedRefs"), ""
        validation = policy.spec.validation
        for reference in validation.ca_certificate_refs:
            try:
                bundle += self._authority(reference, policy.metadata.namespace)
            except Refusal as refusal:
                resolved = refusal.as_verdict("ResolvedRefs")
        try:
            _check(policy)
            if not bundle:
                raise Refusal("NoValidCACertificate", "no caCertificateRef gives a certificate")
        except Refusal as refusal:
            accepted = refusal.as_verdict("Accepted")
        else:
            digest = hashlib.sha256(bundle.encode()).hexdigest()
            self.authorities[digest] = bundle
            self._usable[policy.key] = BackendTLS(str(policy.key), validation.hostname, digest)
        return PolicyReport(_version(policy), accepted, resolved)

    def _authority(self, reference: Reference, namespace: str) -> str:
        key = Key(namespace, reference.name)
        if not is_core(reference, "ConfigMap"):
            raise Refusal("InvalidKind", f"the CA certificate {key} must be a core ConfigMap")
        config_map = self._world.config_map(key)
        if config_map is None:
            raise Refusal("InvalidCACertificateRef", f"ConfigMap {key} does not exist")
        try:
            return read_authorities(config_map.data.pem)
        except CertificateError as error:
            raise Refusal("InvalidCACertificateRef", f"ConfigMap {key}: {error}") from None


def _version(policy: BackendTLSPolicy) -> tuple[object, ...]:
    return policy.metadata.uid, policy.metadata.generation


def _sections(policy: BackendTLSPolicy, service: Key) -> Iterator[str | None]:
    return (section for target, section in targets_of(policy) if target == service)


def _check(policy: BackendTLSPolicy) -> None:
    validation = policy.spec.validation
    if not is_hostname(validation.hostname) or "*" in validation.hostname:
        raise Refusal("Invalid", "validation.hostname must be a DNS name")
    if validation.well_known:
        raise Refusal("Invalid", "wellKnownCACertificates is not supported")
    if policy.spec.options:
        raise Refusal("Invalid", "options are not supported")
    for name in validation.subject_alt_names:
        if (name.type, name.hostname) != ("Hostname", validation.hostname):
            message = "nginx verifies one name, so subjectAltNames can only repeat the hostname"
            raise Refusal("Invalid", message)
