"""The flags that choose a cluster and a namespace, with kubectl's meaning."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import click

from informers.cluster import Cluster, connect
from informers.errors import UsageError
from informers.objects import LabelSelector


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """The values of `--kubeconfig`, `--context`, `-n` and `-A`."""

    kubeconfig: str | None = None
    context: str | None = None
    namespace: str | None = None
    all_namespaces: bool = False

    def connect(self) -> Cluster:
        """The chosen cluster, to enter with `async with`."""
        return connect(self.kubeconfig, context=self.context)

    def namespace_in(self, cluster: Cluster) -> str | None:
        """None for `-A`, else `-n`, else the context's namespace."""
        return None if self.all_namespaces else self.namespace or cluster.namespace


def cluster_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the four flags to a click command, which gets them as `target: ClusterOptions`."""
    every = click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace.")
    return _with_target(every(function), "Only this namespace.")


def namespace_options(function: Callable[..., None]) -> Callable[..., None]:
    """`cluster_options` without `-A`, for a command that works in one namespace."""
    return _with_target(function, "Instead of the context's namespace.")


def _with_target(function: Callable[..., None], namespace_help: str) -> Callable[..., None]:
    @click.option("--kubeconfig", metavar="PATH", help="Instead of $KUBECONFIG or ~/.kube/config.")
    @click.option("--context", metavar="NAME", help="Instead of the current context.")
    @click.option("-n", "--namespace", metavar="NAME", help=namespace_help)
    @functools.wraps(function)
    def command(**options: Any) -> None:
        flags = {each.name for each in fields(ClusterOptions)} & options.keys()
        target = ClusterOptions(**{flag: options.pop(flag) for flag in flags})
        function(target=target, **options)

    return command


def selected_namespaces(selector: str | None, namespace: str | None) -> LabelSelector | None:
    """The value of `--namespace-selector`."""
    if selector is not None and namespace:
        raise UsageError("give -n or --namespace-selector, not both")
    return None if selector is None else LabelSelector.parse(selector)
