"""The public names, as their source declares them. Source reads the same on every Python."""

import ast
import importlib
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

MODULES = (
    "informers",
    "workqueue",
    "informers.testing",
    "informers.cli",
    "informers_examples.wait",
)
_OURS = ("informers", "workqueue")
_INTERNAL_DUNDERS = {
    "__repr__", "__rich_repr__", "__getattr__", "__post_init__", "__init_subclass__", "__slots__",
    "__aexit__", "__exit__", "__anext__",
}  # fmt: skip
# Users get these from a function, so their constructors are ours to change.
_HANDED_OUT = {"Changes", "Cluster", "Context", "Controller", "Fault", "Index", "Informer"}
Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Entry:
    name: str
    signature: str
    doc: str
    promises: list[str]
    """One line for each thing a caller may rely on, so that an addition changes no line."""
    members: list["Entry"] = field(default_factory=list)


def entries(module_name: str) -> list[Entry]:
    module = importlib.import_module(module_name)
    return [_entry(name, getattr(module, name)) for name in sorted(module.__all__)]


def _entry(name: str, obj: Any) -> Entry:
    node = _definition(obj)
    if not isinstance(node, ast.ClassDef):
        return _function(name, node, obj.__module__)
    members: dict[str, Entry] = {}
    for cls in reversed(obj.__mro__):
        if cls is obj or (_is_ours(cls) and not _is_public(cls)):
            members |= {each.name: each for each in _members(cls)}
    if name in _HANDED_OUT:
        members.pop("__init__", None)
    bases = [cls.__name__ for cls in obj.__mro__[1:] if _is_public(cls) or cls is Exception]
    promises = ["class", *(f"is a {base}" for base in bases)]
    signature = f"class {name}({bases[0]})" if bases else f"class {name}"
    return Entry(name, signature, ast.get_docstring(node) or "", promises, list(members.values()))


def _members(cls: type) -> Iterator[Entry]:
    if cls.__name__ == "_Base":
        return
    body, position = _definition(cls).body, 0
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and _is_shown(name := ast.unparse(node.target)):
            entry = _attribute(name, ast.unparse(node), following)
            position += 1
            entry.promises += [f"field {position}"] if issubclass(cls, tuple) else []
            yield entry
        elif isinstance(node, Function) and _is_shown(node.name) and not _has(node, "overload"):
            yield _function(node.name, node, cls.__module__)
            yield from _documented_attributes(node)


def _documented_attributes(method: Function) -> Iterator[Entry]:
    for node, following in zip(method.body, method.body[1:], strict=False):
        match node:
            case ast.Assign([ast.Attribute(attr=name)]) | ast.AnnAssign(ast.Attribute(attr=name)):
                if _is_shown(name) and (entry := _attribute(name, name, following)).doc:
                    yield entry


def _attribute(name: str, text: str, following: ast.stmt | None) -> Entry:
    match following:
        case ast.Expr(ast.Constant(str(doc))):
            return Entry(name, text, inspect.cleandoc(doc), [f"attribute {text}"])
    return Entry(name, text, "", [f"attribute {text}"])


def _function(name: str, node: Function, module: str) -> Entry:
    doc, returns = ast.get_docstring(node) or "", node.returns and ast.unparse(node.returns)
    if _has(node, "property"):
        return Entry(name, f"{name}: {returns}", doc, [f"attribute {name}: {returns}"])
    positional, keywords = _parameters(node.args, module)
    star = ["*"] if keywords and not node.args.vararg else []
    prefix = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
    signature = f"{prefix}{name}({', '.join([*positional, *star, *keywords])}) -> {returns}"
    promises = [
        f"{prefix}function returning {returns}",
        *(f"argument {number} {text}" for number, text in enumerate(positional, 1)),
        *(f"keyword {text}" for text in keywords),
    ]
    return Entry(name, signature, doc, promises)


def _parameters(arguments: ast.arguments, module: str) -> tuple[list[str], list[str]]:
    def show(argument: ast.arg, default: ast.expr | None) -> str:
        return ast.unparse(argument) + ("" if default is None else f" = {ast.unparse(default)}")

    named = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(named) - len(arguments.defaults)) + arguments.defaults
    pairs = zip(named, defaults, strict=True)
    positional = [
        show(*pair) for pair in pairs if pair[0].arg not in ("self", "cls") or pair[0].annotation
    ]
    positional += [f"*{ast.unparse(arguments.vararg)}"] if arguments.vararg else []
    keywords = [
        show(*pair) for pair in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
    ]
    match arguments.kwarg:
        case ast.arg(annotation=ast.Subscript(ast.Name("Unpack"), ast.Name(options))):
            declared = _definition(getattr(sys.modules[module], options)).body
            keywords += [
                f"{ast.unparse(n)} = ..." for n in declared if isinstance(n, ast.AnnAssign)
            ]
        case ast.arg() as rest:
            keywords.append(f"**{ast.unparse(rest)}")
    return positional, keywords


def _definition(obj: Any) -> ast.ClassDef | Function:
    body = _parsed(obj.__module__).body
    return [n for n in body if isinstance(n, ast.ClassDef | Function) and n.name == obj.__name__][
        -1
    ]


@cache
def _parsed(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(sys.modules[module]))


def _has(node: Function, decorator: str) -> bool:
    return any(ast.unparse(each) == decorator for each in node.decorator_list)


def _is_shown(name: str) -> bool:
    return not name.startswith("_") or (name.endswith("__") and name not in _INTERNAL_DUNDERS)


def _is_ours(cls: type) -> bool:
    return cls.__module__.startswith(_OURS)


def _is_public(cls: type) -> bool:
    modules = map(importlib.import_module, MODULES)
    return any(getattr(module, cls.__name__, None) is cls for module in modules)
