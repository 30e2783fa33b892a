"""The part of a configuration that is in nginx.conf, and so takes a reload to change."""

from typing import NamedTuple

from msgspec.structs import replace

from ..protocol import Configuration, Port


class Frame(NamedTuple):
    """Each port with whether it speaks TLS, and the digests of backends' CAs."""

    sockets: frozenset[tuple[int, bool]]
    authorities: frozenset[str]

    @classmethod
    def of(cls, configuration: Configuration) -> "Frame":
        sockets = frozenset((port.number, port.tls) for port in configuration.routing.ports)
        return cls(sockets, frozenset(configuration.traffic.authorities))

    def holds(self, other: "Frame") -> bool:
        """A CA that is no longer used does no harm, and is not worth a reload."""
        return self.sockets == other.sockets and self.authorities >= other.authorities


def fitted(wanted: Configuration, serving: Configuration, loaded: frozenset[str]) -> Configuration:
    """As much of `wanted` as the ports of `serving` and the `loaded` CAs can carry.

    Nothing else of `serving` is kept, because permission for it may have been withdrawn.
    """
    asked = {(port.number, port.tls): port for port in wanted.routing.ports}

    def carried(old: Port) -> Port:
        """Listeners that could not move to their new port go on answering at the old one."""
        names = {listener.name for listener in old.listeners}
        same_protocol = (port for port in asked.values() if port.tls == old.tls)
        moved = (each for port in same_protocol for each in port.listeners if each.name in names)
        # The rest keep their hostnames from the ones that moved.
        vacated = {each.hostname: replace(each, name="", hosts={}) for each in old.listeners}
        listeners = vacated | {each.hostname: each for each in moved}
        return replace(old, listeners=tuple(listeners.values()))

    ports = tuple(asked.get((old.number, old.tls)) or carried(old) for old in serving.routing.ports)
    authorities = {key: pem for key, pem in wanted.traffic.authorities.items() if key in loaded}
    return Configuration(
        replace(wanted.routing, ports=ports), replace(wanted.traffic, authorities=authorities)
    )
