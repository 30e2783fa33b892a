"""What the checker and an operator's process say to each other, as lines of JSON."""

from typing import Any, Literal

import msgspec

from informers.objects import ResourceType

Json = dict[str, Any]
ORIGIN_HEADER = "X-Informers-Origin"
ACCOUNT = "informers-check"


class Launch(msgspec.Struct):
    role: Literal["describe", "controllers", "webhooks"]
    kubeconfig: str
    log: str
    namespace: str | None = None


class Kind(msgspec.Struct, frozen=True):
    api: str
    kind: str
    plural: str
    namespaced: bool

    @classmethod
    def of(cls, kind: ResourceType) -> "Kind":
        return cls(kind.api, kind.kind, kind.plural, kind.namespaced)

    @property
    def group(self) -> str:
        return self.api.rpartition("/")[0]

    def path(self, namespace: str = "", name: str = "") -> str:
        inside = f"/namespaces/{namespace}" if self.namespaced and namespace else ""
        root = "/apis" if self.group else "/api"
        return f"{root}/{self.api}{inside}/{self.plural}/{name}".rstrip("/")


class Description(msgspec.Struct):
    """What `setup` declares."""

    crds: list[Json]
    access: list[Json]
    """The account and the roles that `informers manifests` prints."""
    sources: list[Kind]
    conditions: list[str]
    has_webhooks: bool
    has_lifespans: bool
    reaches_elsewhere: bool
    classes: list[str]
    """Those of the informers, as `module:name`."""


class Origin(msgspec.Struct, frozen=True):
    """Who sends a request. It travels in a header."""

    controller: str = ""
    place: str = ""
    is_daemon: bool = False
    reconcile: str = ""


class Failure(msgspec.Struct, frozen=True):
    who: str
    type: str
    text: str
    place: str = ""
    is_ours: bool = False
    """Whether it is one of this library's errors, such as a refusal by the server."""
    status: int = 0
    causes: tuple[tuple[str, str], ...] = ()


class Pulse(msgspec.Struct):
    """What an operator is doing now."""

    work: list[str] = []
    timers: int = 0
    conflicts: int = 0
    """How many keys have lost a race, and only need another try."""
    next_requeue: float | None = None
    failing: list[Failure] = []
    answers: list[str] = []
    """The `Blocked` and `Terminal` with which keys have last ended."""
    hot_loops: list[str] = []
    setbacks: int = 0
    """How many reconciles have ended in an error or a conflict."""
    reconciles: int = 0
    made_once: list[tuple[str, str, str]] = []
    """The plural, namespace and name of each child that was applied with `once=True`."""
    blocks: list[str] = []


class Question(msgspec.Struct):
    what: Literal["pulse", "catch-up", "timers", "mutations", "crashes", "versions", "trip", "stop"]
    about: Json | None = None


class Reply(msgspec.Struct):
    value: msgspec.Raw = msgspec.Raw(b"null")
    failure: Failure | None = None
    """The operator has stopped with this."""
