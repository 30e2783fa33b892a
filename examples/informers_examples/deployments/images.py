"""What a DeploymentConfig's spec should be, given its triggers and its pending request."""

from informers import replace, replace_at

from .api import DeploymentConfig, DeploymentConfigSpec, ImageChangeParams
from .caches import Caches, Unresolved
from .requests import pending_request
from .templates import images_of, same_template, with_images
from .validation import image_triggers, problem_with
from .versions import Version


def wanted_spec(config: DeploymentConfig, caches: Caches) -> DeploymentConfigSpec:
    """Equal to the spec once there is nothing to change. No version is made before then."""
    if problem_with(config):
        return config.spec
    request, history = pending_request(config, caches), caches.history(config)
    if request and request.rollback_to:
        return _rolled_back(config.spec, request.rollback_to)
    spec = config.spec
    if config.metadata.generation == 1 and not history.latest_number:
        # As it was created: any `lastTriggeredImage` was copied from somewhere else.
        triggers = image_triggers(spec)
        spec = _with_triggers(spec, [_triggered_by(each, "") for each in triggers])
    manual = request is not None and not request.refusal
    first = not history.latest_number and not history.versions
    spec = _resolved(spec, config.metadata.namespace, caches, manual=manual, first=first)
    return _without_blanks(spec, history.versions[-1]) if history.versions else spec


def _resolved(
    spec: DeploymentConfigSpec, namespace: str, caches: Caches, *, manual: bool, first: bool
) -> DeploymentConfigSpec:
    triggers, images = image_triggers(spec), dict[str, str]()
    for position, trigger in enumerate(triggers):
        image = trigger.last_triggered_image
        if trigger.automatic or manual or (first and not image):
            try:
                image = caches.image_for(trigger, namespace)
            except Unresolved:
                if not image:
                    return spec  # all or nothing, so that no version mixes old and new
        elif not first:
            continue
        triggers[position] = _triggered_by(trigger, image)
        images |= dict.fromkeys(trigger.container_names, image)
    return replace(_with_triggers(spec, triggers), template=with_images(spec.template, images))


def _without_blanks(spec: DeploymentConfigSpec, newest: Version) -> DeploymentConfigSpec:
    """Applying a manifest again brings back its placeholders: keep running what runs."""
    if all((images := images_of(spec.template)).values()):
        return spec
    running = {k: v for k, v in images_of(newest.template).items() if v and images.get(k) == ""}
    return replace(spec, template=with_images(spec.template, running))


def _rolled_back(spec: DeploymentConfigSpec, target: Version) -> DeploymentConfigSpec:
    if not same_template(spec.template, template := target.template):
        spec = replace(spec, template=template)
    triggers = image_triggers(spec)
    return _with_triggers(
        spec, [replace(each, automatic=False) if each.automatic else each for each in triggers]
    )


def _triggered_by(trigger: ImageChangeParams, image: str) -> ImageChangeParams:
    same = trigger.last_triggered_image == image
    return trigger if same else replace_at(trigger, lambda t: t.last_triggered_image, image or None)


def _with_triggers(
    spec: DeploymentConfigSpec, params: list[ImageChangeParams]
) -> DeploymentConfigSpec:
    if params == image_triggers(spec):
        return spec
    remaining = iter(params)
    triggers = [
        replace(each, image_change_params=next(remaining)) if each.type == "ImageChange" else each
        for each in spec.triggers
    ]
    return replace(spec, triggers=triggers)
