"""The `informers-examples` command."""

import importlib
from typing import Any

import click

from informers.cli import async_command

# Each is "module:name", imported only when it is asked for.
COMMANDS = {
    "demo": "main:demo",
    "deployments": "deployments.commands:deployments",
    "gateway": "gateway.commands:gateway",
    "wait": "wait.command:wait",
}
TOURS = {
    "deployments": "deployments.tour:tour",
    "webapp": "webapp.tour:tour",
    "cronjob": "cronjob.tour:tour",
    "gateway": "gateway.tour:tour",
    "wait": "wait.tour:tour",
}


def _load(reference: str) -> Any:
    module, name = reference.split(":")
    return getattr(importlib.import_module(f"informers_examples.{module}"), name)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _load(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="informers")
def main() -> None:
    """Controllers and tools built with informers."""


@click.command()
@click.argument("name", type=click.Choice(list(TOURS)), default="deployments")
@click.option("--keep", is_flag=True, help="Leave everything running afterwards, until Ctrl-C.")
@async_command
async def demo(name: str, keep: bool) -> None:
    """Take a self-checking tour on a local control plane. By default, of deployments."""
    await _load(TOURS[name])(keep)
