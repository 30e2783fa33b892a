"""The names that users and agents rely on."""

import hashlib
import re

from informers import Key

CONTROLLER_NAME = "gateway.informers/nginx"
BALANCER_ANNOTATION = "gateway.informers/balancer"
EMPTY_BACKENDS_ANNOTATION = "gateway.informers/empty-backends"
AGENT_LABEL = "gateway.informers/agent"
AGENT_PROBE_PORT = 9113


def agent_name(gateway: Key) -> str:
    """The name of a Gateway's Deployment, Service and ServiceAccount, in its namespace."""
    name = f"{gateway.name}-nginx"
    if re.fullmatch(r"[a-z][-a-z0-9]{0,62}", name):
        return name
    # A Service's name is stricter than a Gateway's. The ending sets these apart from the above.
    digest = hashlib.sha256(gateway.name.encode()).hexdigest()[:12]
    return f"nginx-{gateway.name.replace('.', '-')[:40]}-{digest}"
