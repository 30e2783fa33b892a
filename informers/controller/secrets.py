"""Keep the values of Secrets out of the text of a reconciler's exception, which may quote them."""

import base64
import contextlib
import re
import traceback
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from informers.cache.feed import Feed
from informers.objects import Unstructured, resource_type
from informers.objects.convert import to_plain
from informers.objects.resource import holds_secrets

_SHORTEST_SECRET, _LONGEST_SECRET = 4, 8000
_TELLTALE = 16
_MOST_SEARCHED = 100


class CachedSecrets:
    """The Secrets that a reconciler is likeliest to have read: those in its key's namespace."""

    def __init__(self, feeds: Sequence[Feed]) -> None:
        self._feeds = feeds

    def of(self, namespace: str) -> Iterator[Any]:
        for feed in self._feeds:
            if holds_secrets(feed.kind) and (reflector := feed.reflector_for(namespace)):
                objects = reflector.store.objects.items()
                here = (secret for key, secret in objects if key.namespace == namespace)
                yield from islice(here, _MOST_SEARCHED)


def without_secrets(text: str, error: BaseException, suspects: Iterable[Any]) -> str:
    """`text` without the values of any Secret among `suspects` or the traceback's variables."""
    secrets = filter(_is_secret, chain(suspects, _variables(error)))
    values = {value for secret in secrets for value in _spellings(secret)}
    for value in sorted(values, key=len, reverse=True):
        text = _without(value, text)
    return text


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
