"""ImageStream, with OpenShift's fields."""

from collections.abc import Mapping, Sequence

from informers import Resource, Struct, field
from informers.api.core_v1 import ObjectReference


class ImportPolicy(Struct):
    """`scheduled` follows the registry. `insecure` allows HTTP and unverified certificates."""

    scheduled: bool = False
    insecure: bool = False
    import_mode: str = ""


class ReferencePolicy(Struct):
    """`type` is Source, or Local to pull from `status.dockerImageRepository`."""

    type: str = ""


class TagReference(Struct):
    """Points a tag at a DockerImage, an ImageStreamTag or an ImageStreamImage."""

    name: str = ""
    from_: ObjectReference | None = field(name="from", default=None)
    annotations: Mapping[str, str] = {}
    generation: int | None = None
    reference: bool = False
    """Use the name as it stands, and never ask a registry."""
    import_policy: ImportPolicy = ImportPolicy()
    reference_policy: ReferencePolicy = ReferencePolicy()


class LookupPolicy(Struct):
    """Stored, with no effect."""

    local: bool = False


class ImageStreamSpec(Struct):
    """Where each tag should point."""

    tags: Sequence[TagReference] = ()
    docker_image_repository: str = ""
    lookup_policy: LookupPolicy = LookupPolicy()


class TagEvent(Struct):
    """An image that a tag has pointed at. `image` is its digest, if known."""

    docker_image_reference: str = ""
    image: str = ""
    created: str | None = None
    source: str = ""
    """The `from.name` that led here. Empty if somebody else wrote this item."""
    generation: int | None = None


class TagCondition(Struct):
    """ImportSuccess, present only while it is False."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    generation: int | None = None


class TagHistory(Struct):
    """The images of one tag, newest first."""

    tag: str = ""
    items: Sequence[TagEvent] = ()
    conditions: Sequence[TagCondition] = ()


class ImageStreamStatus(Struct):
    """Where each tag points."""

    tags: Sequence[TagHistory] = ()
    docker_image_repository: str = ""
    public_docker_image_repository: str = ""


class ImageStream(Resource, api="image.openshift.io/v1"):
    """Named tags for images. DeploymentConfigs can follow them."""

    spec: ImageStreamSpec = ImageStreamSpec()
    status: ImageStreamStatus = ImageStreamStatus()
