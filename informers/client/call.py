"""One request to the API, described as RBAC sees it."""

from collections.abc import Mapping
from typing import Any, Literal
from urllib.parse import quote

import msgspec

from informers.errors import UsageError
from informers.objects import ResourceType

JSON = "application/json"
Length = Literal["short", "long", "endless"]
"""Of an answer. A long one must keep coming, and an endless one may be silent for any time."""
_METHODS = {
    "create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE",
    "deletecollection": "DELETE",
}  # fmt: skip


class Call(msgspec.Struct, frozen=True):
    verb: str
    target: ResourceType | str
    """A kind, or a path such as `/apis`."""
    namespace: str = ""
    name: str | None = None
    subresource: str = ""
    query: Mapping[str, str] = {}
    body: bytes | None = None
    content_type: str = JSON
    accept: str = JSON
    headers: Mapping[str, str] = {}

    @property
    def method(self) -> str:
        return _METHODS.get(self.verb, "GET")

    @property
    def is_write(self) -> bool:
        return self.verb in _METHODS

    @property
    def path(self) -> str:
        kind = self.target
        if isinstance(kind, str):
            return kind
        parts = ["apis", kind.group, kind.version] if kind.group else ["api", kind.version]
        if self.namespace:
            parts += ["namespaces", self.namespace]
        parts.append(kind.plural)
        if self.name is not None:
            parts.append(self.name)
        if self.subresource:
            parts.append(self.subresource)
        return "".join(map(_segment, parts))

    def __repr__(self) -> str:
        """Without the body, which may be a Secret's."""
        return f"<Call {self}>"

    def __rich_repr__(self) -> list[Any]:
        """rich would otherwise show every field of a Struct."""
        return [str(self)]

    def __str__(self) -> str:
        what = f"{self.target}/{self.subresource}" if self.subresource else str(self.target)
        text = f"{self.verb} {what} {self.name!r}" if self.name else f"{self.verb} {what}"
        if self.namespace:
            return f"{text} in namespace {self.namespace!r}"
        everywhere = isinstance(self.target, ResourceType) and self.target.namespaced
        return f"{text} in all namespaces" if everywhere else text


def _segment(name: str) -> str:
    if name in ("", ".", "..") or "/" in name or "%" in name:
        raise UsageError(f"{name!r} cannot be the name of an object or a namespace")
    return "/" + quote(name, safe=":")
