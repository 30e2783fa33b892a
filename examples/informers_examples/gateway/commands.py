"""`informers-examples gateway run` and `gateway agent`."""

import asyncio
import logging
import socket
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import click

from informers import Manager
from informers.cli import async_command, manager_command

from . import flags
from .agent.main import AgentOptions, run_agent
from .agent.nginx_conf import Address
from .control.declare import declare
from .control.settings import Settings

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group(context_settings={"show_default": True})
def gateway() -> None:
    """A Gateway API controller, and the agent that runs nginx for it."""


@gateway.command()
@manager_command
def run(manager: Manager, settings: Settings) -> None:
    """Run the control plane."""
    given = click.get_current_context().params
    declare(manager, settings, own_crds=given.get("install_crds", False))


@gateway.command()
@click.option(
    "--gateway",
    type=flags.gateway_key,
    metavar="NAMESPACE/NAME",
    required=True,
    help="The Gateway to serve.",
)
@click.option(
    "--control-plane",
    "control_planes",
    type=flags.https_url,
    metavar="URL",
    multiple=True,
    required=True,
    help="Where to dial. Several are tried in turn.",
)
@click.option("--ca-file", type=_FILE, required=True, help="The control plane's certificate.")
@click.option("--token-file", type=_FILE, required=True, help="The agent's ServiceAccount token.")
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    required=True,
    help="Where the last good configuration is kept.",
)
@click.option(
    "--address",
    "addresses",
    type=ip_address,
    metavar="IP",
    multiple=True,
    help="Where nginx listens. By default, everywhere.",
)
@click.option("--workers", type=click.IntRange(1, 256), default=2, help="nginx's worker processes.")
@click.option("--no-dynamic", is_flag=True, help="Reload nginx for every change.")
@click.option("--access-log/--no-access-log", default=True, help="Log requests to stdout as JSON.")
@click.option(
    "--listen",
    type=flags.host_and_port,
    metavar="HOST:PORT",
    help="Serve /metrics, /healthz and /readyz.",
)
@async_command
async def agent(no_dynamic: bool, addresses: tuple[Address, ...], **options: Any) -> None:
    """Run nginx for one Gateway."""
    logging.getLogger(__package__).setLevel(logging.INFO)
    everywhere = ["0.0.0.0", "::"] if socket.has_dualstack_ipv6() else ["0.0.0.0"]
    addresses = tuple(dict.fromkeys(addresses or map(ip_address, everywhere)))
    with suppress(asyncio.CancelledError):  # a signal is the usual way to end, not a failure
        await run_agent(AgentOptions(dynamic=not no_dynamic, addresses=addresses, **options))
