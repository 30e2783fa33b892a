"""Remember which Secrets a piece of work has seen, to hide their values in what it reports."""

import base64
import contextlib
import json
import logging
import re
import traceback
from collections import OrderedDict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextvars import ContextVar
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit
from weakref import WeakValueDictionary

import msgspec

from informers.objects.key import Key

T = TypeVar("T")
Logger = logging.Logger | logging.LoggerAdapter[logging.Logger]
Span = tuple[int, int]
_HIDDEN = "[secret]"
_SHORTEST_VALUE = 4
"""A shorter value turns up in ordinary text by chance, so it is hidden only between quotes."""
_PIECE, _SHORTEST_EXCERPT = 6, 12
"""Every excerpt of the shortest length holds one of the pieces that a value is cut into."""
_SEARCHED_FOR_EXCERPTS = 2**21
_PLACES_PER_PIECE = 8
"""These two keep the search for excerpts short. Whole values and lines are always found."""
_VERSIONS_KEPT = 8
_LATELY = 100


class _Secret:
    """What to search for is worked out once, as a reconcile may log a line for each Secret."""

    def __init__(self, obj: Any) -> None:
        self.obj = obj

    @cached_property
    def spellings(self) -> set[str]:
        return set(_spellings(self.obj))

    @cached_property
    def parts(self) -> dict[str, list[str]]:
        """Each value and line by its first piece, and the shorter ones under the empty text."""
        parts: dict[str, list[str]] = {"": []}
        for part in {p.strip() for each in self.spellings for p in (each, *each.splitlines())}:
            parts.setdefault(part[:_PIECE] if len(part) >= _PIECE else "", []).append(part)
        return parts

    @cached_property
    def pieces(self) -> set[str]:
        return {s[at : at + _PIECE] for s in self.spellings for at in range(0, len(s), _PIECE)}


_settings: list[_Secret] = []
"""The secret settings of the running command and managers. Any work may know them."""
_holders = WeakValueDictionary[int, Any]()
"""The user's structs that have secret fields, for as long as the program keeps them."""


def secret_fields_in_use() -> set[str | bytes]:
    """A program calls `setup` by itself, so this is how its manager learns of the settings."""
    held = filter(None, (reference() for reference in _holders.valuerefs()))
    return {
        part
        for holder in held
        for name in holder.__secret_fields__
        for part in secret_parts(getattr(holder, name))
    }


def secret_parts(value: Any) -> Iterator[str | bytes]:
    """A database driver may quote the password of a URL without the rest."""
    if isinstance(value, msgspec.Struct):
        names = getattr(value, "__secret_fields__", ()) or value.__struct_fields__
        value = [getattr(value, name) for name in names]
    if isinstance(value, Mapping | tuple | list | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from secret_parts(item)
    elif value is not None:
        yield value if isinstance(value, bytes) else str(value)
        with contextlib.suppress(ValueError):
            if password := urlsplit(str(value)).password:
                yield from (password, unquote(password))


@contextlib.contextmanager
def secret_settings(values: Collection[str | bytes]) -> Iterator[None]:
    """Have every `SeenSecrets` and every logger of this process hide `values` too."""
    if not values:
        yield
        return
    make_record, secrets = logging.getLogRecordFactory(), SeenSecrets()

    def hidden_record(*arguments: Any, **keywords: Any) -> logging.LogRecord:
        record = make_record(*arguments, **keywords)
        # Other records keep their arguments, which formatters such as uvicorn's take apart.
        if secrets and secrets.shows_in(record):
            secrets.hide_in(record)
        return record

    _settings.append(entry := _Secret({"stringData": dict(enumerate(values))}))
    logging.setLogRecordFactory(hidden_record)  # a filter would miss the user's own handlers
    try:
        yield
    finally:
        _settings.remove(entry)
        if logging.getLogRecordFactory() is hidden_record:  # else a later one relies on ours
            logging.setLogRecordFactory(make_record)


class SeenSecrets:
    """The Secrets that one reconcile, task or callback was given, has read or has written."""

    __slots__ = ("_limit", "_seen")

    def __init__(self, limit: int | None = None) -> None:
        """Work that never ends needs a `limit`, past which the oldest Secret is forgotten."""
        self._limit = limit
        self._seen: OrderedDict[tuple[Any, Any], tuple[_Secret, ...]] = OrderedDict()

    def __bool__(self) -> bool:
        return bool(self._seen or _settings)

    def add(self, secrets: Iterable[Any]) -> None:
        """Takes objects of any class, and manifests."""
        secrets = list(secrets)
        if self is not seen_lately:
            seen_lately.add(secrets[-_LATELY:])
        for secret in secrets:
            metadata = getattr(secret, "metadata", None)
            name = getattr(metadata, "namespace", None), getattr(metadata, "name", id(secret))
            versions = self._seen.pop(name, ())
            # A manifest or a model may have been edited since we last saw it.
            if not (isinstance(secret, msgspec.Struct) and any(v.obj is secret for v in versions)):
                versions = (*versions[1 - _VERSIONS_KEPT :], _Secret(secret))
            self._seen[name] = versions
            if self._limit is not None and len(self._seen) > self._limit:
                self._seen.popitem(last=False)

    def hide(self, text: str, key: Key | None = None) -> str:
        """`text` with `[secret]` in place of each value. `key` and its two parts stay readable."""
        if not (self and text):
            return text
        public = [span for name in (*key, str(key)) for span in _find(name, text)] if key else []
        parts, shown_from = [], 0
        for start, end in sorted(self._spans_in(text)):
            if not any(first <= start and end <= last for first, last in public):
                if start >= shown_from:
                    parts += [text[shown_from:start], _HIDDEN]
                shown_from = max(shown_from, end)
        return "".join(parts) + text[shown_from:]

    def shows_in(self, record: logging.LogRecord) -> bool:
        text, error = _contents(record)
        text += "".join(traceback.format_exception(error)) if error else ""
        return self.hide(text) != text

    def hide_in(self, record: logging.LogRecord, key: Key | None = None) -> None:
        """Hide the values in a log record's message and traceback."""
        text, error = _contents(record)
        record.msg, safe_error = self._printed(text, error, key)
        record.args = ()
        if error is not safe_error:
            record.exc_info = record.exc_text = None

    def log(
        self,
        logger: Logger,
        level: int,
        text: str,
        error: BaseException | None,
        key: Key | None = None,
        extra: Mapping[str, str] | None = None,
    ) -> None:
        """Log `text` and the traceback of `error`, with the values hidden in both."""
        text, error = self._printed(text, error, key)
        logger.log(level, "%s", text, exc_info=error, extra=extra, stacklevel=2)

    def _printed(
        self, text: str, error: BaseException | None, key: Key | None
    ) -> tuple[str, BaseException | None]:
        """A handler prints an exception's own text, so one that needs hiding joins the message."""

        def fit(text: str) -> str:  # a lone surrogate would make a UTF-8 handler lose the record
            return self.hide(text, key).encode(errors="backslashreplace").decode()

        printed = "".join(traceback.format_exception(error)) if error else ""
        if (safe := fit(printed)) == printed:
            return fit(text), error
        return f"{fit(text)}\n{safe.rstrip()}", None

    def _spans_in(self, text: str) -> Iterator[Span]:
        pieces: dict[str, list[int]] = {}
        for at in range(len(text)):
            places = pieces.setdefault(text[at : at + _PIECE], [])
            if len(places) < _PLACES_PER_PIECE:
                places.append(at)
        searched = 0
        newest_first = (each for versions in list(self._seen.values())[::-1] for each in versions)
        for secret in (*_settings, *newest_first):
            for start in {"", *(secret.parts.keys() & pieces.keys())}:
                for part in secret.parts[start]:
                    yield from _find_value(part, text)
            if searched < _SEARCHED_FOR_EXCERPTS:
                searched += sum(map(len, secret.spellings))
                for spelling in () if secret.pieces.isdisjoint(pieces) else secret.spellings:
                    yield from _find_excerpts(spelling, text, pieces)


secrets_seen: ContextVar[SeenSecrets | None] = ContextVar("secrets_seen", default=None)
seen_lately = SeenSecrets(_LATELY)
"""By any work, for the log records that cannot be traced to the work that caused them."""


def note_secrets(secrets: Iterable[Any]) -> None:
    """Call this wherever Secrets pass between the library and the user's code."""
    if (seen := secrets_seen.get()) is not None:
        seen.add(secrets)


def patch_as_secrets(patch: Any) -> list[Any]:
    """The values that a patch gives a Secret, in the shape of one."""
    if isinstance(patch, dict):
        return [patch]
    steps = (each for each in patch if isinstance(each, dict))
    changes = (each for each in steps if str(each.get("path")).startswith(("/data", "/stringData")))
    return [{"data": each.get("value")} for each in changes]


class Callback:
    """Surrounds a call of a user's function from a watch. An exception is only logged."""

    __slots__ = ("_failure", "_given", "_key", "_logger", "_seen", "_token")

    def __init__(self, logger: Logger, failure: str, key: Key, *given: Any) -> None:
        """`failure` has `{}` for `key`, which names the objects that the function is `given`."""
        self._logger, self._failure, self._key = logger, failure, key
        self._given, self._seen = given, SeenSecrets()

    def __enter__(self) -> None:
        self._token = secrets_seen.set(self._seen)

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> bool:
        secrets_seen.reset(self._token)
        if not isinstance(error, Exception):
            return False
        self._seen.add(filter(is_secret, self._given))
        text = self._failure.format(self._key)
        self._seen.log(self._logger, logging.ERROR, text, error, self._key)
        return True


def noted(obj: T) -> T:
    """`obj`, which is noted if it is a Secret, or may be settings with a secret field."""
    if is_secret(obj):
        note_secrets([obj])
    elif getattr(obj, "__secret_fields__", None) and secrets_seen.get() is None:
        _holders[id(obj)] = obj
    return obj


def is_secret(obj: Any) -> bool:
    kind = getattr(obj, "__resource_type__", None)
    return (
        type(obj).__name__ == "V1Secret"
        if kind is None
        else kind.plural == "secrets" and not kind.group
    )


def _contents(record: logging.LogRecord) -> tuple[str, BaseException | None]:
    try:
        text = record.getMessage()
    except Exception:  # logging would print the arguments as they are
        text = f"{record.msg} {record.args}"
    return text, record.exc_info[1] if record.exc_info else None


def _spellings(secret: Any) -> Iterator[str]:
    for raw in _values(secret):
        text = raw.decode(errors="replace")
        yield from (text, repr(text)[1:-1], repr(raw)[2:-1], json.dumps(text)[1:-1])
        yield base64.b64encode(raw).decode()
        if "\n" in text:  # a parser may quote one line, with its own escapes
            yield "\n".join(repr(line)[1:-1] for line in text.splitlines())


def _values(secret: Any) -> Iterator[bytes]:
    """The user may have built it wrongly, so nothing is assumed of its shape."""
    body = secret if isinstance(secret, Mapping) else getattr(secret, "content", {})
    for section, attribute in (("data", "data"), ("stringData", "string_data")):
        values = body.get(section) or getattr(secret, attribute, None)
        if isinstance(values, msgspec.Struct):
            values = msgspec.structs.asdict(values)
        for value in filter(None, values.values() if isinstance(values, Mapping) else [values]):
            given = value if isinstance(value, bytes) else str(value).encode(errors="replace")
            yield given
            if section == "data" and not isinstance(value, bytes):
                with contextlib.suppress(ValueError):
                    yield base64.b64decode(given)


def _find(part: str, text: str) -> list[Span]:
    spans, at = [], text.find(part) if part else -1
    while at >= 0:
        spans.append((at, at + len(part)))
        at = text.find(part, at + len(part))
    return spans


def _find_value(value: str, text: str) -> list[Span]:
    if len(value) >= _SHORTEST_VALUE or not value or value not in text:
        return _find(value, text)
    return [found.span() for found in re.finditer(f"(?<=['\"]){re.escape(value)}(?=['\"])", text)]


def _find_excerpts(value: str, text: str, pieces: Mapping[str, list[int]]) -> Iterator[Span]:
    """`int()` quotes only the start of a long value, and a parser only what is near the mistake."""
    reached: dict[int, int] = {}  # the end of the last excerpt, for each way to line the two up
    for at in range(0, len(value) - _PIECE + 1, _PIECE):
        for start in pieces.get(value[at : at + _PIECE], ()):
            shift, end = at - start, start + _PIECE
            if end <= reached.get(shift, 0):
                continue
            while start > 0 and start + shift > 0 and text[start - 1] == value[start + shift - 1]:
                start -= 1
            while end < len(text) and end + shift < len(value) and text[end] == value[end + shift]:
                end += 1
            reached[shift] = end
            if end - start >= _SHORTEST_EXCERPT:
                yield start, end
