"""The service account that Kubernetes mounts into a Pod."""

import contextlib
import os
from pathlib import Path

from informers.client.auth.credentials import TokenFile
from informers.client.auth.proxy import proxy_from_environment
from informers.client.auth.target import Target, server_url
from informers.client.auth.tls import Tls

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


def is_available() -> bool:
    """Whether this is a Pod with a token."""
    return _address() is not None and os.path.isfile(SERVICE_ACCOUNT / "token")


def hint() -> str:
    """The end of an error message for a Pod that has no token, or nothing."""
    if _address() is None or is_available():
        return ""
    return f"; this Pod has no token in {SERVICE_ACCOUNT}: check automountServiceAccountToken"


def namespace() -> str:
    """The Pod's namespace; "default" outside a Pod."""
    name = ""
    if is_available():
        with contextlib.suppress(OSError, UnicodeError):
            name = os.environ.get("POD_NAMESPACE") or (SERVICE_ACCOUNT / "namespace").read_text()
    return name.strip() or "default"


def target() -> Target:
    """The cluster that runs this Pod."""
    server = server_url(f"https://{_address()}", "KUBERNETES_SERVICE_HOST with its port")
    authority = SERVICE_ACCOUNT / "ca.crt"
    return Target(
        server=server,
        namespace=namespace(),
        tls=Tls(authority=authority if authority.exists() else None),
        proxy=proxy_from_environment(server),
        credentials=TokenFile(SERVICE_ACCOUNT / "token"),
    )


def _address() -> str | None:
    host, port = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    if not (host and port):
        return None
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
