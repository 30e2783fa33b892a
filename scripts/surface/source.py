"""Annotations and defaults as text, from source, which reads the same on every Python."""

import ast
import copy
import importlib
import importlib.util
import inspect
from collections.abc import Iterator
from functools import cache
from typing import Any

OURS = ("informers", "workqueue")
Function = ast.FunctionDef | ast.AsyncFunctionDef


@cache
def parsed(module: str) -> ast.Module:
    return ast.parse(inspect.getsource(importlib.import_module(module)))


def definition(obj: Any) -> ast.ClassDef | Function:
    """The last of its name, which follows any overloads."""
    body = reversed(parsed(obj.__module__).body)
    return next(
        n for n in body if isinstance(n, ast.ClassDef | Function) and n.name == obj.__name__
    )


def annotation(node: ast.expr, module: str) -> ast.expr:
    """Without quotes, `Annotated` or `builtins.`, and with aliases written out."""
    match node:
        case ast.Constant(str(text)):
            return annotation(ast.parse(text, mode="eval").body, module)
        case ast.Subscript(ast.Name("Literal")):
            return node
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([inner, *_])):
            return annotation(inner, module)
        case ast.Attribute(ast.Name("builtins"), name):
            return ast.Name(name)
        case ast.Name(name):
            match _assigned(name, module):
                case (value, home) if not isinstance(value, ast.Call):  # a call makes a TypeVar
                    return annotation(value, home)
        case ast.BinOp():
            found = [each for side in (node.left, node.right) for each in _sides(side, module)]
            union, *others = {ast.unparse(each): each for each in found}.values()
            for each in others:
                union = ast.BinOp(union, ast.BitOr(), each)
            return union
        case ast.Subscript(value, inner):
            return ast.Subscript(annotation(value, module), annotation(inner, module))
        case ast.Tuple(parts) | ast.List(parts):
            node = copy.copy(node)
            node.elts = [annotation(each, module) for each in parts]
    return node


def alternatives(node: ast.expr) -> Iterator[str]:
    """Each member of a union, and each value of a `Literal`."""
    for each in _members(node):
        match each:
            case ast.Subscript(ast.Name("Literal"), values):
                yield from map(ast.unparse, getattr(values, "elts", [values]))
            case _:
                yield ast.unparse(each)


def default(node: ast.expr | None, module: str) -> str | None:
    """The value behind a constant or a field's declaration; `...` if it has no spelling."""
    match node:
        case None:
            return None
        case ast.Call(ast.Name("field" | "never_null"), keywords=keywords):
            given = {each.arg: each.value for each in keywords}
            return "..." if "default_factory" in given else default(given.get("default"), module)
        case ast.Name(name) if found := _assigned(name, module):
            return "..." if isinstance(found[0], ast.Call) else default(*found)
    return ast.unparse(node)


@cache
def own_classes(module: str) -> frozenset[str]:
    """The names by which a module knows this project's classes."""
    names = vars(importlib.import_module(module)).items()
    return frozenset(n for n, v in names if isinstance(v, type) and v.__module__.startswith(OURS))


def _sides(node: ast.expr, module: str) -> Iterator[ast.expr]:
    return _members(annotation(node, module))


def _members(node: ast.expr) -> Iterator[ast.expr]:
    if isinstance(node, ast.BinOp):
        yield from _members(node.left)
        yield from _members(node.right)
    else:
        yield node


@cache
def _assigned(name: str, module: str) -> tuple[ast.expr, str] | None:
    """What a module-level name was set to, and in which module, following our own imports."""
    body = parsed(module).body
    for node in (*body, *(each for n in body if isinstance(n, ast.If) for each in n.body)):
        match node:
            case ast.Assign([ast.Name(found)], value) | ast.AnnAssign(ast.Name(found), _, value):
                if found == name and value:
                    return value, module
            case ast.ImportFrom(source, names, level) if name in (each.name for each in names):
                package = importlib.import_module(module).__package__
                source = importlib.util.resolve_name("." * level + (source or ""), package)
                return _assigned(name, source) if source.startswith(OURS) else None
    return None
