"""Unit-test a reconciler: one pass over given objects, with no server."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from informers.controller.attempt import Attempt
from informers.controller.outcomes import Blocked, Terminal
from informers.controller.runner import Runner
from informers.errors import UsageError
from informers.manager.manager import Manager, plan_of
from informers.manager.plan import Plan
from informers.objects import Key, Resource, from_dict, resource_type, to_dict
from informers.objects.resource import R
from informers.testing.mutation import forbid_mutation
from informers.testing.offline import OfflineCluster, RecordedWrite

T = TypeVar("T")


class RecordedEvent(NamedTuple):
    """An Event that `reconcile_once` held back, as a named tuple. `type` is Normal or Warning."""

    type: str
    reason: str
    message: str


@dataclass(frozen=True)
class Outcome(Generic[T]):
    """What one reconcile did."""

    object: T
    """The reconciled object, with the status and finalizers that it was given."""
    writes: list[RecordedWrite]
    """In order, those of status and finalizers included. A skipped apply is not among them."""
    events: list[RecordedEvent]
    error: Blocked | Terminal | None
    """What the reconciler raised, if anything."""
    requeue_after: float | None
    """The shortest time given to `ctx.requeue_after`, if any."""

    def applied(self, cls: type[R]) -> list[R]:
        """The children of this kind that were applied, in order."""
        return [
            from_dict(cls, to_dict(write.object))
            for write in self.writes
            if write.verb == "apply" and resource_type(type(write.object)) == resource_type(cls)
        ]


async def reconcile_once(
    setup: Callable[[Manager], object],
    subject: T,
    *others: Resource | Mapping[str, Any],
    controller: str | None = None,
) -> Outcome[T]:
    """Reconcile `subject` once, while the informers hold it and `others`. Nothing is sent.

    `subject` is an object, or a `Key` for a key controller. Objects go in "default" unless they
    name a namespace. `controller` picks one of several. The caches do not change, and writes are
    neither validated nor defaulted. Any exception but `Blocked` and `Terminal` is raised.
    """
    cluster = OfflineCluster(others if isinstance(subject, Key) else (subject, *others))
    manager = Manager(cluster)
    setup(manager)
    plan = plan_of(manager)
    runner = _choose(plan, controller, subject)
    if isinstance(subject, Key):
        key: Key = subject
    else:
        metadata = cluster.given.bodies[0]["metadata"]
        key = Key(metadata.get("namespace", ""), metadata["name"])
    with forbid_mutation():
        async with cluster:
            attempt = await _run(plan, runner, key)
    if attempt.error and not isinstance(attempt.error, Blocked | Terminal):
        raise attempt.error
    events = [
        RecordedEvent(note.type, note.reason, note.message) for note in runner.recorder.unsent
    ]
    error: Any = attempt.error
    return Outcome(attempt.latest, cluster.writes, events, error, attempt.requeue_after)


def _choose(plan: Plan, name: str | None, subject: object) -> Runner:
    def fits(runner: Runner) -> bool:
        source = runner.declared.source
        if name is not None:
            return runner.declared.name == name
        return isinstance(subject, Key) or bool(
            source and source.kind == resource_type(type(subject))
        )

    found = list(filter(fits, plan.runners))
    if len(found) != 1:
        names = [runner.declared.name for runner in plan.runners]
        raise UsageError(f"say which controller to run: controller= is one of {names}")
    return found[0]


async def _run(plan: Plan, runner: Runner, key: Key) -> Attempt:
    feeds, attempts = plan.feeds_on(plan.cluster), list[Attempt]()
    try:
        for feed in feeds:
            feed.spec = feed.spec._replace(mode="poll", poll_interval=3600)
            feed.start()
        for feed in feeds:
            await feed.wait_until_synced(timeout=10)
        runner.observers.append(attempts.append)
        runner.queue.add(key)
        runner.queue.close()
        await runner.work()
    finally:
        for feed in feeds:
            await feed.stop()
    if not attempts:
        raise UsageError(
            f"{key} was not reconciled: no informer selects it, or it is being deleted"
        )
    return attempts[0]
