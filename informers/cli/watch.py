"""`informers watch`: like `kubectl get -w`, but it recovers from broken watches."""

import logging
from collections.abc import Callable
from datetime import datetime

import click

from informers.cache.changes import Change, Changes
from informers.cache.informer import Informer
from informers.cli.commands import async_command
from informers.cli.options import ClusterOptions, cluster_options
from informers.cli.output import Output, discard_output
from informers.objects import Unstructured, to_dict
from informers.objects.convert import differing_paths, encode
from informers.tasks import TaskSet
from informers.text import printable

log = logging.getLogger("informers.cli")
_Show = Callable[[Change[Unstructured] | None], bytes]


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
    async with target.connect() as cluster:
        informer = cluster.informer(
            await cluster.discover(kind),
            namespace=target.namespace_in(cluster),
            labels=selector,
            fields=fields,
            mode="poll" if poll else "watch",
        )
        async with informer:
            try:
                await _follow(informer, Output(), _as_json if output == "json" else _as_text)
            except BrokenPipeError:  # `| head` is a usual way to end
                discard_output()


async def _follow(informer: Informer[Unstructured], out: Output, show: _Show) -> None:
    changes, initial = informer.changes(), len(informer)
    for _ in range(initial):
        await _print(out, show, await anext(changes))
    await _print(out, show, None)
    helper = TaskSet()
    helper.spawn(_end_when_nobody_reads(out, changes), "output")
    try:
        async for change in changes:
            await _print(out, show, change)
    finally:
        await helper.close()


async def _end_when_nobody_reads(out: Output, changes: Changes[Unstructured]) -> None:
    await out.until_closed()
    await changes.aclose()


async def _print(out: Output, show: _Show, change: Change[Unstructured] | None) -> None:
    try:
        line = show(change)
    except RecursionError:
        log.warning("%s is nested too deeply to print", change and change.key)
    else:
        await out.print(line)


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
