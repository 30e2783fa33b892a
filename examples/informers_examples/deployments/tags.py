"""Find and move the tags of ImageStreams."""

from typing import Any, NamedTuple

from informers import Cluster, Key, NotFound, ObjectMeta, replace
from informers.api.core_v1 import ObjectReference

from .image_api import ImageStream, ImageStreamSpec, TagEvent, TagHistory, TagReference


class TagKey(NamedTuple):
    """One tag of one stream."""

    stream: Key
    tag: str

    @classmethod
    def of(cls, reference: ObjectReference, namespace: str) -> "TagKey":
        """`stream:tag`, or `stream` for its "latest"; by default in `namespace`."""
        stream, _, tag = reference.name.partition(":")
        return cls(Key(reference.namespace or namespace, stream), tag or "latest")

    def __str__(self) -> str:
        return f"{self.stream}:{self.tag}"


def wanted_tag(stream: ImageStream, tag: str) -> TagReference | None:
    """The tag's entry in the spec."""
    return next((each for each in stream.spec.tags if each.name == tag), None)


def history_of(stream: ImageStream, tag: str) -> TagHistory:
    """The tag's entry in the status, or an empty one."""
    return next((each for each in stream.status.tags if each.tag == tag), TagHistory(tag=tag))


def newest(stream: ImageStream, tag: str) -> TagEvent | None:
    """What the tag points at now."""
    return next(iter(history_of(stream, tag).items), None)


def pull_spec(stream: ImageStream, tag: str) -> str:
    """What a container's `image` should be to run this tag; empty if it points nowhere."""
    item, wanted = newest(stream, tag), wanted_tag(stream, tag)
    if item is None:
        return ""
    local = wanted is not None and wanted.reference_policy.type == "Local"
    if local and stream.status.docker_image_repository and item.image:
        return f"{stream.status.docker_image_repository}@{item.image}"
    return item.docker_image_reference.strip()


async def set_tag(cluster: Cluster, key: Key, tag: TagReference) -> None:
    """Put `tag` in a stream's spec, and create the stream if need be.

    An existing tag keeps its annotations and reference policy. Raises `Conflict` or
    `AlreadyExists` if somebody else writes at the same moment.
    """
    try:
        stream = await cluster.get(ImageStream, key)
    except NotFound:
        metadata = ObjectMeta(namespace=key.namespace, name=key.name)
        await cluster.create(ImageStream(metadata=metadata, spec=ImageStreamSpec(tags=[tag])))
        return
    tags = list(stream.spec.tags)
    if old := wanted_tag(stream, tag.name):
        if (old.from_, _flags(old)) == (tag.from_, _flags(tag)):
            return
        policy = replace(old.import_policy, **_flags(tag))
        tags[tags.index(old)] = replace(old, from_=tag.from_, import_policy=policy)
    else:
        tags.append(tag)
    await cluster.patch(stream, replace(stream, spec=replace(stream.spec, tags=tags)))


def _flags(tag: TagReference) -> dict[str, Any]:
    return {"scheduled": tag.import_policy.scheduled, "insecure": tag.import_policy.insecure}
