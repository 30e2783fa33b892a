"""The `informers` command."""

import importlib

import click

_COMMANDS = ("new", "watch", "run", "check", "manifests", "migrate", "types", "explain", "cluster")


class _Commands(click.Group):
    """Each command is the module of its name, imported only when it is asked for."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(f"informers.cli.{cmd_name}"), cmd_name
        )
        return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="informers")
def main() -> None:
    """Write, run and debug Kubernetes controllers in Python."""
