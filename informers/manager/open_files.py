"""Each watch keeps a connection open, so many namespaces need many open files."""

import contextlib
import sys
from collections.abc import Sequence

from informers.cache.cache import Cache
from informers.client.pool import open_file_limit, pool_size
from informers.cluster import Cluster
from informers.errors import ConfigError

_FOR_THE_REST = 24  # standard streams, the event loop, Leases, probes and the like
_MOST_ON_MACOS = 10240


def raise_open_file_limit() -> None:
    """Lift the soft limit to the hard one, as Go programs do."""
    if sys.platform == "win32":
        return
    import resource

    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for soft in (hard, max(_MOST_ON_MACOS, open_file_limit())):  # macOS refuses "unlimited"
        with contextlib.suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
            return


def check_watches_fit(caches: Sequence[Cache], clusters: Sequence[Cluster]) -> None:
    """Raises `ConfigError` if the namespaces that are known by now need too many open files."""
    watches = len(
        {
            (cache.watches, cache.spec._replace(namespace=namespace))
            for cache in caches
            if cache.spec.mode != "poll"
            for namespace in cache.namespaces
        }
    )
    others = _FOR_THE_REST + len(clusters) * pool_size()
    if watches + others > (limit := open_file_limit()):
        raise ConfigError(
            f"cannot start: {watches} watches take an open file each, and {others} more are kept "
            f"for requests and the process itself, but the limit is {limit}. Raise it (ulimit -n), "
            "or watch all namespaces, which takes one watch for each informer"
        )
