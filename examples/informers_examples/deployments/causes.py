"""Whether a DeploymentConfig's triggers call for a new version, and why."""

from informers.api.core_v1 import ObjectReference

from .api import Cause, DeploymentConfig, Details, ImageCause
from .templates import images_of, same_template
from .validation import image_triggers, problem_with
from .versions import History

MANUAL = Details(message="manual change", causes=[Cause(type="Manual")])
_CONFIG = Details(message="config change", causes=[Cause(type="ConfigChange")])


def triggered(config: DeploymentConfig, history: History) -> Details | None:
    """The causes of the next version, or None if none is due."""
    spec = config.spec
    if spec.paused or problem_with(config) or not all(images_of(spec.template).values()):
        return None
    on_images = image_triggers(spec)
    on_config = any(each.type == "ConfigChange" for each in spec.triggers)
    if not history.latest_number:
        ready = all(each.last_triggered_image for each in on_images) if on_images else on_config
        return _CONFIG if ready else None
    if history.latest is None:
        return None  # it will be made from the template as it is then, so edits coalesce
    stored = history.latest.template
    old = images_of(stored).values()
    new = dict.fromkeys(image for image in images_of(spec.template).values() if image not in old)
    if on_images and new:
        return Details(message="image change", causes=[_image_cause(image) for image in new])
    return _CONFIG if on_config and not same_template(spec.template, stored) else None


def _image_cause(image: str) -> Cause:
    source = ObjectReference(kind="DockerImage", name=image)
    return Cause(type="ImageChange", image_trigger=ImageCause(from_=source))
