"""Writes descriptions of classes as a Python module, laid out as `ruff format` would.

The layout holds for ruff's default line length and for any greater one.
"""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from informers.schema.names import is_plain

_WIDTH = 88
_STANDARD = {"Mapping": "collections.abc", "Sequence": "collections.abc", "Any": "typing"}


@dataclass(frozen=True)
class Attribute:
    """One field. `annotation` and `default` are source text; `uses` lists the names in them."""

    name: str
    wire_name: str
    annotation: str
    default: str
    uses: frozenset[str]
    secret: bool = False
    is_quantity: bool = False

    @property
    def declared_with(self) -> str | None:
        """The function that declares the field, or None if a plain assignment will do."""
        return "quantity" if self.is_quantity else "field" if self.options else None

    @property
    def options(self) -> list[str]:
        """The arguments of that function, besides the default."""
        named = not is_plain(self.name, self.wire_name)
        return [f"name={literal(self.wire_name)}"] * named + ["secret=True"] * self.secret


@dataclass(frozen=True)
class Class:
    name: str
    base: str
    keywords: Mapping[str, str]
    attributes: Sequence[Attribute]
    left_out: Sequence[str]

    @property
    def uses(self) -> set[str]:
        names = {self.base}.union(*(attribute.uses for attribute in self.attributes))
        return names | {each.declared_with for each in self.attributes if each.declared_with}


def literal(value: object) -> str:
    """Source for a scalar. It is one line of ASCII, so no text from a schema can become code."""
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if not isinstance(value, str):
        return repr(value).replace("e+", "e")
    quote = "'" if value.count('"') > value.count("'") else '"'
    escaped = value.encode("unicode_escape").decode().replace(quote, "\\" + quote)
    return quote + escaped + quote


def module_source(
    docstring: str, classes: Sequence[Class], *, library: str, reexports: Iterable[str] = ()
) -> str:
    """A module of `classes`. Names it does not define are imported from `library`."""
    defined = {cls.name for cls in classes}
    needed = set(reexports).union(*(cls.uses for cls in classes)) - defined
    exports = sorted(defined.union(reexports), key=_export_order)
    header = [f'"""{docstring}"""', *_imports(needed, library)]
    header.append("__all__ = [\n" + "".join(f'    "{name}",\n' for name in exports) + "]")
    blocks, pending = ["\n\n".join(header)], set(defined)
    for cls in _dependencies_first(classes):
        blocks.append("\n".join(_class_lines(cls, pending)))
        pending.remove(cls.name)
    return "\n\n\n".join(blocks) + "\n"


def _imports(names: set[str], library: str) -> Iterator[str]:
    standard: dict[str, set[str]] = {}
    ours: dict[str, set[str]] = {}
    for name in names:
        if name in _STANDARD:
            standard.setdefault(_STANDARD[name], set()).add(name)
        elif "." in name:
            ours.setdefault("informers.api", set()).add(name.partition(".")[0])
        else:
            ours.setdefault(library, set()).add(name)
    for section in filter(None, (standard, ours)):
        yield "\n".join(_import(module, section[module]) for module in sorted(section))


def _import(module: str, names: set[str]) -> str:
    ordered = sorted(names, key=lambda name: (name.islower(), name.lower()))
    line = f"from {module} import {', '.join(ordered)}"
    if len(line) <= _WIDTH:
        return line
    return f"from {module} import (\n" + "".join(f"    {name},\n" for name in ordered) + ")"


def _export_order(name: str) -> tuple[int, list[str]]:
    """The order that isort expects: constants, classes, then the rest, with numbers by value."""
    rank = 0 if name.isupper() and len(name) > 1 else 1 if name[0].isupper() else 2
    return rank, [part.zfill(20) if part.isdigit() else part for part in re.findall(r"\d+|.", name)]


def _dependencies_first(classes: Sequence[Class]) -> Iterator[Class]:
    unvisited = {cls.name: cls for cls in classes}

    def visit(name: str) -> Iterator[Class]:
        if cls := unvisited.pop(name, None):
            for attribute in cls.attributes:
                for used in sorted(attribute.uses):
                    yield from visit(used)
            yield cls

    for cls in classes:
        yield from visit(cls.name)


def _class_lines(cls: Class, undefined: set[str]) -> Iterator[str]:
    keywords = [f"{name}={literal(value)}" for name, value in cls.keywords.items()]
    yield from _call("", f"class {cls.name}", [cls.base, *keywords], ":")
    for wire_name in cls.left_out:
        shown = literal(wire_name).replace("#", r"\x23")  # a linter would obey it
        yield _exempt_if_long(f"    # Left out, as no field can have this name: {shown}")
    if not cls.attributes:
        yield "    pass"
    for attribute in cls.attributes:
        annotation = attribute.annotation
        if attribute.uses & undefined:
            annotation = f'"{annotation}"'
        head = f"{attribute.name}: {annotation} = "
        if attribute.declared_with:
            arguments = [*attribute.options, f"default={attribute.default}"]
            yield from _call("    ", head + attribute.declared_with, arguments, "")
        else:
            yield _exempt_if_long(f"    {head}{attribute.default}")


def _call(indent: str, head: str, arguments: Sequence[str], tail: str) -> list[str]:
    """The last argument's comma stops a formatter with longer lines from joining them again."""
    one_line = f"{indent}{head}({', '.join(arguments)}){tail}"
    lines = [
        f"{indent}{head}(",
        *(f"{indent}    {each}," for each in arguments),
        f"{indent}){tail}",
    ]
    if len(one_line) > _WIDTH and all(len(line) <= _WIDTH for line in lines):
        return lines
    return [_exempt_if_long(one_line)]


def _exempt_if_long(line: str) -> str:
    """RUF100 would report the exemption as unused in a project that allows long lines."""
    return line if len(line) <= _WIDTH else f"{line}  # noqa: E501, RUF100  # fmt: skip"
