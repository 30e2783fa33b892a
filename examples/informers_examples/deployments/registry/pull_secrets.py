"""Find the logins for an image among a namespace's pull secrets."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import NamedTuple

from informers import Cluster
from informers.api.core_v1 import Secret

from .references import Reference, canonical_host

_KEY_OF_TYPE = {
    "kubernetes.io/dockerconfigjson": ".dockerconfigjson",
    "kubernetes.io/dockercfg": ".dockercfg",
}


@dataclass(frozen=True)
class Login:
    """The value of an Authorization header, which `repr` leaves out."""

    header: str = field(repr=False)


class _Place(NamedTuple):
    host: str
    path: str
    """Empty, or ending in a slash."""

    def covers(self, image: Reference) -> bool:
        if not f"{image.repository}/".startswith(self.path):
            return False
        if self.host == image.host:
            return True
        # As for the kubelet, a wildcard stands within one part of the name, and never for the port.
        (pattern, _, wanted_port), (host, _, port) = (
            each.partition(":") for each in (self.host, image.host)
        )
        globs, parts = pattern.split("."), host.split(".")
        same_shape = port == wanted_port and len(parts) == len(globs) and "*" in pattern
        return same_shape and all(map(fnmatchcase, parts, globs))


async def logins_for(cluster: Cluster, namespace: str, image: Reference) -> list[Login]:
    """Those whose key matches the image's registry and a path above it, the closest first."""
    found = [
        (place, login)
        for type in _KEY_OF_TYPE
        for secret in await cluster.list(Secret, namespace=namespace, fields={"type": type})
        for place, login in _entries(secret)
        if place.covers(image)
    ]
    found.sort(key=lambda entry: (entry[0].host != image.host, -len(entry[0].path)))
    return list(dict.fromkeys(login for _, login in found))


def _entries(secret: Secret) -> Iterator[tuple[_Place, Login]]:
    """A malformed Secret or entry is skipped in silence, as an error could quote it."""
    malformed = suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError)
    with malformed:
        document = json.loads(base64.b64decode(secret.data[_KEY_OF_TYPE[secret.type]]))
        for key, entry in document.get("auths", document).items():
            with malformed:
                if entry.get("auth"):
                    pair = base64.b64decode(entry["auth"])
                else:
                    pair = f"{entry['username']}:{entry['password']}".encode()
                yield _place(key), Login(f"Basic {base64.b64encode(pair).decode()}")


def _place(key: str) -> _Place:
    """`https://index.docker.io/v1/` and `quay.io/team` both name the start of an image's name."""
    host, _, path = key.rpartition("://")[2].partition("/")
    path = re.sub("^v[12](/|$)", "", path).strip("/")
    return _Place(canonical_host(host), path and f"{path}/")
