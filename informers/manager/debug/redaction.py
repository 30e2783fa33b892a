"""Say what went wrong without quoting an object or a Secret, as an exception's text may."""

import base64
import contextlib
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from informers.cache.feed import Feed
from informers.client.errors import printable
from informers.controller.status import describe
from informers.objects import Unstructured, resource_type
from informers.objects.convert import to_plain
from informers.objects.resource import holds_secrets

_LONGEST = 500
_LONGEST_READ = 20_000
_SHORTEST_SECRET, _LONGEST_SECRET = 4, 8000
_TELLTALE = 16
_MOST_SEARCHED = 100
_BODY = re.compile(
    r"""\b[A-Z]\w{0,63}\(metadata=.*"""  # one of our objects
    r"""|\{\\*["'](?:apiVersion|api_version|kind|metadata|data|spec)\\*["']:.*"""
    r"""|map\[(?:apiVersion|data|kind|metadata):.*""",  # as the API server prints one
    re.DOTALL,
)


class CachedSecrets:
    """The Secrets that a reconciler is likeliest to have read: those in its key's namespace."""

    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._indexed = [
            (feed, feed.add_index(lambda secret: [secret.metadata.namespace]))
            for feed in feeds
            if holds_secrets(feed.kind)
        ]

    def of(self, namespace: str) -> Iterator[Any]:
        for feed, tables in self._indexed:
            for covered in {namespace, ""} & tables.keys():
                objects = feed.reflectors[covered].store.objects
                keys = islice(tables[covered].keys.get(namespace, ()), _MOST_SEARCHED)
                yield from map(objects.get, keys)


def safe_description(error: BaseException, suspects: Iterable[Any] = ()) -> str:
    """Without the values of any Secret among `suspects` or the traceback's variables."""
    try:
        text = describe(error)[:_LONGEST_READ]
        secrets = filter(_is_secret, chain(suspects, _variables(error)))
        values = {value for secret in secrets for value in _spellings(secret)}
        for value in sorted(values, key=len, reverse=True):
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
    start = value[:_TELLTALE]
    if len(value) < _SHORTEST_SECRET or start not in text:
        return text
    text = text.replace(value, "[secret]")
    return re.sub(re.escape(start) + r"\S*", "[secret]", text) if start != value else text


def _spellings(secret: Any) -> Iterator[str]:
    data = secret.get("data") if isinstance(secret, Unstructured) else getattr(secret, "data", None)
    for value in (data if isinstance(data, Mapping) else to_plain(data) or {}).values():
        encoded = str(to_plain(value) if isinstance(value, bytes) else value)[:_LONGEST_SECRET]
        yield encoded
        with contextlib.suppress(ValueError):
            raw = base64.b64decode(encoded)
            text = raw.decode(errors="replace")
            yield from (text.strip(), repr(text)[1:-1], repr(raw)[2:-1])


def _variables(error: BaseException) -> Iterator[Any]:
    for frame, _ in traceback.walk_tb(error.__traceback__):
        for value in list(frame.f_locals.values()):
            yield value
            if type(value) in (list, tuple, dict):
                members = value.values() if isinstance(value, Mapping) else value
                yield from islice(members, _MOST_SEARCHED)


def _is_secret(value: Any) -> bool:
    cls = type(value)
    if getattr(cls, "__resource_type__", None) is None:
        return cls.__name__ == "V1Secret"
    return holds_secrets(resource_type(cls))
