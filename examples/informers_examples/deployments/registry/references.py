"""Image names, and the hosts that may be asked about them."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from yarl import URL

from informers import ConfigError

DIGEST = r"[a-z0-9]+:[0-9a-f]{32,128}"
_HOST = r"(?:[A-Za-z0-9][A-Za-z0-9.-]*|\[[0-9A-Fa-f:]+\])(?::[0-9]{1,5})?"
_PART = r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
_NAME = re.compile(rf"({_PART}(?:/{_PART})*)(?::(\w[\w.-]{{0,127}}))?(?:@({DIGEST}))?", re.ASCII)
_DOCKER_HUB = "registry-1.docker.io"
_LONGEST_NAME = 512


class Reference(NamedTuple):
    """`untagged` is the name as it was written, without its tag or digest."""

    host: str
    repository: str
    tag: str
    digest: str
    untagged: str


def parse_reference(text: str) -> Reference | None:
    """Read an image's name as a container runtime does. None if it is not one."""
    first, slash, rest = text.partition("/")
    has_host = bool(slash) and ("." in first or ":" in first or first == "localhost")
    if len(text) > _LONGEST_NAME or (has_host and not _is_host(first)):
        return None
    if not (match := _NAME.fullmatch(rest if has_host else text)):
        return None
    path, tag, digest = match.groups("")
    host = canonical_host(first) if has_host else _DOCKER_HUB
    repository = f"library/{path}" if host == _DOCKER_HUB and "/" not in path else path
    return Reference(
        host, repository, tag or "latest", digest, f"{first}/{path}" if has_host else path
    )


def canonical_host(host: str) -> str:
    """One spelling for each registry. Docker Hub has three."""
    host = host.lower().removesuffix(":443")
    return _DOCKER_HUB if host in ("docker.io", "index.docker.io") else host


def host_of(url: URL) -> str:
    """`HOST`, or `HOST:PORT` unless the port is the scheme's own."""
    return (url.host_port_subcomponent or "").lower()


def allow_list(hosts: Iterable[str]) -> frozenset[str]:
    """Raises `ConfigError` for anything but `HOST` or `HOST:PORT`."""
    for host in (hosts := list(hosts)):
        if not _is_host(host):
            raise ConfigError(f"a registry is HOST or HOST:PORT, such as quay.io, not {host!r}")
    return frozenset(map(canonical_host, hosts))


def _is_host(text: str) -> bool:
    try:
        return bool(re.fullmatch(_HOST, text) and URL(f"https://{text}").port)
    except ValueError:
        return False
