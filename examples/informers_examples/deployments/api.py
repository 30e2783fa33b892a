"""DeploymentConfig, with OpenShift's fields.

A strategy's defaults depend on one another, so they are in `strategy.py` and not in the schema.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from msgspec import Meta

from informers import Condition, Resource, ResourceStatus, Struct, field
from informers.api.core_v1 import ObjectReference

# Any field of any Kubernetes version is kept, and the API server judges it on the way to a Pod.
Json = Mapping[str, Any]


class ExecNewPod(Struct):
    """Runs a command in a new Pod, made from one container of the template."""

    command: Sequence[str] = ()
    container_name: str = ""
    env: Sequence[Json] = ()
    volumes: Sequence[str] = ()


class TagImage(Struct):
    """Points an ImageStreamTag at the image of one container."""

    container_name: str = ""
    to: ObjectReference = ObjectReference()


class Hook(Struct):
    """Runs at one point of a rollout. `failurePolicy` is Abort, Ignore or Retry."""

    failure_policy: str = ""
    exec_new_pod: ExecNewPod | None = None
    tag_images: Sequence[TagImage] = ()


class RollingParams(Struct):
    """How Pods are replaced a few at a time."""

    max_surge: int | str | None = None
    max_unavailable: int | str | None = None
    timeout_seconds: int | None = None
    interval_seconds: int | None = None
    update_period_seconds: int | None = None
    pre: Hook | None = None
    post: Hook | None = None


class RecreateParams(Struct):
    """How all old Pods end before new ones start."""

    timeout_seconds: int | None = None
    pre: Hook | None = None
    mid: Hook | None = None
    post: Hook | None = None


class Strategy(Struct):
    """`type` is Rolling, the default, or Recreate. Custom is stored but not supported."""

    type: str = ""
    rolling_params: RollingParams = RollingParams()
    recreate_params: RecreateParams = RecreateParams()
    custom_params: Json = {}
    resources: Json = {}
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    active_deadline_seconds: int | None = None


class ImageChangeParams(Struct):
    """Makes the named containers follow an ImageStreamTag."""

    automatic: bool = False
    container_names: Sequence[str] = ()
    from_: ObjectReference = field(name="from", default=ObjectReference())
    last_triggered_image: str = ""


class Trigger(Struct):
    """`type` is ConfigChange or ImageChange."""

    type: str = ""
    image_change_params: ImageChangeParams | None = None


class DeploymentConfigSpec(Struct):
    """What to run, how to replace it, and when."""

    replicas: Annotated[int, Meta(ge=0, le=2**31 - 1)] = 0
    selector: Mapping[str, str] = {}
    template: Json = {}
    """A Pod template."""
    triggers: Sequence[Trigger] = (Trigger(type="ConfigChange"),)
    """What starts a rollout. An empty list leaves only manual ones."""
    strategy: Strategy = Strategy()
    min_ready_seconds: int = 0
    revision_history_limit: int = 10
    paused: bool = False
    test: bool = False
    """Scale to 0 once each rollout has ended."""


class ImageCause(Struct):
    """The image that caused a rollout."""

    from_: ObjectReference = field(name="from", default=ObjectReference())


class Cause(Struct):
    """`type` is ConfigChange, ImageChange or Manual."""

    type: str = ""
    image_trigger: ImageCause | None = None


class Details(Struct):
    """Why the latest version was started."""

    message: str = ""
    causes: Sequence[Cause] = ()


class DeploymentCondition(Condition):
    """`type` is Available, Progressing, Valid or ImagesResolved."""

    last_update_time: str | None = None


class Answer(Struct):
    """The last request for a manual rollout or a rollback that was dealt with."""

    request: str = ""
    refusal: str = ""
    """Why it started no version. Empty if it did."""
    version: int | None = None


class DeploymentConfigStatus(ResourceStatus):
    """Counts cover all versions, except `updatedReplicas`, which is the latest's."""

    conditions: Sequence[DeploymentCondition] = ()
    latest_version: int = 0
    details: Details | None = None
    answer: Answer | None = None
    create_error: str = ""
    """Why the latest version's ReplicationController could not be created."""
    replicas: int = 0
    updated_replicas: int = 0
    ready_replicas: int = 0
    available_replicas: int = 0
    unavailable_replicas: int = 0
    selector: str = ""
    """Selects the Pods of all versions, for autoscalers."""


class DeploymentConfig(Resource, api="apps.openshift.io/v1"):
    """Rolls out a Pod template as numbered ReplicationControllers."""

    spec: DeploymentConfigSpec = DeploymentConfigSpec()
    status: DeploymentConfigStatus = DeploymentConfigStatus()
