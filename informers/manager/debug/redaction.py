"""Say what went wrong without quoting an object or a Secret, as an exception's text may."""

import base64
import contextlib
import re
import traceback
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from informers.client.errors import printable
from informers.controller.status import describe
from informers.objects import resource_type, to_dict
from informers.objects.resource import holds_secrets

_LONGEST = 500
_LONGEST_READ = 20_000
_SHORTEST_SECRET = 4
_MEMBERS_SEARCHED = 100
_BODY = re.compile(
    r"""\b[A-Z]\w{0,63}\(metadata=.*"""  # one of our objects
    r"""|\{\\*["'](?:apiVersion|api_version|kind|metadata|data|spec)\\*["']:.*"""
    r"""|map\[(?:apiVersion|data|kind|metadata):.*""",  # as the API server prints one
    re.DOTALL,
)


def safe_description(error: BaseException, subject: Any = None) -> str:
    """Without the values of `subject`, or of any variable in the traceback, that is a Secret."""
    try:
        text = describe(error)[:_LONGEST_READ]
        for value in sorted(set(_secret_values(error, subject)), key=len, reverse=True):
            text = _without(value, text)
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


def _without(value: str, text: str) -> str:
    """`int()` and others quote only the start of a long value, so that is what to look for."""
    if len(value) < _SHORTEST_SECRET:
        return text
    text = text.replace(value, "[secret]")
    return re.sub(re.escape(value[:16]) + r"\S*", "[secret]", text) if len(value) > 16 else text


def _secret_values(error: BaseException, subject: Any) -> Iterator[str]:
    for candidate in (subject, *_variables(error)):
        if _is_secret(candidate):
            for encoded in (to_dict(candidate).get("data") or {}).values():
                yield str(encoded)
                with contextlib.suppress(ValueError, TypeError):
                    raw = base64.b64decode(encoded)
                    text = raw.decode(errors="replace")
                    yield from (text.strip(), repr(text)[1:-1], repr(raw)[2:-1])


def _variables(error: BaseException) -> Iterator[Any]:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for value in list(frame.f_locals.values()):
            yield value
            if type(value) in (list, tuple, dict):
                members = value.values() if isinstance(value, Mapping) else value
                yield from islice(members, _MEMBERS_SEARCHED)


def _is_secret(value: Any) -> bool:
    cls = type(value)
    if getattr(cls, "__resource_type__", None) is None:
        return cls.__name__ == "V1Secret"
    return holds_secrets(resource_type(cls))
