"""The rollout reconciler. It acts on `latestVersion`, never changes it, and owns the versions."""

from informers import (
    AlreadyExists,
    Blocked,
    Context,
    Forbidden,
    InvalidRequest,
    Key,
    Manager,
    NotFound,
    Permission,
    controller_reference,
    replace,
)
from informers.api.core_v1 import Pod

from . import names
from .api import DeploymentConfig
from .caches import Caches, Watches
from .hooks import RolloutFailed, remove_pods
from .image_api import ImageStream
from .images import wanted_spec
from .manifests import create, version_for, version_name
from .requests import pending_request
from .steps import Progress, Steps
from .templates import images_of
from .validation import problem_with
from .versions import History, Version

_SECONDS_BETWEEN_CREATES = 15
_SUPERSEDED = "a newer version superseded it"
_PERMISSIONS = (
    Permission(Version, "get", "create", "patch", "delete"),
    Permission(Pod, "create", "delete"),
    Permission(ImageStream, "get", "create", "patch"),
    Permission(DeploymentConfig, "get"),
    Permission(DeploymentConfig, "patch", subresource="status"),
    Permission(DeploymentConfig, "update", subresource="finalizers", optional=True),
)


def declare(manager: Manager, caches: Caches) -> None:
    async def reconcile(config: DeploymentConfig, ctx: Context) -> None:
        history = caches.history(config)
        latest = history.latest
        if orphans := [each for each in history.versions if not each.metadata.controller]:
            return await _adopt(orphans, config, ctx)
        if edited := next((each for each in history.versions if each.lost_origin), None):
            await edited.update(ctx.cluster, edited.lost_origin)
            return None
        if history.highest_number > history.latest_number:
            return None  # `latestVersion` is about to catch up
        if superseded := [v for v in history.versions if v is not latest and not v.ended]:
            return await _cancel(superseded[0], caches, ctx)
        if latest is None:
            await _create(config, caches, ctx)
        else:
            ctx.set_status(create_error=None)
            await _tend(latest, config, history, caches, ctx)
        for version in history.expired(config.spec.revision_history_limit):
            await ctx.cluster.delete(version, if_unchanged=True)
        return None

    pod_watches: Watches = dict.fromkeys((caches.pods, caches.hook_pods), caches.config_of)
    manager.controller(
        "rollout",
        caches.configs,
        reconcile,
        workers=8,
        watches=caches.config_watches | pod_watches,
        permissions=_PERMISSIONS,
    )


async def _create(config: DeploymentConfig, caches: Caches, ctx: Context) -> None:
    if not config.status.latest_version or config.spec.paused or problem_with(config):
        return
    if wanted_spec(config, caches) != config.spec:
        return
    if (request := pending_request(config, caches)) and request.rollback_to:
        return  # its template belongs to the next version
    if not all(images_of(config.spec.template).values()):
        return
    try:
        await create(version_for(config), ctx)
    except (AlreadyExists, Forbidden, InvalidRequest) as error:
        if isinstance(error, AlreadyExists):
            holder = await ctx.cluster.get(Version, Key(ctx.key.namespace, version_name(config)))
            if History.of(config, [holder]).latest:
                return  # ours, and the cache is a moment behind
        ctx.set_status(create_error=str(error)[:1024])
        ctx.event("DeploymentCreationFailed", str(error), warning=True)
        ctx.requeue_after(_SECONDS_BETWEEN_CREATES)
        raise Blocked("CreateError", str(error)) from None
    cause = config.status.details.message if config.status.details else "its loss"
    ctx.event("DeploymentCreated", f"created {version_name(config)}, for {cause}")


async def _tend(
    latest: Version, config: DeploymentConfig, history: History, caches: Caches, ctx: Context
) -> None:
    if latest.phase == "Failed" and latest.note(names.RETRY) and not config.spec.paused:
        await _retry(latest, config, caches, ctx)
    elif latest.ended:
        await _settle(config, history, ctx)
    elif latest.cancelled:
        await _cancel(latest, caches, ctx)
    elif latest.phase == "New":
        await latest.update(ctx.cluster, {names.PHASE: "Pending"})
    elif latest.phase == "Pending":
        notes = {names.PHASE: "Running", names.PROGRESS: str(Progress.fresh("pre"))}
        await latest.update(ctx.cluster, notes)
    else:
        await _advance(latest, config, history, caches, ctx)


async def _advance(
    version: Version, config: DeploymentConfig, history: History, caches: Caches, ctx: Context
) -> None:
    frozen = version.config or config
    steps = Steps(version, frozen, history, caches, ctx)
    try:
        # Anybody who may edit the version could have changed what is stored on it.
        if problem := problem_with(replace(frozen, metadata=config.metadata)):
            raise RolloutFailed(problem.message)
        if await steps.advance():
            done = {names.PHASE: "Complete", names.DESIRED_REPLICAS: None, names.PROGRESS: None}
            await steps.version.update(ctx.cluster, done)
            ctx.event("RolloutComplete", f"{version.metadata.name} is rolled out")
    except RolloutFailed as error:
        await _fail(steps.version, str(error), "RolloutFailed", caches, ctx)


async def _cancel(version: Version, caches: Caches, ctx: Context) -> None:
    if not version.cancelled:
        notes = {names.CANCELLED: "true", names.STATUS_REASON: _SUPERSEDED}
        await version.update(ctx.cluster, notes)
        return
    superseded = version.note(names.STATUS_REASON) == _SUPERSEDED
    reason = _SUPERSEDED if superseded else "cancelled by the user"
    await _fail(version, reason, "RolloutCancelled", caches, ctx)


async def _fail(version: Version, why: str, reason: str, caches: Caches, ctx: Context) -> None:
    """A hook that still runs is stopped first, so that it never overlaps the next rollout's."""
    if await remove_pods([pod for pod in caches.hook_pods_of(version) if not pod.ended], ctx):
        notes = {names.PHASE: "Failed", names.STATUS_REASON: why[:1024], names.PROGRESS: None}
        await version.update(ctx.cluster, {**notes, names.RETRY: None})
        ctx.event(reason, f"{version.metadata.name}: {why}", warning=not version.cancelled)


async def _retry(version: Version, config: DeploymentConfig, caches: Caches, ctx: Context) -> None:
    if await remove_pods(caches.hook_pods_of(version), ctx):
        notes = {
            names.PHASE: "New",
            names.STATUS_REASON: "retried",
            names.DESIRED_REPLICAS: str(config.spec.replicas),
        }
        await version.update(ctx.cluster, {**notes, names.RETRY: None, names.CANCELLED: None}, 0)
        ctx.event("RolloutRetried", f"retrying {version.metadata.name}")


async def _settle(config: DeploymentConfig, history: History, ctx: Context) -> None:
    """Between rollouts the active version has all the Pods. This also undoes a failed rollout."""
    if config.spec.paused:
        return
    active = None if config.spec.test else history.active
    for version in sorted(history.versions, key=lambda each: each is active):
        had, replicas = version.spec.replicas, config.spec.replicas if version is active else 0
        if had != replicas:
            await version.update(ctx.cluster, {}, replicas)
            message = f"scaled {version.metadata.name} from {had} to {replicas}"
            ctx.event("ReplicationControllerScaled", message)


async def _adopt(orphans: list[Version], config: DeploymentConfig, ctx: Context) -> None:
    # Were the cache behind a deletion, the garbage collector would take what we adopt.
    try:
        live = (await ctx.cluster.get(DeploymentConfig, config.key)).metadata
    except NotFound:
        return
    if live.uid == config.metadata.uid and not live.deletion_timestamp:
        for version in orphans:
            owners = [*version.metadata.owner_references, controller_reference(config)]
            await ctx.cluster.patch(version, {"metadata": {"ownerReferences": owners}})
