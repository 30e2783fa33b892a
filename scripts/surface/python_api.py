"""The public names, as their source declares them."""

import ast
import importlib
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from . import source
from .source import Function

MODULES = (
    "informers",
    "workqueue",
    "informers.testing",
    "informers.check",
    "informers.cli",
    "informers_examples.deployments",
    "informers_examples.gateway",
    "informers_examples.wait",
    "informers_examples.webapp",
)
_INTERNAL_DUNDERS = {
    "__repr__", "__rich_repr__", "__getattr__", "__post_init__", "__init_subclass__", "__slots__",
    "__aexit__", "__exit__", "__anext__",
}  # fmt: skip
# Users get these from a function, so their constructors are ours to change.
_HANDED_OUT = {
    "Blocker", "Changes", "Cluster", "Context", "Controller", "Fault", "Index", "Informer",
    "KeyStatus", "Lifespan", "Outcome", "RecordedRequest", "RecordedWrite", "Report", "Statistics",
}  # fmt: skip


@dataclass
class Entry:
    name: str
    signature: str
    doc: str
    promises: list[str]
    """One line for each thing a caller may rely on, so that an addition changes no line."""
    members: list["Entry"] = field(default_factory=list)
    is_attribute: bool = False


class Slot(NamedTuple):
    """A parameter or an attribute."""

    name: str
    type: ast.expr | None
    default: str | None
    module: str

    @classmethod
    def of(cls, name: str, type: ast.expr | None, default: ast.expr | None, module: str) -> "Slot":
        written = type and source.annotation(type, module)
        return cls(name, written, source.default(default, module), module)

    def __str__(self) -> str:
        text = f"{self.name}: {ast.unparse(self.type)}" if self.type else self.name
        return text if self.default is None else f"{text} = {self.default}"

    def promises(self, prefix: str = "") -> Iterator[str]:
        for each in source.alternatives(self.type) if self.type else ():
            yield f"{prefix}may be {_public(each, self.module)}"
        if self.default is not None:
            yield f"{prefix}defaults to {_public(self.default, self.module)}"


def entries(module_name: str) -> list[Entry]:
    module = importlib.import_module(module_name)
    return [_entry(name, getattr(module, name)) for name in sorted(module.__all__)]


def _entry(name: str, obj: Any) -> Entry:
    node = source.definition(obj)
    if not isinstance(node, ast.ClassDef):
        return _function(name, node, obj.__module__)
    members: dict[str, Entry] = {}
    for cls in reversed(obj.__mro__):
        if cls is obj or (cls.__module__.startswith(source.OURS) and not _is_public(cls)):
            members |= {each.name: each for each in _members(cls)}
    bases = [cls.__name__ for cls in obj.__mro__[1:] if _is_public(cls) or cls is Exception]
    promises = ["class", *(f"subclass of {base}" for base in bases)]
    doc = ast.get_docstring(node) or ""
    if name in _HANDED_OUT:
        members.pop("__init__", None)
        doc += doc and "\n\nIts constructor is private."
    elif "__init__" not in members and not issubclass(obj, Exception):
        promises += _generated_constructor(obj)
    signature = f"class {name}({bases[0]})" if bases else f"class {name}"
    return Entry(name, signature, doc, promises, list(members.values()))


def _generated_constructor(cls: type) -> Iterator[str]:
    parameters = inspect.signature(cls).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    yield f"needs only ({', '.join(p.name for p in named if p.default is p.empty)})"
    for number, parameter in enumerate(named, 1):
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD and _is_shown(parameter.name):
            yield f"argument {number} is {parameter.name}"


def _members(cls: type) -> Iterator[Entry]:
    if cls.__name__ == "_Base":
        return
    body, module = source.definition(cls).body, cls.__module__
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign) and _is_shown(name := ast.unparse(node.target)):
            yield _attribute(Slot.of(name, node.annotation, node.value, module), _doc(following))
        elif isinstance(node, Function) and _is_shown(node.name) and not _has(node, "overload"):
            yield _function(node.name, node, module)
            yield from _documented_attributes(node, module)


def _documented_attributes(method: Function, module: str) -> Iterator[Entry]:
    for node, following in zip(method.body, method.body[1:], strict=False):
        match node:
            case ast.Assign([ast.Attribute(attr=name)]) | ast.AnnAssign(ast.Attribute(attr=name)):
                if _is_shown(name) and (doc := _doc(following)):
                    type = getattr(node, "annotation", None)
                    yield _attribute(Slot.of(name, type, None, module), doc)


def _doc(following: ast.stmt | None) -> str:
    match following:
        case ast.Expr(ast.Constant(str(doc))):
            return inspect.cleandoc(doc)
    return ""


def _attribute(slot: Slot, doc: str) -> Entry:
    return Entry(slot.name, str(slot), doc, ["attribute", *slot.promises()], is_attribute=True)


def _function(name: str, node: Function, module: str) -> Entry:
    doc, result = ast.get_docstring(node) or "", Slot.of(name, node.returns, None, module)
    if _has(node, "property"):
        return _attribute(result, doc)
    positional, keywords = _parameters(node, module)
    star = ["*"] if node.args.kwonlyargs or any(s.name[0] != "*" for s in keywords) else []
    shown: list[Slot | str] = [*positional, *([] if node.args.vararg else star), *keywords]
    if unnamed := sum(bool(each.annotation) for each in node.args.posonlyargs):
        shown.insert(unnamed, "/")
    listed = ", ".join(map(str, shown))
    prefix = "async " if isinstance(node, ast.AsyncFunctionDef) else ""
    prefix += "classmethod " if _has(node, "classmethod") or _has(node, "staticmethod") else ""
    returns, slots = ast.unparse(result.type) if result.type else "Any", [*positional, *keywords]
    required = [each.name for each in slots if each.default is None and each.name[0] != "*"]
    promises = [
        f"{prefix}function returning {_public(returns, module)}",
        f"needs only ({', '.join(required)})",
        *(f"argument {number} is {each.name}" for number, each in enumerate(positional, 1)),
        *(promise for each in slots for promise in each.promises(f"{each.name} ")),
    ]
    return Entry(name, f"{prefix}{name}({listed}) -> {returns}", doc, promises)


def _parameters(function: Function, module: str) -> tuple[list[Slot], list[Slot]]:
    def slot(argument: ast.arg, default: ast.expr | None = None, stars: str = "") -> Slot:
        return Slot.of(stars + argument.arg, argument.annotation, default, module)

    arguments = function.args
    named = [*arguments.posonlyargs, *arguments.args]
    defaults = [None] * (len(named) - len(arguments.defaults)) + arguments.defaults
    pairs = zip(named, defaults, strict=True)
    positional = [slot(*pair) for pair in pairs if pair[0].annotation]  # `self` has none
    positional += [slot(arguments.vararg, stars="*")] if arguments.vararg else []
    keywords = list(map(slot, arguments.kwonlyargs, arguments.kw_defaults))
    match arguments.kwarg:
        case ast.arg(annotation=ast.Subscript(ast.Name("Unpack"), ast.Name(name))):
            own = _fallbacks(function, "setdefault", module)
            for each in _options(getattr(sys.modules[module], name)):
                keywords.append(each._replace(default=own.get(each.name, each.default)))
        case ast.arg() as rest:
            keywords.append(slot(rest, stars="**"))
    return positional, keywords


def _options(typed_dict: type) -> Iterator[Slot]:
    module, declared = typed_dict.__module__, source.definition(typed_dict)
    assert isinstance(declared, ast.ClassDef)
    for base in declared.bases:
        if (name := ast.unparse(base)) != "TypedDict":
            yield from _options(getattr(sys.modules[module], name))
    defaults = _fallbacks(source.parsed(module), "get", module)
    for node in declared.body:
        if isinstance(node, ast.AnnAssign):
            slot = Slot.of(ast.unparse(node.target), node.annotation, None, module)
            yield slot._replace(default=defaults.get(slot.name, "..."))


def _fallbacks(code: ast.AST, method: str, module: str) -> dict[str, str | None]:
    """A TypedDict has no defaults: they stand in calls such as `options.get("workers", 1)`."""
    found = {}
    for node in ast.walk(code):
        match node:
            case ast.Call(ast.Attribute(ast.Name("options"), called), [ast.Constant(name), value]):
                if called == method:
                    found[str(name)] = source.default(value, module)
    return found


def _public(text: str, module: str) -> str:
    """A class that cannot be imported may be renamed, so it is listed as `...`."""
    private = source.own_classes(module) - _public_names()
    return re.sub(r"(?<!')\b(\w+)(\(\))?", lambda m: "..." if m[1] in private else m[0], text)


def _has(node: Function, decorator: str) -> bool:
    return any(ast.unparse(each) == decorator for each in node.decorator_list)


def _is_shown(name: str) -> bool:
    return not name.startswith("_") or (name.endswith("__") and name not in _INTERNAL_DUNDERS)


@cache
def _public_names() -> frozenset[str]:
    modules = map(importlib.import_module, (*MODULES, "informers.api.core_v1"))
    return frozenset(name for module in modules for name in module.__all__)


def _is_public(cls: type) -> bool:
    modules = map(importlib.import_module, MODULES)
    return any(getattr(module, cls.__name__, None) is cls for module in modules)
