"""The flags of a command that works in one namespace, and so has no `-A`."""

import functools
from collections.abc import Callable
from typing import Any

import click

from informers.cli import ClusterOptions


def namespace_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add `--kubeconfig`, `--context` and `-n`, which the command gets as `target`."""

    @click.option("--kubeconfig", metavar="PATH", help="Instead of $KUBECONFIG or ~/.kube/config.")
    @click.option("--context", metavar="NAME", help="Instead of the current context.")
    @click.option("-n", "--namespace", metavar="NAME", help="Instead of the context's namespace.")
    @functools.wraps(function)
    def command(**options: Any) -> None:
        chosen = {flag: options.pop(flag) for flag in ("kubeconfig", "context", "namespace")}
        function(target=ClusterOptions(**chosen), **options)

    return command
