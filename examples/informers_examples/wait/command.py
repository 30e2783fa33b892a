"""`informers-examples wait`."""

import asyncio
import logging
import re
from collections.abc import Sequence
from dataclasses import replace

import click

from informers import Forbidden, InformersError, UsageError
from informers.cli import ClusterOptions, async_command, namespace_options

from .display import display
from .manifests import targets_in
from .targets import KIND_NAMES, Target, kind_named
from .text import one_line
from .waiter import Waiter

_POLL_SECONDS = 3
_NUMBER = r"(\d{1,9}(?:\.\d+)?)"
_DURATION = re.compile(rf"(?:{_NUMBER}h)?(?:{_NUMBER}m)?(?:{_NUMBER}s?)?")


class NoVerdict(click.ClickException):
    """Exit status 1 would tell a pipeline that the rollout failed."""

    exit_code = 2


def seconds_in(text: str) -> float | None:
    if not (text and (match := _DURATION.fullmatch(text))):
        raise ValueError(f"expected seconds, or a time such as 90s or 5m, not {text!r}")
    hours, minutes, seconds = map(float, match.groups("0"))
    return hours * 3600 + minutes * 60 + seconds or None


@click.command()
@click.argument("names", metavar="[KIND/NAME]...", nargs=-1)
@click.option(
    "-f",
    "--filename",
    "files",
    metavar="FILE",
    multiple=True,
    help="Wait for the workloads in a manifest, a directory, or - for stdin. Repeatable.",
)
@click.option("-R", "--recursive", is_flag=True, help="Read the subdirectories of -f too.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=seconds_in,
    default="600",
    show_default=True,
    help="Also as 90s or 5m. 0 is no limit.",
)
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@click.option("--poll", is_flag=True, help=f"List every {_POLL_SECONDS} s instead of watching.")
@namespace_options
def wait(
    target: ClusterOptions,
    names: Sequence[str],
    files: Sequence[str],
    recursive: bool,
    timeout: float | None,
    output: str,
    poll: bool,
) -> None:
    """Wait for rollouts, and say what blocks them.

    KIND is deployment, statefulset, daemonset, job, pod or deploymentconfig, or kubectl's short
    name for one. An object that does not exist yet is waited for.

    \b
    Exit status:
      0  all are ready
      1  one failed or was deleted
      2  bad usage, or no access to the cluster
      3  the time ran out
    """
    try:
        targets = _targets(names, files, recursive, target.namespace or None)
    except InformersError as error:
        raise NoVerdict(one_line(str(error))) from None
    _wait(target, targets, timeout, output, poll)


def _targets(
    names: Sequence[str], files: Sequence[str], recursive: bool, namespace: str | None
) -> list[Target]:
    if not (names or files):
        raise click.UsageError("say what to wait for: KIND/NAME, or -f FILE")
    if names[1:] and kind_named(names[0]):  # kubectl's other form: `deployment web api`
        names = [f"{names[0]}/{name}" for name in names[1:]]
    targets = [Target.parse(name) for name in names]
    targets += [target for file in files for target in targets_in(file, recursive=recursive)]
    if not targets:
        raise UsageError(f"the manifests hold nothing to wait for: the kinds are {KIND_NAMES}")
    for target in targets:
        if namespace and target.namespace not in (None, namespace):
            raise UsageError(
                f"the manifest puts {target} in {target.namespace}, but -n says {namespace}"
            )
    return [replace(target, namespace=target.namespace or namespace) for target in targets]


@async_command
async def _wait(
    options: ClusterOptions, targets: list[Target], timeout: float | None, output: str, poll: bool
) -> int:
    logging.getLogger("informers.cache").setLevel(logging.ERROR)  # reports carry its warnings
    try:
        async with options.connect() as cluster:
            placed = (replace(t, namespace=t.namespace or cluster.namespace) for t in targets)
            targets = list(dict.fromkeys(placed))
            waiter = Waiter(cluster, poll=_POLL_SECONDS if poll else None)
            with display(output, targets, timeout) as show:
                async with asyncio.TaskGroup() as group:
                    waits = [
                        group.create_task(waiter.wait(target, timeout=timeout, on_progress=show))
                        for target in targets
                    ]
    except* InformersError as errors:
        error = errors.exceptions[0]
        cannot_watch = isinstance(error, Forbidden) and error.verb == "watch"
        hint = ". With --poll, permission to list is enough" if cannot_watch else ""
        raise NoVerdict(one_line(f"{error}{hint}")) from None
    states = {each.result().state for each in waits}
    return 1 if states & {"failed", "deleted"} else 3 if "timeout" in states else 0
