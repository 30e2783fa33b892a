"""`informers migrate`: rewrite stored objects, so that an old version can be dropped."""

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from informers.cli.commands import async_command
from informers.cli.setups import Setup, SetupCommand
from informers.cluster import Cluster, connect
from informers.errors import UsageError
from informers.install.migration import migrate_kind
from informers.manager.manager import Manager
from informers.objects import ResourceType


@click.command(cls=SetupCommand)
@click.argument("setup", metavar="MODULE:setup")
@click.option("--kubeconfig", metavar="PATH", help="Instead of $KUBECONFIG or ~/.kube/config.")
@click.option("--context", metavar="NAME", help="Instead of the current context.")
@click.option("--qps", default=200.0, show_default=True, help="Requests a second; 0 for any.")
@async_command
async def migrate(setup: Setup, kubeconfig: str | None, context: str | None, qps: float) -> None:
    """Rewrite every object of the declared CRDs in its stored version, in all namespaces.

    The operator must be running if it converts. It is safe to interrupt this and run it again.
    """
    manager = Manager()
    setup(manager)
    if not (kinds := manager.plan.webhooks.kinds):
        raise UsageError("setup declares no CRD to migrate: call manager.crd(...) in it")
    async with connect(kubeconfig, context=context, qps=qps or None) as cluster:
        for kind in kinds:
            count = await _with_progress(cluster, kind.type)
            click.echo(
                f"{kind.type}: {count} objects rewritten; only {kind.type.version} is stored"
            )


async def _with_progress(cluster: Cluster, kind: ResourceType) -> int:
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(str(kind), total=None)
        return await migrate_kind(
            cluster, kind, lambda done, total: bar.update(task, completed=done, total=total)
        )
