"""A network namespace of our own, made without root.

Kubernetes refuses loopback addresses as endpoints. In here the whole Pod range is local, ports
80 and 443 are free to bind, and nothing can reach or be reached from outside.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence

from ..agent.installation import find_nginx
from .waiting import SandboxError

_OUTSIDE = "INFORMERS_GATEWAY_OUTER_NETWORK"
# 198.19.0.0/16 holds a simulated node's Pods, and 198.18.0.0/16 what the sandbox starts.
_PREPARE = 'ip link set lo up && ip addr add 198.18.0.1/15 dev lo && exec "$@"'
_PACKAGES = {"unshare": "util-linux", "setpriv": "util-linux", "ip": "iproute2"}


def is_isolated() -> bool:
    """Whether this process descends from a command made by `isolated`."""
    return _OUTSIDE in os.environ and os.environ[_OUTSIDE] != os.readlink("/proc/self/ns/net")


def isolated(command: Sequence[str]) -> list[str]:
    """`command`, wrapped to run in a new namespace. Raises an error that says what is missing."""
    find_nginx()
    path = f"{os.environ.get('PATH', '')}:/usr/sbin:/sbin"
    if missing := {pkg for name, pkg in _PACKAGES.items() if not shutil.which(name, path=path)}:
        advice = f"on Debian or Ubuntu: sudo apt-get install {' '.join(sorted(missing))}"
        raise SandboxError(f"programs to make a network namespace are missing; {advice}")
    wrapper = [
        *("env", f"PATH={path}", f"{_OUTSIDE}={os.readlink('/proc/self/ns/net')}"),
        *("unshare", "--user", "--map-root-user", "--net"),
        *("setpriv", "--pdeathsig", "TERM", "sh", "-c", _PREPARE, "sh"),
    ]
    trial = subprocess.run([*wrapper, "true"], capture_output=True, text=True, timeout=30)
    if trial.returncode:
        raise SandboxError(
            f"this machine does not let users make a network namespace ({trial.stderr.strip()}). "
            "On Ubuntu: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0; "
            "elsewhere: sudo sysctl user.max_user_namespaces=1000"
        )
    return [*wrapper, *command]
