"""Build JSON values from YAML's parser events.

PyYAML's own loaders recurse without limit, quote content in errors, and make dates, sets and
base-60 numbers, none of which Kubernetes knows.
"""

import contextlib
import copy
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from informers.errors import ConfigError

MAX_ALIAS_GROWTH = 4 * 2**20  # roughly, the bytes that aliases may add to a file

_VALUE_COST = 8
_WORDS = {"": None, "~": None} | {
    spelling: value
    for value, words in ((None, "null"), (True, "true yes on"), (False, "false no off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]+|0o[0-7]+|0b[01]+|(?P<octal>0[0-7]+)|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_HINTS = {
    r"^ *\t": "indent with spaces, not tabs",
    "\N{NO-BREAK SPACE}": "replace the no-break space on or just above this line",
    r"^```": "remove the Markdown fence",
    r"^\s*/[/*]": "remove the // or /* comment",
}
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float")}


def parse_yaml(text: str, source: str, max_depth: int) -> Iterator[tuple[int, Any]]:
    """Each document's value, with the line where it starts."""
    with_libyaml = yaml.__with_libyaml__
    try:
        events = yaml.parse(text, yaml.CSafeLoader if with_libyaml else yaml.SafeLoader)
        yield from _Builder(events, source, max_depth).documents()
        return
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        problem = error.problem or "syntax error"
        if not with_libyaml:  # only the parser written in Python quotes what it found
            problem = re.sub(r"['\"].*['\"]", "...", problem)
        problem += _hint(text, line)
    except (yaml.YAMLError, UnicodeError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        problem = "control characters are not allowed"
    raise ConfigError(f"{source}, line {line}: not valid YAML: {problem}")


def _hint(text: str, line: int) -> str:
    """The usual cause of a syntax error, which the parser may notice a line or two late."""
    nearby = "\n".join(text.split("\n", line)[max(0, line - 3) : line])
    hints = (hint for pattern, hint in _HINTS.items() if re.search(pattern, nearby, re.MULTILINE))
    return next((f" ({hint})" for hint in hints), "")


@dataclass(frozen=True)
class _Anchored:
    value: Any
    size: int
    height: int


class _Builder:
    def __init__(self, events: Iterator[Any], source: str, max_depth: int) -> None:
        self._events = events
        self._source = source
        self._max_depth = max_depth
        self._anchors: dict[str, _Anchored] = {}
        self._size = 0
        self._alias_size = 0
        self._deepest = 0

    def documents(self) -> Iterator[tuple[int, Any]]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield _line(event), self._value(event, 0)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._expand(event, depth)
        size_before, deepest_before, self._deepest = self._size, self._deepest, depth
        self._size += _VALUE_COST
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        else:
            self._reach(event, depth + 1)
            if isinstance(event, yaml.SequenceStartEvent):
                value = [self._value(child, depth + 1) for child in self._children()]
            else:
                value = self._mapping(depth + 1)
        if event.anchor:
            size, height = self._size - size_before, self._deepest - depth
            self._anchors[event.anchor] = _Anchored(value, size, height)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for event in self._children():
            key = self._value(event, depth)
            if isinstance(key, dict | list):
                raise self._error(event, "a key must be text (is this an unrendered template?)")
            value = self._value(next(self._events), depth)
            if not isinstance(event, yaml.ScalarEvent):
                fields[str(key)] = value
            elif event.value != "<<" or not event.implicit[0]:
                fields[event.value] = value  # as written: the keys `on` and `80` stay text
            else:
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise self._error(event, "`<<` merges mappings only")
                    for name, inherited in merged.items():
                        fields.setdefault(name, inherited)
        return fields

    def _expand(self, alias: Any, depth: int) -> Any:
        anchored = self._anchors.get(alias.anchor)
        if anchored is None:
            raise self._error(alias, "an alias has no anchor (quote values that start with *)")
        self._size += anchored.size
        self._alias_size += anchored.size
        if self._alias_size > MAX_ALIAS_GROWTH:
            raise self._error(alias, f"aliases add more than {MAX_ALIAS_GROWTH // 2**20} MiB")
        self._reach(alias, depth + anchored.height)
        return copy.deepcopy(anchored.value)

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._max_depth:
            raise self._error(event, f"nested deeper than {self._max_depth} levels")
        self._deepest = max(self._deepest, depth)

    def _error(self, event: Any, problem: str) -> ConfigError:
        return ConfigError(f"{self._source}, line {_line(event)}: {problem}")


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _scalar(event: yaml.ScalarEvent) -> Any:
    text: str = event.value
    if event.tag not in _TYPED_TAGS and (event.tag or not event.implicit[0]):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "+-.0123456789":
        digits = text.replace("_", "")
        with contextlib.suppress(ValueError):  # too many digits for Python
            if integer := _INTEGER.fullmatch(digits):
                return int(digits, 8 if integer["octal"] else 0)
            if _FLOAT.fullmatch(digits) and abs(number := float(digits)) != float("inf"):
                return number
    return text
