"""Lifecycle hooks: execNewPod and tagImages."""

from informers import AlreadyExists, Blocked, Context, Forbidden, InformersError, InvalidRequest
from informers.api.core_v1 import ObjectReference

from . import names
from .api import Hook, Strategy
from .caches import Caches, PodPhase
from .image_api import TagReference
from .manifests import create, hook_pod_for
from .tags import TagKey, set_tag
from .templates import images_of
from .versions import Version

_SECONDS_BETWEEN_TRIES = 15


class RolloutFailed(InformersError):
    """The rollout must end as Failed, for this reason."""


async def run_hook(
    at: str,
    hook: Hook,
    version: Version,
    strategy: Strategy,
    seconds: int,
    caches: Caches,
    ctx: Context,
) -> bool:
    """Start the hook or look at it, without waiting. True once the rollout may go on."""
    try:
        if hook.exec_new_pod is None:
            await _tag_images(hook, version, ctx)
            return True
        pods = caches.hook_pods_of(version)
        pod = next(
            (p for p in pods if p.metadata.labels.get(names.HOOK_TYPE) == f"hook-{at}"), None
        )
        if pod is not None:
            return _succeeded(pod)
        retry = hook.failure_policy == "Retry"
        await create(hook_pod_for(version, strategy, at, hook.exec_new_pod, retry, seconds), ctx)
        ctx.event("HookStarted", f"running the {at} hook of {version.metadata.name}")
        return False
    except AlreadyExists as error:  # ours and not cached yet, or an old one that is on its way out
        ctx.requeue_after(1)
        raise Blocked("NameTaken", str(error)) from None
    except Forbidden as error:  # a quota or a policy, which may yet change
        ctx.event("HookRefused", f"the {at} hook cannot start: {error}", warning=True)
        ctx.requeue_after(_SECONDS_BETWEEN_TRIES)
        raise Blocked("HookRefused", str(error)) from None
    except (InvalidRequest, RolloutFailed) as error:
        if hook.failure_policy != "Ignore":
            raise RolloutFailed(f"the {at} hook failed: {error}") from None
        ctx.event("HookFailed", f"ignoring that the {at} hook failed: {error}", warning=True)
        return True


async def remove_pods(pods: list[PodPhase], ctx: Context) -> bool:
    """Delete these hook Pods. True once there are none."""
    for pod in pods:
        if not pod.metadata.deletion_timestamp:
            await ctx.cluster.delete(pod, if_unchanged=True)
    return not pods


def _succeeded(pod: PodPhase) -> bool:
    if pod.status.phase == "Failed":
        raise RolloutFailed(
            f"the Pod {pod.metadata.name} ended with {pod.status.reason or 'an error'}"
        )
    return pod.status.phase == "Succeeded"


async def _tag_images(hook: Hook, version: Version, ctx: Context) -> None:
    images = images_of(version.template)
    for each in hook.tag_images:
        key = TagKey.of(each.to, version.metadata.namespace)
        source = ObjectReference(kind="DockerImage", name=images[each.container_name])
        await set_tag(ctx.cluster, key.stream, TagReference(name=key.tag, from_=source))
