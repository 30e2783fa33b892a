"""The command lines, as click knows them."""

from collections.abc import Iterator

import click

from informers.cli.main import main as informers
from informers_examples.main import main as examples


def commands() -> Iterator[click.Context]:
    """A context for each command that does something, and is not just a group."""
    yield from _leaves(click.Context(informers, info_name="informers"))
    yield from _leaves(click.Context(examples, info_name="informers-examples"))


def _leaves(context: click.Context) -> Iterator[click.Context]:
    group = context.command
    if not isinstance(group, click.Group):
        yield context
        return
    for name in group.list_commands(context):
        if (command := group.get_command(context, name)) and not command.hidden:
            yield from _leaves(click.Context(command, context, info_name=name))


def promises(context: click.Context) -> Iterator[str]:
    yield "command"
    for parameter in context.command.params:
        shape = "flag" if getattr(parameter, "is_flag", False) else parameter.param_type_name
        default = parameter.default if isinstance(parameter.default, str | int | float) else None
        given = "required" if parameter.required else f"default {default or None}"
        for spelling in (*parameter.opts, *parameter.secondary_opts):
            yield f"{shape} {spelling} {given}"
        for choice in getattr(parameter.type, "choices", ()):
            yield f"{parameter.opts[-1]} takes {choice}"
