"""Unit-test a reconciler: one pass over given objects, with no server."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.events import Note
from informers.controller.outcomes import Blocked, Terminal
from informers.controller.runner import Runner
from informers.coordination.ownership import Alone
from informers.errors import UsageError
from informers.install.plan import Plan
from informers.manager.manager import Manager
from informers.objects import Key, Resource, Struct, from_dict, resource_type, to_dict
from informers.objects.resource import R
from informers.settings import settings_parameter
from informers.shutdown import Shutdown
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
    setup: Callable[[Manager], object] | Callable[[Manager, Any], object],
    subject: T,
    *others: Resource | Mapping[str, Any],
    controller: str | None = None,
    settings: Struct | None = None,
    lifespans: Sequence[Any] = (),
) -> Outcome[T]:
    """Reconcile `subject` once, while the informers hold it and `others`. Nothing is sent.

    `subject` is an object, or a `Key` for a key controller. Objects go in "default" unless they
    name a namespace. `controller` picks one of several. The caches do not change, and writes are
    neither validated nor defaulted. Any exception but `Blocked` and `Terminal` is raised.

    A `setup` that takes settings gets `settings`, or their defaults. The environment is not read.
    No lifespan is opened: `lifespans` gives their values, in the order of their declaration.
    """
    cluster = OfflineCluster(others if isinstance(subject, Key) else (subject, *others))
    manager = Manager(cluster)
    _declare(setup, manager, settings)
    if len(lifespans) > len(manager.lifespans):
        raise UsageError(f"setup declares {len(manager.lifespans)} lifespans, not {len(lifespans)}")
    for lifespan, value in zip(manager.lifespans, lifespans, strict=False):
        lifespan.replace(value)
    declared = _choose(manager.plan, controller, subject)
    if isinstance(subject, Key):
        key: Key = subject
    else:
        metadata = cluster.given.bodies[0]["metadata"]
        key = Key(metadata.get("namespace", ""), metadata["name"])
    with forbid_mutation():
        async with cluster:
            attempt, notes = await _run(manager.plan, declared, key)
    if attempt.error and not isinstance(attempt.error, Blocked | Terminal):
        raise attempt.error
    events = [RecordedEvent(note.type, note.reason, note.message) for note in notes]
    error: Any = attempt.error
    return Outcome(attempt.latest, cluster.writes, events, error, attempt.requeue_after)


def _declare(setup: Callable[..., object], manager: Manager, settings: Struct | None) -> None:
    parameter = settings_parameter(setup)
    if parameter is None:
        if settings is not None:
            raise UsageError("setup takes no settings: annotate its second parameter with a Struct")
        setup(manager)
    elif settings is None and (missing := [each.name for each in parameter.missing({})]):
        raise UsageError(f"give settings={parameter.cls.__name__}(...), with {', '.join(missing)}")
    else:
        parameter.call(setup, manager, parameter.build({}) if settings is None else settings)


def _choose(plan: Plan, name: str | None, subject: object) -> Declaration:
    def fits(declared: Declaration) -> bool:
        if name is not None:
            return declared.name == name
        if declared.is_daemon:
            return False
        source, is_key = declared.source, isinstance(subject, Key)
        return is_key or (source is not None and source.kind == resource_type(type(subject)))

    found = list(filter(fits, plan.controllers))
    if len(found) != 1:
        names = [each.name for each in plan.controllers]
        raise UsageError(f"say which controller to run: controller= is one of {names}")
    return found[0]


async def _run(plan: Plan, declared: Declaration, key: Key) -> tuple[Attempt, Sequence[Note]]:
    caches = plan.caches_on(plan.cluster)
    runner = Runner(declared, caches, (), Alone(), (), Shutdown(0), None)
    for cache in (*caches, *runner.own_caches):  # leaving the cluster stops them
        cache.start()
        await cache.wait_until_synced()
    if (attempt := await runner.run_once(key)) is None:
        raise UsageError(
            f"{key} was not reconciled: no informer selects it, or it is being deleted"
        )
    return attempt, runner.summary().events_unsent
