"""Keep an operator's own code away from the user's cluster."""

import contextlib
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from informers.client.auth.in_cluster import SERVICE_ACCOUNT
from informers.client.auth.sources import ONLY_KUBECONFIG

_VARIABLES = ("KUBECONFIG", ONLY_KUBECONFIG, "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT")
# These libraries read $KUBECONFIG once, when they are imported.
_EARLY_READERS = ("kubernetes.config.kube_config", "kubernetes_asyncio.config.kube_config")
_NOWHERE = "/no-cluster-until-the-check-runs"


@contextlib.contextmanager
def without_a_cluster(refused: Callable[[str], None]) -> Iterator[None]:
    """For the import of an operator, at which there is no control plane to lead it to yet."""
    saved = {name: os.environ.pop(name) for name in _VARIABLES if name in os.environ}
    forbidden = _credentials(saved.get("KUBECONFIG", ""))
    _guard(forbidden, refused)
    _point_at(_NOWHERE)
    try:
        yield
    finally:
        forbidden.clear()  # an audit hook cannot be removed
        for name in _VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(saved)


def confine(kubeconfig: str, refused: Callable[[str], None]) -> None:
    """For the rest of this process, every way to find a cluster leads to `kubeconfig` or fails."""
    _guard(_credentials(os.environ.get("KUBECONFIG", "")), refused)
    for name in [name for name in os.environ if name in _VARIABLES or name.startswith("OTEL_")]:
        del os.environ[name]
    for name in ("no_proxy", "NO_PROXY"):
        os.environ[name] = f"127.0.0.1,{os.environ.get(name, '')}".rstrip(",")
    _point_at(kubeconfig)
    for name in filter(sys.modules.__contains__, _EARLY_READERS):
        vars(sys.modules[name])["KUBE_CONFIG_DEFAULT_LOCATION"] = kubeconfig


def _point_at(kubeconfig: str) -> None:
    os.environ["KUBECONFIG"] = os.environ[ONLY_KUBECONFIG] = kubeconfig


def _credentials(listed: str) -> set[str]:
    paths = [*listed.split(os.pathsep), "~/.kube/config", str(SERVICE_ACCOUNT / "token")]
    return {os.path.realpath(os.path.expanduser(path)) for path in paths if path}


def _guard(forbidden: set[str], refused: Callable[[str], None]) -> None:
    """Another library may be given the path of a kubeconfig, so opening that file must fail."""

    def audit(event: str, arguments: tuple[Any, ...]) -> None:
        if forbidden and event == "open" and isinstance(path := arguments[0], str | bytes | Path):
            path = os.path.realpath(os.fsdecode(path))
            if path in forbidden:
                why = f"the operator opens {path}, which leads to a real cluster: use connect()"
                refused(why)
                raise PermissionError(why)

    sys.addaudithook(audit)
