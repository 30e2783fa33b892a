"""Say what went wrong without quoting an object or a Secret, as an exception's text may."""

import re

from informers.controller.attempt import Attempt
from informers.controller.failures import describe_chain
from informers.text import printable, shorten

_LONGEST = 500
_LONGEST_READ = 20_000
_BODY = re.compile(
    r"""\b[A-Z]\w{0,63}\(metadata=.*"""  # one of our objects
    r"""|\{\\*["'](?:apiVersion|api_version|kind|metadata|data|spec)\\*["']:.*"""
    r"""|map\[(?:apiVersion|data|kind|metadata):.*""",  # as the API server prints one
    re.DOTALL,
)


def safe_description(attempt: Attempt, error: BaseException) -> str:
    """The error and what led to it, without the values of the Secrets that the reconcile saw."""
    return ", after ".join(safe_text(attempt.hide_secrets(text)) for text in describe_chain(error))


def safe_text(text: str) -> str:
    text = shorten(text, _LONGEST_READ)
    if body := _BODY.search(text):
        end = max(map(body[0].rfind, ")}]")) + 1
        rest = body[0][end:] if end and len(text) < _LONGEST_READ else ""
        text = f"{text[: body.start()]}[object hidden]{rest}"
    return shorten(printable(shorten(text, _LONGEST)), _LONGEST)
