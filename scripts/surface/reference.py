"""docs/api.md, from docstrings and from the commands' help."""

import re
import textwrap
from collections.abc import Iterator

from . import commands, python_api

_INTRODUCTION = """\
# API reference

`make surface` writes this page from the source. What it lists, the classes in `informers.api.*`
and the [metrics and routes](metrics.md) keep working in every later release. Deeper modules are
private."""


def page() -> str:
    return "\n\n".join([_INTRODUCTION, *_python(), *_commands()]) + "\n"


def _python() -> Iterator[str]:
    for module in python_api.MODULES:
        yield f"## `{module}`"
        for entry in python_api.entries(module):
            yield f"### {entry.name}\n\n`{entry.signature}`\n\n{_markdown(entry.doc)}"
            if entry.members:
                yield "\n".join(map(_member, entry.members))


def _member(member: python_api.Entry) -> str:
    line = f"- `{member.signature}`"
    return f"{line}\n\n{textwrap.indent(_markdown(member.doc), '  ')}\n" if member.doc else line


def _markdown(doc: str) -> str:
    text, _, arguments = doc.partition("\nArgs:\n")
    return text + (arguments and "\n" + re.sub(r"(?m)^    (\w+):", r"- `\1`:", arguments))


def _commands() -> Iterator[str]:
    yield "## Commands"
    for context in commands.commands():
        context.terminal_width = context.max_content_width = 96
        yield f"### {context.command_path}\n\n```text\n{context.get_help()}\n```"
