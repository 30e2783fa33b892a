"""Find the configuration, in the order that kubectl looks for it."""

import asyncio
import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Union

from informers.client.auth import in_cluster
from informers.client.auth.renewal import IdentityCache
from informers.client.auth.session import Session
from informers.client.auth.target import Target
from informers.client.auth.user_agent import user_agent
from informers.errors import ConfigError, UsageError

if TYPE_CHECKING:
    from kubernetes_asyncio.client import ApiClient, Configuration

Source: TypeAlias = Union[str, os.PathLike[str], "ApiClient", "Configuration", None]
ONLY_KUBECONFIG = "INFORMERS_ONLY_KUBECONFIG"
"""`informers check` sets this variable, so that no `connect()` reaches any other cluster."""


async def open_session(
    source: Source = None, context: str | None = None, *, log_in: bool = True, program: str = ""
) -> Session:
    """Load the configuration and the first credentials. The API server is not contacted.

    `source` is a kubeconfig's path, or a kubernetes_asyncio ApiClient or Configuration. None
    means the files in KUBECONFIG or else ~/.kube/config, and failing those the Pod's service
    account. Raises ConfigError or CredentialError. Without `log_in`, the credentials are left
    for the first request to get.
    """
    if only := os.environ.get(ONLY_KUBECONFIG):
        source, context = only, None
    if source is None or isinstance(source, str | os.PathLike):
        target = await asyncio.to_thread(_find_target, source, context)
    elif context:
        raise UsageError("`context` chooses within a kubeconfig, but the source is not a path")
    else:
        from informers.client.auth.bridge import target_from_client

        target = target_from_client(source)
    identities = IdentityCache(target)
    try:
        if log_in:
            await identities.current()
    except BaseException:
        await identities.close()
        raise
    return Session(target, identities, user_agent(program))


def _find_target(source: str | os.PathLike[str] | None, context: str | None) -> Target:
    if source:
        candidates = paths = [Path(os.path.expanduser(source))]
    else:
        listed = [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]
        candidates = listed or [Path(os.path.expanduser("~/.kube/config"))]
        paths = [path for path in dict.fromkeys(candidates) if _may_exist(path, bool(listed))]
    searched = ", ".join(map(str, candidates))
    problem = f"found no kubeconfig at {searched}; set KUBECONFIG or pass --kubeconfig"
    if paths:
        from informers.client.auth import kubeconfig, resolve  # not needed in a Pod

        config = kubeconfig.load(paths)
        if chosen := context or config.current_context:
            return resolve.target_for(config, chosen)
        problem = f"no current-context is set in {searched}; pass --context ({config.choices()})"
    if context or not in_cluster.is_available():
        raise ConfigError(problem + in_cluster.hint())
    return in_cluster.target()


def _may_exist(path: Path, listed: bool) -> bool:
    """A file in $KUBECONFIG that we may not look at counts as present, so that it is reported."""
    try:
        path.stat()
    except PermissionError:
        return listed
    except OSError:
        return False
    return True
