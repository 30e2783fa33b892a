"""docs/api.md, from docstrings and from the commands' declarations."""

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import click

from informers.cli import cluster_options, manager_command

from . import commands, python_api

_INTRODUCTION = """\
# API reference

`make surface` writes this page from the source. What it lists, the classes in `informers.api.*`,
the [metrics and routes](metrics.md) and the [debug JSON](debugging.md#json) keep working in every
later release. Deeper modules are private. Where a default is shown as `...`, see the text."""
_SHARED = {"Manager flags": manager_command, "Cluster flags": cluster_options}


def page() -> str:
    contents = "\n".join(f"- {_link(each)}" for each in (*python_api.MODULES, "Commands"))
    return "\n\n".join([_INTRODUCTION, contents, *_python(), *_commands()]) + "\n"


def _link(heading: str) -> str:
    return f"[{heading}](#{heading.lower().replace('.', '').replace(' ', '-')})"


def _python() -> Iterator[str]:
    for module in python_api.MODULES:
        yield f"## {module}"
        for entry in python_api.entries(module):
            yield f"### {entry.name}\n\n`{entry.signature}`\n\n{_markdown(entry.doc)}"
            if entry.members:
                yield "\n".join(map(_member, entry.members)).rstrip()


def _member(member: python_api.Entry) -> str:
    line = f"- `{member.signature}`"
    return f"{line}\n\n{textwrap.indent(_markdown(member.doc), '    ')}\n" if member.doc else line


def _markdown(doc: str) -> str:
    text, _, arguments = doc.partition("\nArgs:\n")
    arguments = re.sub(r"(?m)^    (\w+):", r"- `\1`:", arguments)
    return text + (arguments and "\n" + re.sub(r"(?m)^ {8}", "  ", arguments))


def _commands() -> Iterator[str]:
    """Not click's own help, whose layout differs between its versions."""
    yield "## Commands"
    shared = {title: _rows_added_by(decorator) for title, decorator in _SHARED.items()}
    for context in commands.commands():
        parameters = context.command.params
        usage = [_usage(each) for each in parameters if isinstance(each, click.Argument)]
        yield f"### {context.command_path}"
        if usage:
            yield f"`{' '.join([context.command_path, *usage])}`"
        yield from map(_paragraph, inspect.cleandoc(context.command.help or "").split("\n\n"))
        rows = _rows(parameters)
        for title, common in shared.items():
            if set(common) <= set(rows):
                rows = [row for row in rows if row not in common]
                yield f"Takes the {_link(title.lower())}{', and:' if rows else '.'}"
        if rows:
            yield _table(rows)
    cluster, manager = shared["Cluster flags"], shared["Manager flags"]
    yield f"### Cluster flags\n\n{_table(cluster)}"
    yield f"### Manager flags\n\nThe {_link('cluster flags')}, and:"
    yield _table(row for row in manager if row not in cluster)


def _rows_added_by(decorator: Callable[..., Callable[..., None]]) -> list[str]:
    return _rows(click.command("any")(decorator(lambda: None)).params)


def _paragraph(text: str) -> str:
    """click keeps the lines of a paragraph that begins with a backspace."""
    return f"```text{text[1:]}\n```" if text.startswith("\b") else text


def _usage(argument: click.Argument) -> str:
    if argument.metavar:
        return argument.metavar
    name = "|".join(commands.choices_of(argument)) or str(argument.name).upper()
    return (name if argument.required else f"[{name}]") + "..." * (argument.nargs == -1)


def _table(rows: Iterable[str]) -> str:
    return "\n".join(["| Flag | Default | Meaning |", "|---|---|---|", *rows])


def _rows(parameters: Iterable[click.Parameter]) -> list[str]:
    return [_row(each) for each in parameters if isinstance(each, click.Option) and not each.hidden]


def _row(option: click.Option) -> str:
    value = option.metavar or "|".join(commands.choices_of(option)) or _placeholder(option.type)
    spellings = ", ".join([*option.opts, *option.secondary_opts])
    flag = spellings if option.is_flag else f"{spellings} {value}"
    defaults = [f"`${option.envvar}`"] if option.envvar else []
    defaults += [f"`{value}`"] if (value := commands.default_of(option)) else []
    default = ", else ".join(defaults + ["required"] * option.required)
    cells = f"`{flag}`", default, option.help or ""
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _placeholder(kind: "click.ParamType[Any]") -> str:
    return kind.name.split()[0].upper()
