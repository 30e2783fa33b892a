"""What to watch, and whom to tell. Users whose specs are equal share one watch and one store."""

from collections.abc import Callable, Mapping
from copy import copy
from typing import Any, Literal, NamedTuple

from informers.errors import UsageError
from informers.objects import InvalidObject, Key, ObjectMeta, Resource, is_dns_label, replace
from informers.objects.applied import copy_managed_fields
from informers.objects.resource import key_of
from informers.objects.secrets import SeenSecrets, is_secret, secrets_seen

Mode = Literal["watch", "stream", "poll"]


class Subscriber:
    """Called from the watch itself, so it must be quick, and must not raise."""

    def changed(self, key: Key, old: Any, new: Any, initial: bool) -> None:
        """An add has no `old`, a delete no `new`, and a resync the same object as both."""

    def misfit_changed(self, key: Key, metadata: ObjectMeta) -> None:
        """An object that is set aside appeared, changed or went."""

    def namespace_left(self, namespace: str, objects: Mapping[Key, Any]) -> None:
        """The cache no longer covers `namespace`. Its `objects` are about to be told as deleted."""


class WatchSpec(NamedTuple):
    cls: type
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    transform: Callable[[Any], Any] | None = None
    mode: Mode = "watch"
    poll_interval: float = 5.0
    optional: bool = False
    """Whether a kind that the server does not serve counts as having no objects."""
    accepts: Callable[[ObjectMeta], bool] | None = None
    """Keeps only some objects, judged before the rest of each is decoded."""
    deleted_elsewhere: Callable[[Key], None] | None = None
    """Told when an object that is not accepted is deleted."""

    def __str__(self) -> str:
        selectors = ",".join(filter(None, (self.labels, self.fields)))
        where = f" in {self.namespace}" if self.namespace else ""
        return self.cls.__name__ + where + (f" where {selectors}" if selectors else "")

    def transformed(self, obj: Any) -> Any:
        """What is cached in place of a decoded object. Raises `InvalidObject` if that fails."""
        if self.transform is None:
            return obj
        identity, needed, seen = identity_of(obj), _needed_by_us(obj.metadata), SeenSecrets()
        token = secrets_seen.set(seen)
        try:
            result = self.transform(obj)
            if identity_of(result) != identity:
                raise ValueError("it must keep the name, namespace, uid and resource version")
        except Exception as error:
            name = type(error).__name__
            failure = InvalidObject(f"the transform failed on {self} {key_of(obj)}: {name}")
            if not is_secret(obj):
                failure.add_note(seen.hide(repr(error).removeprefix(name)))
            raise failure from None
        finally:
            secrets_seen.reset(token)
        result = _with_metadata(result, needed)
        copy_managed_fields(obj, result)
        return result


def _needed_by_us(metadata: Any) -> dict[str, Any]:
    """What a transform may not drop, or deletions would hang and children not be pruned."""
    ours = {
        part: {k: v for k, v in (getattr(metadata, part) or {}).items() if ".informers/" in k}
        for part in ("annotations", "labels")
    }
    names = ["finalizers", "deletion_timestamp", *["owner_references"] * bool(ours["annotations"])]
    return ours | {name: copy(getattr(metadata, name)) for name in names}


def _with_metadata(obj: Any, needed: dict[str, Any]) -> Any:
    metadata = obj.metadata
    for part in filter(needed.get, ("annotations", "labels")):
        needed[part] = {**(getattr(metadata, part, None) or {}), **needed[part]}
    lost = {k: v for k, v in needed.items() if v and getattr(metadata, k, v) != v}
    if isinstance(obj, Resource):
        return replace(obj, metadata=replace(metadata, **lost)) if lost else obj
    for name in lost if hasattr(metadata, "openapi_types") else ():
        setattr(metadata, name, lost[name])
    return obj


def identity_of(obj: Any) -> tuple[str, ...]:
    metadata = obj.metadata
    return metadata.name, metadata.namespace, metadata.uid, metadata.resource_version


def check_namespace(name: object) -> None:
    if not isinstance(name, str) or not is_dns_label(name):
        raise UsageError(f"{name!r} is not the name of a namespace")
