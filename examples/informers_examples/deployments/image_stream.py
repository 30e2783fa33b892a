"""The ImageStream reconciler. It fills `status.tags` from `spec.tags`."""

from informers import Context, Controller, Key, Manager, Permission, replace, timestamp

from .aliases import ALIAS_KINDS, follow, stream_of
from .caches import Caches, Unresolved
from .image_api import ImageStream, TagCondition, TagEvent, TagHistory, TagReference
from .registry.client import ImportFailed
from .registry.importer import Importer, Source
from .registry.references import parse_reference
from .tags import history_of

_ITEMS_KEPT = 10


def declare(manager: Manager, caches: Caches, importer: Importer) -> Controller:
    async def reconcile(stream: ImageStream, ctx: Context) -> None:
        wanted = {tag.name: tag for tag in reversed(stream.spec.tags) if tag.from_}
        # A tag that somebody else wrote, such as a build, is not ours to remove.
        tags = {t.tag: t for t in stream.status.tags if t.tag in wanted or not _is_ours(t)}
        for tag in sorted(wanted.values(), key=_is_alias):  # aliases see this pass's images
            current = replace(stream, status=replace(stream.status, tags=list(tags.values())))
            history = history_of(stream, tag.name)
            try:
                tags[tag.name] = _refreshed(history, tag, current, caches, importer)
            except Unresolved as error:
                tags[tag.name] = _failing(history, error)
            if (now := tags[tag.name].conditions) and now != history.conditions:
                ctx.event(now[0].reason, f"tag {tag.name}: {now[0].message}", warning=True)
        ctx.set_status(tags=[tags[name] for name in sorted(tags)] or None)

    return manager.controller(
        "image-stream",
        caches.streams,
        reconcile,
        workers=4,
        watches=caches.stream_watches(caches.streams.index(_aliased_streams)),
        permissions=[Permission(ImageStream, "patch", subresource="status")],
    )


def _refreshed(
    history: TagHistory, tag: TagReference, stream: ImageStream, caches: Caches, importer: Importer
) -> TagHistory:
    assert tag.from_ is not None
    name = tag.from_.name
    if _is_alias(tag):
        item = follow(tag.from_, stream, caches)
        return _pointing(history, name, item.docker_image_reference, item.image)
    if tag.from_.kind != "DockerImage":
        kinds = ", ".join(("DockerImage", *ALIAS_KINDS))
        raise Unresolved("InvalidTag", f"from.kind is one of {kinds}, not {tag.from_.kind!r}")
    if (image := parse_reference(name)) is None:
        raise Unresolved("InvalidTag", f"{name[:200]!r} is not the name of an image")
    if (source := Source.of(tag)) is None:
        return _pointing(history, name, name, image.digest)
    shown = history.items[0].image if history.items and history.items[0].source == name else ""
    outcome = importer.outcome(stream.key, source, shown)
    if outcome is None:
        return history
    if isinstance(outcome, str):
        return _pointing(history, name, f"{image.untagged}@{outcome}", outcome)
    if not importer.allows(source) and not (history.items and history.items[0].source == name):
        history = _pointing(history, name, name, "")  # nodes can pull what we may not ask about
    return _failing(history, outcome)


def _pointing(history: TagHistory, source: str, reference: str, digest: str) -> TagHistory:
    items = list(history.items)
    moved = not items or items[0].docker_image_reference != reference
    created = timestamp() if moved else items.pop(0).created
    item = TagEvent(docker_image_reference=reference, image=digest, created=created, source=source)
    return TagHistory(tag=history.tag, items=[item, *items][:_ITEMS_KEPT])


def _failing(history: TagHistory, error: Unresolved | ImportFailed) -> TagHistory:
    """The tag keeps its last image."""
    condition = TagCondition(
        type="ImportSuccess",
        status="False",
        reason=error.reason,
        message=str(error)[:1024],
        last_transition_time=next(
            (c.last_transition_time for c in history.conditions), timestamp()
        ),
    )
    return replace(history, conditions=[condition])


def _is_ours(history: TagHistory) -> bool:
    return not history.items or bool(history.items[0].source)


def _is_alias(tag: TagReference) -> bool:
    return tag.from_ is not None and tag.from_.kind in ALIAS_KINDS


def _aliased_streams(stream: ImageStream) -> set[Key]:
    return {stream_of(t.from_, stream.key) for t in stream.spec.tags if t.from_ and _is_alias(t)}
