"""Finds the docstrings of fields, which Python keeps only in the source."""

import ast
import inspect
import itertools
import textwrap
from collections.abc import Iterator


def field_docstrings(cls: type) -> Iterator[tuple[str, str]]:
    """The name and text of each field that has a string right under it."""
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(cls))).body[0]
    except (OSError, TypeError, SyntaxError):
        return
    for pair in itertools.pairwise(getattr(definition, "body", ())):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                yield name, inspect.cleandoc(text)
