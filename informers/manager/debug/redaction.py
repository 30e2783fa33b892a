"""Say what went wrong without quoting an object or a Secret, as an exception's text may."""

import re
from collections.abc import Iterable
from typing import Any

from informers.controller.secrets import without_secrets
from informers.controller.status import describe
from informers.text import printable

_LONGEST = 500
_LONGEST_READ = 20_000
_BODY = re.compile(
    r"""\b[A-Z]\w{0,63}\(metadata=.*"""  # one of our objects
    r"""|\{\\*["'](?:apiVersion|api_version|kind|metadata|data|spec)\\*["']:.*"""
    r"""|map\[(?:apiVersion|data|kind|metadata):.*""",  # as the API server prints one
    re.DOTALL,
)


def safe_description(error: BaseException, suspects: Iterable[Any] = ()) -> str:
    """Without the values of any Secret among `suspects` or the traceback's variables."""
    try:
        text = without_secrets(describe(error)[:_LONGEST_READ], error, suspects)
    except Exception:  # a user's `__str__` may raise anything
        return type(error).__name__
    return safe_text(text)


def safe_text(text: str) -> str:
    text = text[:_LONGEST_READ]
    if body := _BODY.search(text):
        end = max(map(body[0].rfind, ")}]")) + 1
        rest = body[0][end:] if end and len(text) < _LONGEST_READ else ""
        text = f"{text[: body.start()]}[object hidden]{rest}"
    text = printable(text[: _LONGEST + 1])
    return text if len(text) <= _LONGEST else text[: _LONGEST - 1] + "…"
