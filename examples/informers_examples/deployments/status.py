"""The status reconciler. It writes counts, conditions and `observedGeneration`."""

from informers import Context, Manager, Permission, find_condition

from . import names
from .api import DeploymentConfig
from .caches import Caches
from .causes import triggered
from .images import wanted_spec
from .manifests import version_name
from .strategy import margins
from .validation import Problem, image_triggers, problem_with
from .versions import History


def declare(manager: Manager, caches: Caches) -> None:
    async def reconcile(config: DeploymentConfig, ctx: Context) -> None:
        history = caches.history(config)
        _count(config, history, ctx)
        if history.latest_number:
            ctx.set_condition("Progressing", *_progress(config, history))
        _judge("Valid", problem_with(config), config, ctx)
        if image_triggers(config.spec) or find_condition(
            config.status.conditions, "ImagesResolved"
        ):
            error = caches.unresolved(config)
            _judge(
                "ImagesResolved", Problem(error.reason, str(error)) if error else None, config, ctx
            )
        # Held from an edit to the end of its rollout, so nobody mistakes the last verdict for its.
        due = wanted_spec(config, caches) != config.spec or triggered(config, history)
        if not (due or history.rolling_out or history.highest_number > history.latest_number):
            ctx.set_status(observed_generation=config.metadata.generation)

    manager.controller(
        "status",
        caches.configs,
        reconcile,
        workers=4,
        watches=caches.config_watches,
        permissions=[Permission(DeploymentConfig, "patch", subresource="status")],
    )


def _count(config: DeploymentConfig, history: History, ctx: Context) -> None:
    versions, desired = history.versions, config.spec.replicas
    available = sum(each.status.available_replicas for each in versions)
    ctx.set_status(
        replicas=sum(each.status.replicas for each in versions),
        updated_replicas=history.latest.status.replicas if history.latest else 0,
        ready_replicas=sum(each.status.ready_replicas for each in versions),
        available_replicas=available,
        unavailable_replicas=max(0, sum(each.spec.replicas for each in versions) - available),
        selector=f"{names.CONFIG_LABEL}={config.metadata.name}",
    )
    needed = max(1, desired - margins(config.spec.strategy, desired)[1])
    if available >= needed:
        ctx.set_condition("Available", True, "MinimumReplicasAvailable")
    else:
        message = f"{available} of the {needed} Pods that it needs are available"
        ctx.set_condition("Available", False, "MinimumReplicasUnavailable", message)


def _progress(config: DeploymentConfig, history: History) -> tuple[bool | None, str, str]:
    latest, subject = history.latest, f'replication controller "{version_name(config)}"'
    if latest is None and (error := config.status.create_error):
        return False, "ReplicationControllerCreateError", f"{subject} was not created: {error}"
    if latest is None or latest.phase == "Pending":
        return None, "RolloutPending", f"{subject} is waiting to start"
    if latest.phase == "New":
        return True, "NewReplicationControllerCreated", f"{subject} was created"
    if latest.phase == "Complete":
        return True, "NewReplicationControllerAvailable", f"{subject} successfully rolled out"
    if latest.phase != "Failed":
        return True, "ReplicationControllerUpdated", f"{subject} is progressing"
    reason = "RolloutCancelled" if latest.cancelled else "ProgressDeadlineExceeded"
    return False, reason, f"{subject} failed: {latest.note(names.STATUS_REASON)}"


def _judge(type: str, problem: Problem | None, config: DeploymentConfig, ctx: Context) -> None:
    if problem is None:
        ctx.set_condition(type, True, type)
        return
    ctx.set_condition(type, False, *problem)
    old = find_condition(config.status.conditions, type)
    if old is None or (old.reason, old.message) != problem:
        ctx.event(*problem, warning=True)
