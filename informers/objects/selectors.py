"""Label and field selectors: parse them, print them and match against them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from informers.errors import UsageError
from informers.objects.builtin_kinds import BUILTIN_KINDS
from informers.objects.struct import Struct

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = rf"(?:[a-z0-9](?:[-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}"
_VALUE = rf"(?:{_NAME})?"
_TERM = re.compile(
    rf"""\s*+(?:
        !\s*+(?P<absent>{_KEY})
      | (?P<key>{_KEY})(?:
            \s*+(?P<sign>==|=|!=|>|<)\s*+(?P<value>{_VALUE})
          | \s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\)
        )?
    )\s*+(?:,(?!\s*+\Z)|\Z)""",
    re.VERBOSE | re.ASCII,
)
_FIELD_TERM = re.compile(r"([\w.]+)(!=|==|=)((?:\\.|[^,\\])*)")
_FIELD_ALIASES = {
    ("Event", "source"): "source.component",
    ("Job", "status.successful"): "status.succeeded",
    ("Namespace", "name"): "metadata.name",
    ("Pod", "spec.host"): "spec.nodeName",
}
_OPERATORS = {
    "=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt",
}  # fmt: skip


class LabelSelectorRequirement(Struct):
    """One test of a label. `operator` is In, NotIn, Exists, DoesNotExist, Gt or Lt."""

    key: str
    operator: str
    values: Sequence[str] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether an object with these labels passes."""
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists" | "DoesNotExist":
                return (value is not None) == (self.operator == "Exists")
            case "Gt" | "Lt" if value is None or not value.isdecimal():
                return False
            case "Gt":
                return int(value or 0) > int(self.values[0])
            case "Lt":
                return int(value or 0) < int(self.values[0])
        raise UsageError(f"{self.operator!r} is not a selector operator")

    def __str__(self) -> str:
        _check(self.key, self.values)
        match self.operator, sorted(self.values):
            case "Exists", _:
                return self.key
            case "DoesNotExist", _:
                return f"!{self.key}"
            case ("In" | "NotIn" | "Gt" | "Lt") as operator, [value]:
                sign = {"In": "=", "NotIn": "!=", "Gt": ">", "Lt": "<"}[operator]
                return f"{self.key}{sign}{value}"
            case ("In" | "NotIn") as operator, [_, *_] as values:
                return f"{self.key} {operator.lower()} ({','.join(values)})"
        raise UsageError(f"cannot select {self.key} by {self.operator!r} with these values")


class LabelSelector(Struct):
    """Selects the objects that pass every test; with no tests, all objects.

    `str()` gives the form that kubectl's `-l` takes.
    """

    match_labels: Mapping[str, str] = {}
    match_expressions: Sequence[LabelSelectorRequirement] = ()

    @classmethod
    def parse(cls, text: str) -> "LabelSelector":
        """Read `app=web,tier in (a,b),!canary`. Raises `UsageError` at the first bad term."""
        requirements, position = [], 0
        while text.strip() and position < len(text):
            term = _TERM.match(text, position)
            if term is None:
                raise UsageError(
                    f"cannot read the label selector at {text[position:][:80]!r}: "
                    "write terms such as app=web, tier!=db, env in (a,b), canary or !canary"
                )
            requirements.append(_requirement(term))
            position = term.end()
        return cls(match_expressions=requirements)

    def matches(self, labels: Mapping[str, str]) -> bool:
        """Whether an object with these labels is selected."""
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        exact = [
            LabelSelectorRequirement(key=key, operator="In", values=[value])
            for key, value in self.match_labels.items()
        ]
        return ",".join(sorted(map(str, [*exact, *self.match_expressions])))


def _requirement(term: re.Match[str]) -> LabelSelectorRequirement:
    if term["absent"]:
        return LabelSelectorRequirement(key=term["absent"], operator="DoesNotExist")
    if not (symbol := term["sign"] or term["word"]):
        return LabelSelectorRequirement(key=term["key"], operator="Exists")
    listed = term["value"] if term["sign"] else term["values"]
    values = sorted({value.strip() for value in listed.split(",")})
    _check(term["key"], values)
    if symbol in "<>" and not listed.isdecimal():
        raise UsageError(f"the label selector {term[0]!r} must compare with a whole number")
    return LabelSelectorRequirement(key=term["key"], operator=_OPERATORS[symbol], values=values)


def _check(key: str, values: Sequence[str]) -> None:
    """Refuse text that would otherwise be read as more terms."""
    if not re.fullmatch(_KEY, key):
        raise UsageError(f"{key[:80]!r} is not a valid label name")
    for value in values:
        if not isinstance(value, str) or not re.fullmatch(_VALUE, value):
            raise UsageError(f"{str(value)[:80]!r} is not a valid value for the label {key}")


Labels = str | Mapping[str, str] | LabelSelector | None
Fields = str | Mapping[str, str] | None


def label_selector_text(labels: Labels) -> str:
    """One spelling for each selector, so that equal ones share a watch."""
    if isinstance(labels, str):
        return str(LabelSelector.parse(labels))
    if isinstance(labels, LabelSelector):
        return str(labels)
    return str(LabelSelector(match_labels=labels or {}))


def field_selector_text(fields: Fields) -> str:
    if fields is None or isinstance(fields, str):
        return fields or ""
    escaped = {path: re.sub(r"([\\,=])", r"\\\1", value) for path, value in fields.items()}
    return ",".join(f"{path}={value}" for path, value in sorted(escaped.items()))


def identity_fields(selector: str) -> str:
    """The terms about an object's name and namespace, which never change."""
    terms = _FIELD_TERM.finditer(selector)
    return ",".join(term[0] for term in terms if term[1] in ("metadata.name", "metadata.namespace"))


def fields_match(selector: str, body: Mapping[str, Any]) -> bool:
    """Whether a field selector picks the object with this JSON."""
    return not failing_fields(selector, body)


def failing_fields(selector: str, body: Mapping[str, Any], *, if_set: bool = False) -> list[str]:
    """The terms that the object fails. With `if_set`, only those about fields that it has."""
    identity = body.get("apiVersion", ""), body.get("kind", "")
    failing = []
    for term in _FIELD_TERM.finditer(selector):
        path, sign, wanted = term[1], term[2], re.sub(r"\\(.)", r"\1", term[3])
        value: Any = body
        for name in _FIELD_ALIASES.get((identity[1], path), path).split("."):
            value = value.get(name) if isinstance(value, dict) else None
        if value is not None:
            equal = wanted == (str(value).lower() if isinstance(value, bool) else str(value))
        elif if_set:
            continue
        else:  # the JSON of a built-in kind leaves out a field that is false or zero
            equal = wanted in (("", "false", "0") if identity in BUILTIN_KINDS else ("",))
        if equal == (sign == "!="):
            failing.append(term[0])
    return failing
