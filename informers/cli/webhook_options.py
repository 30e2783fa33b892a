"""The `--webhook-*` flags of commands that run controllers."""

import inspect
from collections.abc import Callable

import click

Command = Callable[..., None]
_FLAGS = {
    "webhook_listen": ("HOST:PORT", "Serve the webhooks here."),
    "webhook_url": ("URL", "Where the API server reaches them."),
    "webhook_certs": ("DIR", "Use the tls.crt and tls.key in DIR."),
    "webhook_service": ("NAMESPACE/NAME", "In a Pod, its Service."),
}


def free_webhook_flags(setup: Callable[..., object]) -> list[str]:
    """A command may have a `--webhook-url` of its own, as for a chat service, and keeps it."""
    taken = inspect.signature(setup).parameters
    return [name for name in _FLAGS if name not in taken]


def webhook_options(names: list[str]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for name in reversed(names):
            metavar, text = _FLAGS[name]
            flag = f"--{name.replace('_', '-')}"
            command = click.option(flag, metavar=metavar, help=text)(command)
        return command

    return decorate
