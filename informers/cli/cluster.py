"""`informers cluster`: a local control plane to try things on."""

import asyncio
import shlex
from contextlib import AsyncExitStack, suppress

import click

from informers import connect
from informers.cli.commands import async_command


@click.command()
@click.option(
    "--kubernetes-version",
    metavar="VERSION",
    help="By default $INFORMERS_KUBERNETES_VERSION, or else the newest that is tested.",
)
@click.option("--no-node", is_flag=True, help="Run no simulated node, so that Pods stay Pending.")
@async_command
async def cluster(kubernetes_version: str | None, no_node: bool) -> None:
    """Run a local control plane and a simulated node until Ctrl-C.

    Prints the kubeconfig's path once it is ready. Nothing is kept afterwards.
    """
    with suppress(asyncio.CancelledError):  # a signal is the usual way to end, not a failure
        await _serve(kubernetes_version, with_node=not no_node)


async def _serve(version: str | None, with_node: bool) -> None:
    from informers.testing import ControlPlane, SimulatedNode  # other commands need none of it

    async with AsyncExitStack() as stack:
        plane = ControlPlane(version)
        click.echo("Starting a local control plane...", err=True)
        await stack.enter_async_context(plane)
        if with_node:
            connection = await stack.enter_async_context(connect(plane.kubeconfig, qps=None))
            await stack.enter_async_context(SimulatedNode(connection))
            click.echo("Its node is simulated: Pods turn Ready, but no container runs.", err=True)
        click.echo(
            f"Ready at {plane.url}, until Ctrl-C. In another terminal:\n\n"
            f"  export KUBECONFIG={shlex.quote(str(plane.kubeconfig))}\n"
            f"  {shlex.quote(str(plane.kubectl))} get pods --all-namespaces\n",
            err=True,
        )
        click.echo(plane.kubeconfig)
        while True:
            plane.check()
            await asyncio.sleep(1)
