"""Keeps a Gateway's configuration small enough to be sent, whatever its routes ask for."""

from collections.abc import Collection, Iterable, Mapping

import msgspec

from ..protocol import MAX_MESSAGE_BYTES
from .backends import Backends
from .listeners import JudgedListener
from .routes import TranslatedRoute
from .verdict import Refusal

_LARGEST_ROUTE = 2 * 2**20
_FRAME = 64 * 2**10  # more than the envelope and the names of 64 listeners take


def size_of(*values: object) -> int:
    return len(msgspec.json.encode(values))


class Budget:
    """Routes ask in order of age. `room` is how many more bytes surely fit in a push."""

    def __init__(self, listeners: Iterable[JudgedListener], backends: Backends) -> None:
        self.room = MAX_MESSAGE_BYTES - _FRAME - size_of([each.certificates for each in listeners])
        self._backends = backends
        self._paid: set[str] = set()  # backends and CAs, which routes share

    def admit(
        self, route: TranslatedRoute, places: Mapping[str, Collection[str]]
    ) -> Refusal | None:
        """Take the room that a route needs on these listeners and hostnames, or say why not."""
        patterns = [pattern for each in places.values() for pattern in each]
        size = len(patterns) * size_of(route.matches) + size_of(route.filters)
        if size > _LARGEST_ROUTE:
            message = f"over all its listeners and hostnames it exceeds {_LARGEST_ROUTE >> 20} MiB"
            return Refusal("UnsupportedValue", message)
        shared: dict[str, object] = {}
        for name in route.backends() - self._paid:
            backend = shared[name] = self._backends.by_name[name]
            if backend.tls and (digest := backend.tls.authority) not in self._paid:
                shared[digest] = self._backends.policies.authorities[digest]
        size += size_of(patterns, route.splits, shared) + len(patterns)
        if size > self.room:
            message = (
                f"older routes leave it no room in the Gateway's {MAX_MESSAGE_BYTES >> 20} MiB"
            )
            return Refusal("GatewayFull", message)
        self.room -= size
        self._paid.update(shared)
        return None
