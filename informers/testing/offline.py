"""A cluster with no server: it reads from given objects, and only records writes."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack

from prometheus_client import CollectorRegistry

from informers.cache.cache import Cache
from informers.client.api import Api
from informers.client.call import Call
from informers.client.discovery import Discovery
from informers.client.errors import NotFound
from informers.cluster import Cluster, Connection, InformerOptions
from informers.controller.attempt import current_attempt
from informers.errors import UsageError
from informers.objects import (
    Key,
    LabelSelector,
    Resource,
    ResourceType,
    Unstructured,
    from_dict,
    replace,
    to_dict,
)
from informers.objects.applied import HASH_PREFIX
from informers.objects.convert import encode, to_plain
from informers.objects.resource import describe_kind, resource_type
from informers.objects.selectors import fields_match


@dataclass(frozen=True)
class RecordedWrite:
    """A write that `reconcile_once` held back."""

    verb: str
    """create, apply, patch or delete."""
    object: Any
    """What was sent; for a patch, the object as the patch would leave it."""
    subresource: str = ""


class _GivenObjects:
    """Stands in for the transport, so that informers fill in the usual way."""

    def __init__(self, bodies: list[dict[str, Any]]) -> None:
        self.bodies, self.session = bodies, object()

    async def request(self, call: Call) -> bytes:
        kind = call.target
        if not isinstance(kind, ResourceType) or call.is_write or call.subresource:
            raise UsageError(f"cannot {call} without a server: use the `manager` fixture")
        labels = LabelSelector.parse(call.query.get("labelSelector", ""))
        found = [
            body
            for body in self.bodies
            if (body["apiVersion"], body["kind"]) == (kind.api, kind.kind)
            and call.namespace in ("", body["metadata"].get("namespace"))
            and call.name in (None, body["metadata"]["name"])
            and labels.matches(body["metadata"].get("labels") or {})
            and fields_match(call.query.get("fieldSelector", ""), body)
        ]
        if call.verb == "list":
            return encode({"metadata": {"resourceVersion": "1"}, "items": found})
        if not found:
            raise NotFound(f"cannot {call}: it is not among the given objects", status=404)
        return encode(found[0])

    request_once = request


class _Guessing(Discovery):
    async def by_kind(self, api: str, kind: str) -> ResourceType:
        return describe_kind(api, kind, None, None)


class _OfflineConnection(Connection):
    def cache(self, cls: type, **options: Unpack[InformerOptions]) -> Cache:
        options["mode"], options["poll_interval"] = "poll", 3600
        return super().cache(cls, **options)

    async def close(self) -> None:
        await self.watches.close()


class OfflineCluster(Cluster):
    def __init__(self, objects: Sequence[Any]) -> None:
        self.writes: list[RecordedWrite] = []
        self.given = _GivenObjects([_as_stored(obj) for obj in objects])
        transport: Any = self.given

        async def open_api(log_in: bool) -> Api:
            return Api(transport, _Guessing(transport), "default")

        super().__init__(_OfflineConnection("", CollectorRegistry(), open_api))

    @property
    def namespace(self) -> str:
        return "default"

    async def create(self, obj: Any, *, strict: bool = True) -> Any:
        return self._record("create", await self._as_object(obj))

    async def apply(self, obj: Any, *, field_manager: str = "", force: bool = False) -> Any:
        sent = await self._as_object(obj)
        # The guard that `ctx.apply` adds is no part of the child.
        sent = replace(sent, metadata=replace(sent.metadata, uid="", resource_version=""))
        self._record("apply", sent)
        try:
            live = to_dict(await self.get(type(sent), sent.key))
        except NotFound:
            return sent
        is_typed = not isinstance(sent, Unstructured)  # a class sends null only as a value
        return from_dict(type(sent), _merged(live, to_dict(sent), keeps_null=is_typed))

    async def patch(
        self,
        obj: Any,
        changes: Any,
        *,
        subresource: str = "",
        if_unchanged: bool = True,
        dry_run: bool = False,
    ) -> Any:
        if isinstance(changes, Mapping):
            changes = from_dict(type(obj), _merged(to_dict(obj), to_plain(changes)))
        elif not isinstance(changes, type(obj)):
            raise UsageError("a JSON patch needs a server: use the `manager` fixture")
        return changes if dry_run or changes == obj else self._record("patch", changes, subresource)

    async def delete(self, obj: Resource, **options: Any) -> bool:
        self._record("delete", obj)
        return True

    async def create_subresource(self, obj: Resource, name: str, body: Any) -> Any:
        return self._record("create", body, name)

    async def _as_object(self, obj: Any) -> Any:
        cls, body, _ = await self._api.prepare(dict(obj) if isinstance(obj, dict) else obj)
        return from_dict(cls, body)

    def _record(self, verb: str, obj: Any, subresource: str = "") -> Any:
        self.writes.append(RecordedWrite(verb, obj, subresource))
        attempt = current_attempt.get()
        if verb == "patch" and attempt is not None:  # noqa: SIM102
            if type(obj) is type(attempt.latest) and obj.key == attempt.key:
                attempt.latest = obj
        return obj


def _as_stored(obj: Any) -> dict[str, Any]:
    """With what a server would have filled in."""
    body = to_dict(obj)
    if not (body.get("kind") and body.get("metadata", {}).get("name")):
        raise UsageError("each given object needs a kind and a metadata.name")
    manifest = isinstance(obj, Mapping)
    kind = (
        describe_kind(body["apiVersion"], body["kind"], None, None)
        if manifest
        else resource_type(type(obj))
    )
    metadata = body["metadata"]
    if kind.namespaced:
        metadata.setdefault("namespace", "default")
    key = Key(metadata.get("namespace", ""), metadata["name"])
    hashes = (name for name in metadata.get("annotations") or () if name.startswith(HASH_PREFIX))
    appliers = [name.removeprefix(HASH_PREFIX) for name in hashes]
    body["metadata"] = {
        "uid": str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind.kind}:{key}")),  # it must fit in a label
        "resourceVersion": "1",
        "generation": 1,
        "managedFields": [
            {"manager": name, "operation": "Apply", "fieldsV1": {"f:metadata": {}}}
            for name in appliers
        ],
        **metadata,
    }
    return body


def _merged(target: Any, patch: Any, *, keeps_null: bool = False) -> Any:
    """A JSON merge patch. A null in it removes the field, unless `keeps_null`."""
    if not isinstance(patch, dict):
        return patch
    base = target if isinstance(target, dict) else {}
    merged = dict(base)
    for name, value in patch.items():
        merged[name] = _merged(base.get(name), value, keeps_null=keeps_null)
        if value is None and not keeps_null:
            del merged[name]
    return merged
