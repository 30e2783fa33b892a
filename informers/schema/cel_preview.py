"""Predicts whether the server would find that a default passes a CEL rule.

Only logic, comparisons, arithmetic, `has` and `size` are worked out. CEL's syntax for those is
so near to Python's that Python's parser can read it. Nothing is ever executed.
"""

import ast
import operator
import re
from typing import Any

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|&&|\|\||!=?|[?:]|\.[A-Za-z_]\w*|\s""")
# `a ? b : c` is parsed as `a if b else c`, and `!a` as `~a`, which binds just as tightly.
_IN_PYTHON = {"&&": " and ", "||": " or ", "!": "~", "?": " if ", ":": " else ", "\n": " "}
_CONSTANTS = {"true": True, "false": False, "null": None}
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, container: item in container,
    ast.Invert: operator.not_,
    ast.USub: operator.neg,
}
_UNKNOWN = object()


class _NoSuchField(Exception):
    """In CEL, reading an absent field is an error, which fails the rule."""


def may_hold(rule: str, value: Any) -> bool:
    """False if `rule` fails for `value`, or if its syntax is beyond this module."""
    try:
        tree = ast.parse(_TOKEN.sub(_in_python, rule).strip(), mode="eval")
        return _evaluate(tree.body, value) is not False
    except (SyntaxError, _NoSuchField):
        return False


def _in_python(match: re.Match[str]) -> str:
    """A field gets an underscore before its name, which might be one of Python's keywords."""
    token = match[0]
    return f"._{token[1:]}" if token.startswith(".") else _IN_PYTHON.get(token, token)


def _evaluate(node: ast.expr, root: Any) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name("self" | "oldSelf"):
            return root
        case ast.Name(name):
            return _CONSTANTS.get(name, _UNKNOWN)
        case ast.Attribute(owner, name):
            if (found := _field(_evaluate(owner, root), name)) is None:
                raise _NoSuchField
            return found
        case ast.Call(ast.Name("has"), [ast.Attribute(owner, name)]):
            return _apply(operator.is_not, _field(_evaluate(owner, root), name), None)
        case ast.Call(ast.Name("size"), [sized]) | ast.Call(ast.Attribute(sized, "_size"), []):
            return _apply(len, _evaluate(sized, root))
        case ast.BoolOp(sign, operands):
            return _logic(operands, root, decisive=isinstance(sign, ast.Or))
        case ast.IfExp(test=if_true, body=condition, orelse=if_false):
            chosen = _evaluate(condition, root)
            return (
                chosen if chosen is _UNKNOWN else _evaluate(if_true if chosen else if_false, root)
            )
        case ast.UnaryOp(sign, operand):
            return _apply(_OPERATORS.get(type(sign)), _evaluate(operand, root))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            return _apply(_OPERATORS.get(type(sign)), _evaluate(left, root), _evaluate(right, root))
        case ast.List(items):
            return _apply(lambda *values: list(values), *(_evaluate(item, root) for item in items))
        case ast.Call(function, arguments):  # the result is unknown, but its input must exist
            receiver = [function.value] if isinstance(function, ast.Attribute) else []
            for operand in receiver or arguments:
                _evaluate(operand, root)
        case ast.Subscript(container):
            _evaluate(container, root)
    return _UNKNOWN


def _field(owner: Any, name: str) -> Any:
    """None if the field is absent. CEL writes a reserved word as `__namespace__`."""
    if not isinstance(owner, dict):
        return _UNKNOWN
    return owner.get(re.sub(r"^__(\w+)__$", r"\1", name[1:]))


def _apply(function: Any, *values: Any) -> Any:
    if function is None or any(value is _UNKNOWN for value in values):
        return _UNKNOWN
    try:
        return function(*values)
    except TypeError:
        return _UNKNOWN


def _logic(operands: list[ast.expr], root: Any, *, decisive: bool) -> Any:
    """One decisive operand settles `&&` or `||`, even if another is an error."""
    results, failed = [], False
    for operand in operands:
        try:
            results.append(_evaluate(operand, root))
        except _NoSuchField:
            failed = True
    if any(result is decisive for result in results):
        return decisive
    if failed:
        raise _NoSuchField
    return _UNKNOWN if any(result is _UNKNOWN for result in results) else not decisive
