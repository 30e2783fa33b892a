"""Find the logins for an image among a namespace's pull secrets."""

import base64
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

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


async def logins_for(cluster: Cluster, namespace: str, image: Reference) -> list[Login]:
    """Those whose key is the image's registry or a path above it. The closest comes first."""
    found = [
        entry
        for type in _KEY_OF_TYPE
        for secret in await cluster.list(Secret, namespace=namespace, fields={"type": type})
        for entry in _entries(secret)
        if f"{image.host}/{image.repository}/".startswith(entry[0])
    ]
    found.sort(key=lambda entry: -len(entry[0]))
    return list(dict.fromkeys(login for _, login in found))


def _entries(secret: Secret) -> Iterator[tuple[str, Login]]:
    """A malformed Secret or entry is skipped in silence, as an error could quote it."""
    malformed = suppress(ValueError, KeyError, TypeError, AttributeError, RecursionError)
    with malformed:
        document = json.loads(base64.b64decode(secret.data[_KEY_OF_TYPE[secret.type]]))
        for place, entry in document.get("auths", document).items():
            with malformed:
                if entry.get("auth"):
                    pair = base64.b64decode(entry["auth"])
                else:
                    pair = f"{entry['username']}:{entry['password']}".encode()
                yield _prefix(place), Login(f"Basic {base64.b64encode(pair).decode()}")


def _prefix(place: str) -> str:
    """`https://index.docker.io/v1/` and `quay.io/team` both name the start of an image's name."""
    host, _, path = place.rpartition("://")[2].partition("/")
    path = "" if path.strip("/") in ("v1", "v2") else path.strip("/")
    return f"{canonical_host(host)}/{path}".rstrip("/") + "/"
