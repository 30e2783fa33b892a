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
    required, position = [], 0
    for parameter in context.command.params:
        if isinstance(parameter, click.Argument):
            position += 1
            spellings, shape = [f"argument {position}"], "takes a value"
        else:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            shape = "is a flag" if getattr(parameter, "is_flag", False) else "takes a value"
        name = spellings[0]
        required += [name] * parameter.required
        yield from (f"{spelling} {shape}" for spelling in spellings)
        yield from (f"{name} may be {choice}" for choice in choices_of(parameter))
        if parameter.multiple or parameter.nargs == -1:
            yield f"{name} may be repeated"
        if default := default_of(parameter):
            yield f"{name} defaults to {default}"
    yield f"needs only ({', '.join(required)})"


def choices_of(parameter: click.Parameter) -> list[str]:
    return list(getattr(parameter.type, "choices", ()))


def default_of(parameter: click.Parameter) -> str:
    """Empty for none, which versions of click spell as None, False or a sentinel."""
    match parameter.default:
        case bool(on):
            return "on" if on else ""
        case int(number) | float(number):
            return f"{number:g}"
        case str(text):
            return text
        case [*values]:
            return ", ".join(map(str, values))
    return ""
