"""Expand a Template, as `oc process --local` does."""

import json
import re
import secrets
import string
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from informers import ConfigError, Struct, field, from_dict

from .notes import Object, Say

MOST_CHARACTERS = 64 * 2**20
_AS_TEXT = re.compile(r"\$\{(\w+)\}", re.ASCII)
_AS_JSON = re.compile(r"\$\{\{(\w+)\}\}", re.ASCII)

_RANDOM_PART = re.compile(r"\[([-a-zA-Z0-9\\]+)\]\{([0-9]{1,9})\}")
_RANGE = re.compile(r"\\.|\w-\w|.")
_ALPHANUMERIC = string.ascii_letters + string.digits
_CLASSES = {
    r"\w": _ALPHANUMERIC + "_",
    r"\d": string.digits,
    r"\a": _ALPHANUMERIC,
    r"\A": string.punctuation,
}


class _Parameter(Struct):
    name: str
    value: str | int | float | bool | None = None
    generate: str | None = None
    from_: str | None = field(name="from", default=None)
    required: bool | None = None


class _Template(Struct):
    parameters: Sequence[_Parameter] | None = None
    labels: Mapping[str, str] | None = None


class Processor:
    """Expands any number of Templates with one set of given parameters."""

    def __init__(self, given: Mapping[str, str]) -> None:
        self._given, self._unused, self._room = given, set(given), MOST_CHARACTERS

    def objects(self, document: Object, say: Say) -> list[Object]:
        template = from_dict(_Template, document)
        parameters = template.parameters or ()
        self._unused -= {each.name for each in parameters}
        values = {each.name: self._value(each, say) for each in parameters}
        if missing := [each.name for each in parameters if each.required and not values[each.name]]:
            raise ConfigError(f"it needs {', '.join(f'-p {name}=VALUE' for name in missing)}")
        known = ("apiVersion", "kind", "metadata", "objects", "parameters", "labels")
        for name in (name for name in document if name not in known):
            say(f"{name} is left out: only a Template's objects are applied")
        objects = document.get("objects") or []
        if not isinstance(objects, list) or not all(isinstance(each, dict) for each in objects):
            raise ConfigError("`objects` must be a list of objects")
        labels = {
            self._text(name, values): self._text(value, values)
            for name, value in (template.labels or {}).items()
        }
        return [self._object(each, labels, values, say) for each in objects]

    def refuse_unused(self) -> None:
        if self._unused:
            raise ConfigError(f"no Template has a parameter {', '.join(sorted(self._unused))}")

    def _value(self, parameter: _Parameter, say: Say) -> str:
        name, value = parameter.name, parameter.value
        if name in self._given:
            return self._given[name]
        if value not in (None, ""):
            return value if isinstance(value, str) else json.dumps(value)
        if not parameter.generate:
            return ""
        if parameter.generate != "expression":
            raise ConfigError(f"{name}: `generate` is 'expression', not {parameter.generate!r}")
        say(f"{name} is generated, and differs each time: keep the output, or give -p {name}=VALUE")
        try:
            return _RANDOM_PART.sub(lambda part: self._spend(_random(part)), parameter.from_ or "")
        except ValueError as error:
            raise ConfigError(f"{name} cannot be generated: {error}") from None

    def _object(
        self, written: Object, labels: dict[str, str], values: Mapping[str, str], say: Say
    ) -> Object:
        obj: Object = self._filled(written, values)
        metadata = obj.get("metadata")
        if not isinstance(metadata, dict) or not isinstance(written.get("metadata"), dict):
            return obj
        namespace = written["metadata"].get("namespace")
        if namespace and not _AS_TEXT.search(str(namespace)):
            del metadata["namespace"]
            say(f"the namespace of {metadata.get('name')} is left out, as `oc process` does")
        if labels and isinstance(own := metadata.get("labels") or {}, dict):
            self._spend("".join((*labels, *labels.values())))
            metadata["labels"] = own | labels
        return obj

    def _filled(self, value: Any, values: Mapping[str, str]) -> Any:
        if isinstance(value, dict):
            return {self._text(k, values): self._filled(v, values) for k, v in value.items()}
        if isinstance(value, list):
            return [self._filled(each, values) for each in value]
        if not isinstance(value, str):
            return value
        text = self._text(value, values)
        try:
            return msgspec.json.decode(text) if _AS_JSON.fullmatch(value) else text
        except msgspec.DecodeError:
            return text  # A bare word is a string.

    def _text(self, text: str, values: Mapping[str, str]) -> str:
        """A name that is no parameter stays as it is, since it may be meant for a shell."""
        pattern = _AS_JSON if _AS_JSON.fullmatch(text) else _AS_TEXT
        return pattern.sub(lambda match: self._spend(values.get(match[1], match[0])), text)

    def _spend(self, text: str) -> str:
        self._room -= len(text)
        if self._room < 0:
            raise ConfigError(f"parameters and labels add more than {MOST_CHARACTERS // 2**20} MiB")
        return text


def _random(part: re.Match[str]) -> str:
    if not 1 <= (length := int(part[2])) <= 255:
        raise ValueError(f"a length is from 1 to 255, not {length}")
    alphabet = sorted({char for each in _RANGE.findall(part[1]) for char in _characters(each)})
    return "".join(secrets.choice(alphabet) for _ in range(length))


def _characters(text: str) -> str:
    if text.startswith("\\"):
        found = _CLASSES.get(text, "")
    elif len(text) == 1:
        found = text
    else:
        found = _ALPHANUMERIC[_ALPHANUMERIC.index(text[0]) : _ALPHANUMERIC.index(text[2]) + 1]
    if not found:
        raise ValueError(f"{text} is no range of characters")
    return found
