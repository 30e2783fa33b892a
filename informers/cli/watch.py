"""`informers watch`: `kubectl get -w` that survives anything."""

import asyncio
import logging
import select
import sys
from collections.abc import Callable
from datetime import datetime

import click

from informers.cache.changes import Change, Changes
from informers.cli.commands import async_command
from informers.cli.options import ClusterOptions, cluster_options
from informers.client.errors import printable
from informers.objects import Unstructured, to_dict
from informers.objects.convert import encode
from informers.objects.difference import differing_paths
from informers.tasks import TaskSet

log = logging.getLogger("informers.cli")


@click.command()
@click.argument("resource")
@click.option("-l", "--selector", help="A label selector, such as app=web.")
@click.option("--field-selector", help="A field selector, such as status.phase=Running.")
@click.option("-o", "--output", type=click.Choice(["text", "json"]), default="text")
@click.option("--poll", is_flag=True, help="List every 5 s, where watching is not possible.")
@cluster_options
@async_command
async def watch(
    target: ClusterOptions,
    resource: str,
    selector: str | None,
    field_selector: str | None,
    output: str,
    poll: bool,
) -> None:
    """Print the objects of a RESOURCE, such as pods or deploy/web, then every change to them.

    JSON is one line per event, and {"type":"SYNCED"} once after the initial objects.
    """
    kind, _, name = resource.partition("/")
    fields = ",".join(filter(None, [field_selector, name and f"metadata.name={name}"]))
    show = _as_json if output == "json" else _as_text
    async with target.connect() as cluster:
        informer = cluster.informer(
            await cluster.discover(kind),
            namespace=target.namespace_in(cluster),
            labels=selector,
            fields=fields,
            mode="poll" if poll else "watch",
        )
        async with informer:
            changes, initial = informer.changes(), len(informer)
            for _ in range(initial):
                _print(show, await anext(changes))
            _print(show, None)
            helper = TaskSet()
            helper.spawn(_end_when_nobody_reads(changes), "output")
            try:
                async for change in changes:
                    _print(show, change)
            finally:
                await helper.close()


async def _end_when_nobody_reads(changes: Changes[Unstructured]) -> None:
    """Otherwise `informers watch pods | head` would last until the next change."""
    if sys.platform != "linux":  # elsewhere, poll() misreports terminals
        return
    output = select.poll()
    try:
        output.register(sys.stdout, select.POLLERR)
    except OSError:  # it is no file
        return
    while not output.poll(0):  # noqa: ASYNC110 (the loop cannot wait for just this)
        await asyncio.sleep(0.25)
    await changes.aclose()


def _print(
    show: Callable[[Change[Unstructured] | None], bytes], change: Change[Unstructured] | None
) -> None:
    try:
        line = show(change)
    except RecursionError:
        log.warning("%s is nested too deeply to print", change and change.key)
        return
    sys.stdout.buffer.write(line + b"\n")
    sys.stdout.buffer.flush()


def _as_json(change: Change[Unstructured] | None) -> bytes:
    if change is None:
        return encode({"type": "SYNCED"})
    return encode({"type": change.type, "object": to_dict(change.object)})


def _as_text(change: Change[Unstructured] | None) -> bytes:
    line = f"{datetime.now():%H:%M:%S}  "
    if change is None:
        return f"{line}SYNCED".encode()
    line += f"{change.type:<8}  {change.key!s:<40}  {_state(change.object)}"
    if change.old is not None:
        paths = differing_paths(to_dict(change.old), to_dict(change.object))
        paths = [path for path in paths if path != "metadata.resourceVersion"]
        line += f"  ({', '.join(paths[:4])}{', ...' if paths[4:] else ''})" if paths else ""
    return printable(line.rstrip()).encode()


def _state(obj: Unstructured) -> str:
    status = obj.get("status")
    if obj.metadata.deletion_timestamp:
        return "Terminating"
    return str(status.get("phase") or "") if isinstance(status, dict) else ""
