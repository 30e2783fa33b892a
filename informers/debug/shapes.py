"""The JSON of the debug routes. Each `*_seconds` is a duration, and each `*_ago` an age in them."""

from typing import Literal

from msgspec import Struct

from informers.controller.attempt import Result
from informers.controller.stacks import Frame
from informers.coordination.replica import ElectionStatus
from informers.webhooks.status import WebhookStatus

State = Literal[
    "running", "awaiting_own_writes", "queued", "backing_off", "blocked", "terminal", "set_aside",
    "scheduled", "idle", "other_replica", "not_started", "deleted", "unknown",
]  # fmt: skip


class Raised(Struct):
    error: str
    raised_at: Frame | None


class Pass(Struct):
    """One reconcile, or the last of `repeats` in a row that did nothing."""

    started_ago: float
    duration_seconds: float
    result: Result
    triggers: list[str]
    writes: list[str]
    error: str | None
    raised_at: Frame | None
    reconcile_id: str | None
    repeats: int = 1
    changed: list[str] = []
    chain: list[Raised] = []
    """If there was more than one exception, each of them."""


class Standing(Struct):
    """Where one key stands, in a word and in a sentence."""

    controller: str
    key: str
    state: State
    summary: str
    hot_loop: str | None


class Explanation(Standing):
    attempts: int
    """Reconciles since the key entered the history."""
    failures_in_a_row: int
    next_run_seconds: float | None
    next_triggers: list[str]
    running: Pass | None
    awaiting: list[Frame]
    history: list[Pass]
    """The newest first."""
    children: list[str] = []
    daemons: list[Standing] = []


class Step(Struct):
    """Ten seconds of a controller: its reconciles by result, and its queue at the end."""

    success: int
    blocked: int
    conflict: int
    error: int
    mean_seconds: float
    queued: int


class ControllerState(Struct):
    name: str
    kind: str | None
    workers: int
    running: int
    queued: int
    delayed: int
    awaiting_own_writes: int
    reconciles: int
    errors: int
    steps: list[Step] = []


class SetAside(Struct):
    key: str
    reason: str


class InformerState(Struct):
    name: str
    cluster: str
    state: Literal["syncing", "fresh", "reconnecting", "stale"]
    objects: int
    events: int
    last_contact_ago: float
    last_error: str | None
    set_aside_total: int
    set_aside: list[SetAside]


class Stall(Struct):
    """A time that the event loop was blocked."""

    started_ago: float
    duration_seconds: float
    controller: str | None
    key: str | None
    summary: str


class Group(Struct):
    """The keys of one controller that need attention for one cause."""

    state: str
    controller: str
    cause: str
    count: int


class Overview(Struct):
    unready: list[str]
    unhealthy: list[str]
    ownership: ElectionStatus | None
    """None without a Lease."""
    controllers: list[ControllerState]
    informers: list[InformerState]
    attention_total: int
    attention: list[Standing]
    recent: list[Standing]
    stalls: list[Stall]
    groups: list[Group] = []
    webhooks: WebhookStatus | None = None
    port: int | None = None
    """Where this replica listens, and so most likely the others."""


class Listing(Struct):
    """One page of the keys that need attention and pass a filter."""

    total: int
    offset: int
    groups: list[Group]
    keys: list[Standing]
    namespaces: list[str]
    """Those of all keys that need attention, whatever the filter."""
    is_incomplete: bool
    """Whether more keys fail than the history keeps."""


class Refusal(Struct):
    error: str
