"""Tags that point at other tags, or at an image that a stream already knows."""

from informers import Key
from informers.api.core_v1 import ObjectReference

from .caches import Caches, Unresolved
from .image_api import ImageStream, TagEvent
from .tags import TagKey, newest, wanted_tag

ALIAS_KINDS = ("ImageStreamTag", "ImageStreamImage")


def stream_of(reference: ObjectReference, holder: Key) -> Key:
    """The stream that an alias in the stream `holder` refers to. A bare tag is the holder's."""
    separator = "@" if reference.kind == "ImageStreamImage" else ":"
    name, found, _ = reference.name.partition(separator)
    return Key(reference.namespace or holder.namespace, (found and name) or holder.name)


def follow(reference: ObjectReference, own: ImageStream, caches: Caches) -> TagEvent:
    """The image at the end of a chain of aliases that starts in `own`. Raises `Unresolved`."""
    stream, seen = own, set[TagKey]()
    while True:
        key = stream_of(reference, stream.key)
        stream = own if key == own.key else caches.stream(key, stream.metadata.namespace)
        if reference.kind == "ImageStreamImage":
            return _by_digest(stream, reference.name.rpartition("@")[2])
        tag = TagKey(key, reference.name.rpartition(":")[2])
        if tag in seen:
            raise Unresolved("AliasLoop", f"the tag {tag} leads back to itself")
        seen.add(tag)
        wanted = wanted_tag(stream, tag.tag)
        if not (wanted and wanted.from_ and wanted.from_.kind in ALIAS_KINDS):
            break
        reference = wanted.from_
    if item := newest(stream, tag.tag):
        return item
    raise Unresolved("ImageNotFound", f"the tag {tag} has no image")


def _by_digest(stream: ImageStream, digest: str) -> TagEvent:
    items = (item for tag in stream.status.tags for item in tag.items)
    if known := next((item for item in items if digest and item.image == digest), None):
        return known
    if repository := stream.status.docker_image_repository or stream.spec.docker_image_repository:
        return TagEvent(docker_image_reference=f"{repository}@{digest}", image=digest)
    raise Unresolved("ImageNotFound", f"the stream {stream.key} knows no image {digest}")
