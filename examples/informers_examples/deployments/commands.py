"""`informers-examples deployments`."""

import functools
import re
from collections.abc import Awaitable, Callable
from typing import Any

import click

from informers import Cluster, Key, Manager, replace
from informers.api.core_v1 import ObjectReference
from informers.cli import (
    ClusterOptions,
    async_command,
    dump_documents,
    manager_command,
    namespace_options,
    printable,
    read_documents,
)

from . import names, operations
from .declare import IMPORT_INTERVAL, SHARED_NAMESPACES, setup
from .image_api import ImportPolicy, TagReference
from .registry.references import parse_reference
from .templates import images_of
from .validation import image_triggers

_NAME = r"[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?"
_KIND = r"(?:dc|deploymentconfigs?(?:\.apps\.openshift\.io)?)/"
_STREAM_TAG = re.compile(rf"(?:({_NAME})/)?({_NAME})(?::(\w[\w.-]{{0,127}}))?", re.ASCII)
_timeout = click.option(
    "--timeout",
    type=click.FloatRange(0, min_open=True),
    metavar="SECONDS",
    default=30,
    help="How long to wait for the controller's answer.",
)


@click.group(context_settings={"show_default": True})
def deployments() -> None:
    """Run OpenShift's DeploymentConfigs on plain Kubernetes."""


@deployments.command()
@click.option(
    "--allow-namespace",
    "allow_namespaces",
    metavar="NAME",
    multiple=True,
    default=SHARED_NAMESPACES,
    help="Let other namespaces follow this one's ImageStreams. Repeatable; '' for none.",
)
@click.option(
    "--allow-registry",
    "allow_registries",
    metavar="HOST[:PORT]",
    multiple=True,
    help="Let scheduled tags ask this registry or token server. Repeatable; by default none.",
)
@click.option(
    "--import-interval",
    type=float,
    metavar="SECONDS",
    default=IMPORT_INTERVAL,
    help="How often each scheduled tag is looked up.",
)
@manager_command
def run(manager: Manager, allow_namespaces: tuple[str, ...], **options: Any) -> None:
    """Run the controllers, in all namespaces by default."""
    setup(manager, allow_namespaces=[name for name in allow_namespaces if name], **options)


def _on_config(act: Callable[..., Awaitable[str]]) -> click.Command:
    """Make `act(cluster, key, **options)` a command that takes NAME and prints the result."""

    @deployments.command()
    @click.argument("name")
    @namespace_options
    @async_command
    @functools.wraps(act)
    async def command(target: ClusterOptions, name: str, **options: Any) -> None:
        if not (named := re.fullmatch(rf"(?i:{_KIND})?({_NAME})", name)):
            raise click.UsageError(f"NAME is like 'web' or 'dc/web', not {name!r}")
        async with target.connect() as cluster:
            key = Key(target.namespace or cluster.namespace, named[1])
            click.echo(await act(cluster, key, **options))

    return command


@_on_config
@_timeout
async def latest(cluster: Cluster, key: Key, timeout: float) -> str:
    """Start a rollout, with the newest image of every trigger."""
    return f"{key}: started version {await operations.latest(cluster, key, timeout)}"


@_on_config
@click.option(
    "--to-version",
    type=click.IntRange(1),
    metavar="N",
    help="By default, the last one that completed before the latest.",
)
@_timeout
async def rollback(cluster: Cluster, key: Key, to_version: int | None, timeout: float) -> str:
    """Roll out an old version's template again."""
    new, old = await operations.rollback(cluster, key, to_version, timeout)
    config, _ = await operations.read(cluster, key)
    off = "\nIts image triggers now have automatic: false." if image_triggers(config.spec) else ""
    return f"{key}: started version {new}, a rollback to version {old}{off}"


@_on_config
async def cancel(cluster: Cluster, key: Key) -> str:
    """Stop the running rollout and restore the last good version."""
    return f"{key}: cancelling version {await operations.cancel(cluster, key)}"


@_on_config
@_timeout
async def retry(cluster: Cluster, key: Key, timeout: float) -> str:
    """Start the failed latest version over."""
    return f"{key}: retrying version {await operations.retry(cluster, key, timeout)}"


@_on_config
async def pause(cluster: Cluster, key: Key) -> str:
    """Hold back new versions and scaling."""
    return f"{key}: {'' if await operations.set_paused(cluster, key, True) else 'already '}paused"


@_on_config
async def resume(cluster: Cluster, key: Key) -> str:
    """Undo pause."""
    return (
        f"{key}: {'resumed' if await operations.set_paused(cluster, key, False) else 'not paused'}"
    )


@_on_config
async def history(cluster: Cluster, key: Key) -> str:
    """List the versions that are kept."""
    rows: list[tuple[str, ...]] = [("VERSION", "STATUS", "PODS", "CAUSE", "IMAGES", "NOTE")]
    for version in (await operations.read(cluster, key))[1].versions:
        details = config.status.details if (config := version.config) else None
        cells = (
            str(version.number),
            version.phase,
            f"{version.status.available_replicas}/{version.spec.replicas}",
            details.message if details else "",
            ",".join(images_of(version.template).values()),
            version.note(names.STATUS_REASON) if version.phase == "Failed" else "",
        )
        rows.append(tuple(map(printable, cells)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@deployments.command()
@click.argument("source", metavar="IMAGE")
@click.argument("destination", metavar="STREAM:TAG")
@click.option(
    "--alias", is_flag=True, help="IMAGE is another tag, [NAMESPACE/]STREAM:TAG, to follow."
)
@click.option("--scheduled", is_flag=True, help="Follow IMAGE in its registry.")
@click.option("--insecure", is_flag=True, help="Let that registry use HTTP or any certificate.")
@namespace_options
@async_command
async def tag(
    target: ClusterOptions,
    source: str,
    destination: str,
    alias: bool,
    scheduled: bool,
    insecure: bool,
) -> None:
    """Point an ImageStream's tag at an image. The stream is created if need be."""
    namespace, stream, name = _stream_tag(destination)
    if alias and (scheduled or insecure):
        raise click.UsageError("--scheduled and --insecure are for an image, not for an --alias")
    if alias:
        where, other, its_tag = _stream_tag(source)
        origin = ObjectReference(kind="ImageStreamTag", name=f"{other}:{its_tag}")
        origin = replace(origin, namespace=where) if where else origin
    elif parse_reference(source):
        origin = ObjectReference(kind="DockerImage", name=source)
    else:
        raise click.UsageError(f"IMAGE is like 'quay.io/team/web:1.2', not {source!r}")
    policy = ImportPolicy(scheduled=scheduled, insecure=insecure)
    async with target.connect() as cluster:
        key = Key(namespace or target.namespace or cluster.namespace, stream)
        await operations.tag(
            cluster, key, TagReference(name=name, from_=origin, import_policy=policy)
        )
    click.echo(f"{key}:{name} {'follows' if alias or scheduled else 'points at'} {source}")


@deployments.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "-p",
    "--param",
    "assignments",
    metavar="NAME=VALUE",
    multiple=True,
    help="Set a parameter of a Template. Repeatable.",
)
@click.option(
    "--gateway",
    metavar="[NAMESPACE/]NAME",
    default="",
    help="Turn each Route into an HTTPRoute for this Gateway.",
)
@async_command
async def convert(files: tuple[str, ...], assignments: tuple[str, ...], gateway: str) -> None:
    """Print OpenShift's manifests as what `kubectl apply` takes. FILE may be - for stdin."""
    from .convert import convert  # It loads the built-in kinds, which a controller can do without.

    if not all(re.match(r"\w+=", each) for each in assignments):
        raise click.UsageError("-p takes NAME=VALUE")
    if gateway and not re.fullmatch(rf"(?:{_NAME}/)?{_NAME}", gateway):
        raise click.UsageError(f"--gateway is like 'public' or 'infra/public', not {gateway!r}")
    parameters = dict(each.split("=", 1) for each in assignments)
    objects, notes = convert({file: read_documents(file) for file in files}, parameters, gateway)
    for note in notes:
        click.echo(printable(note), err=True)
    click.echo(dump_documents(objects), nl=False)


def _stream_tag(text: str) -> tuple[str, str, str]:
    if not (match := _STREAM_TAG.fullmatch(text)):
        raise click.UsageError(f"a tag is like 'web:stable' or 'shop/web:stable', not {text!r}")
    return match[1] or "", match[2], match[3] or "latest"
