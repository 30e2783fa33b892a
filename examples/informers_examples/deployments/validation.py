"""What OpenShift would refuse to store. Here it is stored, and gets a condition."""

from collections.abc import Iterator
from typing import NamedTuple

from informers import InvalidObject

from .api import DeploymentConfig, DeploymentConfigSpec, Hook, ImageChangeParams, RollingParams
from .strategy import amounts_of, deadline_of, hooks_of, is_rolling, number_in, timeout_of
from .templates import images_of, outline

# Older manifests name the stream, and mean its tag "latest" unless the name has another.
_TAG_KINDS = ("", "ImageStreamTag", "ImageStream", "ImageRepository")


class Problem(NamedTuple):
    """A condition's reason and message."""

    reason: str
    message: str


def image_triggers(spec: DeploymentConfigSpec) -> list[ImageChangeParams]:
    """The parameters of each ImageChange trigger, in order."""
    triggers = (each for each in spec.triggers if each.type == "ImageChange")
    return [each.image_change_params for each in triggers if each.image_change_params]


def problem_with(config: DeploymentConfig) -> Problem | None:
    """Why no version can be made of this, if there is a reason."""
    if config.spec.strategy.type == "Custom":
        return Problem(
            "UnsupportedStrategy", "the Custom strategy is unsupported: use Rolling or Recreate"
        )
    try:
        mistakes = list(_mistakes(config.spec, config.metadata.namespace))
    except InvalidObject as error:
        mistakes = [f"spec.template is {error}"]
    return Problem("InvalidSpec", "; ".join(mistakes)[:1024]) if mistakes else None


def _mistakes(spec: DeploymentConfigSpec, namespace: str) -> Iterator[str]:
    template, images = outline(spec.template), images_of(spec.template)
    if not template.spec.containers:
        yield "spec.template needs a container"
    elif not template.metadata.labels:
        yield "spec.template needs labels"
    if not spec.selector.items() <= template.metadata.labels.items():
        yield "spec.selector does not match the template's labels"
    if spec.min_ready_seconds < 0 or spec.revision_history_limit < 0:
        yield "minReadySeconds and revisionHistoryLimit cannot be negative"
    triggered = {name for each in image_triggers(spec) for name in each.container_names}
    for name, image in images.items():
        if not image and name not in triggered:
            yield f"the container {name!r} has no image, and no trigger names it"
    yield from _trigger_mistakes(spec)
    yield from _strategy_mistakes(spec)
    for at, hook in hooks_of(spec.strategy).items():
        yield from (f"the {at} hook {each}" for each in _hook_mistakes(hook, images, namespace))


def _trigger_mistakes(spec: DeploymentConfigSpec) -> Iterator[str]:
    for trigger in spec.triggers:
        params = trigger.image_change_params
        if trigger.type not in ("ConfigChange", "ImageChange", "Manual"):
            yield f"a trigger's type is ConfigChange or ImageChange, not {trigger.type!r}"
        elif trigger.type != "ImageChange":
            continue
        elif not (params and params.container_names and params.from_.name):
            yield "an ImageChange trigger needs imageChangeParams with containerNames and from.name"
        elif params.from_.kind not in _TAG_KINDS:
            yield f"a trigger's from.kind is ImageStreamTag, not {params.from_.kind!r}"


def _strategy_mistakes(spec: DeploymentConfigSpec) -> Iterator[str]:
    strategy = spec.strategy
    if is_rolling(strategy):
        yield from _rolling_mistakes(strategy.rolling_params)
    elif strategy.type != "Recreate":
        yield f"strategy.type is Rolling or Recreate, not {strategy.type!r}"
    if timeout_of(strategy) <= 0 or deadline_of(strategy) <= 0:
        yield "timeoutSeconds and activeDeadlineSeconds must be above 0"
    elif spec.min_ready_seconds >= timeout_of(strategy):
        yield f"minReadySeconds must be less than timeoutSeconds, {timeout_of(strategy)}"


def _rolling_mistakes(params: RollingParams) -> Iterator[str]:
    surge, unavailable = amounts_of(params)
    for name, amount in (("maxSurge", surge), ("maxUnavailable", unavailable)):
        if number_in(amount) is None:
            yield f"{name} is a count or a percentage such as '25%', not {amount!r}"
    if number_in(surge) == number_in(unavailable) == 0:
        yield "maxSurge and maxUnavailable cannot both be 0"
    if isinstance(unavailable, str) and (number_in(unavailable) or 0) > 100:
        yield "maxUnavailable cannot be above 100%"
    if min(params.update_period_seconds or 0, params.interval_seconds or 0) < 0:
        yield "updatePeriodSeconds and intervalSeconds cannot be negative"


def _hook_mistakes(hook: Hook, images: dict[str, str], namespace: str) -> Iterator[str]:
    if hook.failure_policy not in ("Abort", "Ignore", "Retry"):
        yield "needs a failurePolicy of Abort, Ignore or Retry"
    if bool(hook.exec_new_pod) == bool(hook.tag_images):
        yield "needs either execNewPod or tagImages"
    names = [each.container_name for each in hook.tag_images]
    if pod := hook.exec_new_pod:
        names.append(pod.container_name)
        if not pod.command:
            yield "needs a command"
        if not all(isinstance(each.get("name"), str) for each in pod.env):
            yield "has an env entry without a name"
    for name in names:
        if name not in images:
            yield f"names the container {name!r}, which the template lacks"
    for target in (each.to for each in hook.tag_images):
        if not target.name or target.kind not in ("", "ImageStreamTag"):
            yield "must tag an ImageStreamTag"
        if target.namespace not in ("", namespace):
            yield "can tag only in its own namespace"
