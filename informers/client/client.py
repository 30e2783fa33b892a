"""The verbs of the API. Reads here go to the server; informers read from a cache."""

import builtins
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, Literal, TypeVar, overload

import msgspec
from msgspec.structs import replace

from informers.client import errors
from informers.client.api import Api, list_call, pages
from informers.client.call import Call
from informers.client.codec import Json, codec_for
from informers.client.owner_rights import write_child
from informers.client.patches import patch_between
from informers.client.scope import write_scope
from informers.errors import UsageError
from informers.objects import Key, Resource, Unstructured, from_dict, to_dict
from informers.objects.applied import DEFAULT_MANAGER
from informers.objects.convert import encode, to_plain
from informers.objects.durations import whole_seconds
from informers.objects.metadata import owner_uid
from informers.objects.resource import R, holds_secrets, key_of, resource_type
from informers.objects.secrets import note_secrets, noted, patch_as_secrets
from informers.objects.selectors import Fields, Labels, field_selector_text, label_selector_text
from informers.objects.unstructured import unstructured_class

T = TypeVar("T")
Manifest = Mapping[str, Any]
_MERGE_PATCH = "application/merge-patch+json"
_JSON_PATCH = "application/json-patch+json"
_APPLY_PATCH = "application/apply-patch+yaml"
_UNSAFE_IN_YAML = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"(:)?')
_LONGEST_PLAIN_KEY = 1000
_DELETE_TRIES = 4


class Client:
    def __init__(self, api: Callable[[], Api]) -> None:
        """`api` raises while the cluster is not connected."""
        self._get_api = api

    @property
    def _api(self) -> Api:
        return self._get_api()

    @property
    def namespace(self) -> str:
        """Where single objects are read and written unless you say: kubectl's default.

        It is known only while connected.
        """
        return self._api.namespace

    async def get(self, cls: type[T], name: str | Key, *, namespace: str | None = None) -> T:
        """Read one object from the server. Raises `NotFound`, or `InvalidObject` for a misfit.

        `name` is a bare name, looked up in `namespace` or else the cluster's, or a `Key`, which
        brings its own namespace.
        """
        codec = codec_for(cls)
        key = name if isinstance(name, Key) else Key(namespace or "", name)
        call = self._api.call("get", codec.kind, key, accept=codec.accept_one)
        return _decode(cls, await self._api.transport.request(call))  # type: ignore[no-any-return]

    async def list(
        self,
        cls: type[T],
        *,
        namespace: str | None = None,
        labels: Labels = None,
        fields: Fields = None,
    ) -> builtins.list[T]:
        """Read one consistent snapshot from the server; of all namespaces, unless one is given.

        Raises `InvalidObject` if any object does not fit the class.
        """
        codec = codec_for(cls)
        selectors = label_selector_text(labels), field_selector_text(fields)
        call = list_call(codec, namespace or "", *selectors)
        found: builtins.list[T] = []
        async for page in pages(self._api.transport.request, call):
            if page is None:
                found.clear()
            else:
                found += (_decode(cls, item) for item in page.items or ())
        return found

    async def discover(self, name: str) -> type[Unstructured]:
        """The class for a name that kubectl takes: `deploy`, `Pod`, `webapps.shop.example.com`.

        Raises `NotFound` if the server has no such kind, and an `ApiError` with status 503 if an
        aggregated API that might have it is unavailable.
        """
        return unstructured_class(await self._api.discovery.by_name(name))

    @overload
    async def create(self, obj: Manifest, *, strict: bool = ...) -> Unstructured: ...
    @overload
    async def create(self, obj: R, *, strict: bool = ...) -> R: ...
    async def create(self, obj: Any, *, strict: bool = True) -> Any:
        """Create an object, given as one or as a manifest, and return it as stored.

        Raises `AlreadyExists`. A field that the server does not know is an error; only with
        `strict=False` is it dropped.
        """
        cls, body, key = await self._api.prepare(obj)
        body["metadata"].pop("resourceVersion", None)
        query = _write_options(strict=strict)
        call = self._api.call("create", resource_type(cls), key, query=query)
        call = replace(call, name=None)
        return _decode(cls, await write_child(self._api, call, body, encode, name=key.name))

    @overload
    async def apply(
        self, obj: Manifest, *, field_manager: str = ..., force: bool = ...
    ) -> Unstructured: ...
    @overload
    async def apply(self, obj: R, *, field_manager: str = ..., force: bool = ...) -> R: ...
    async def apply(
        self, obj: Any, *, field_manager: str = DEFAULT_MANAGER, force: bool = False
    ) -> Any:
        """Server-side apply: create the object, or make the fields that `obj` sets match it.

        Fields that `field_manager` applied before, and no longer sets, are removed. Without
        `force`, changing a field that another manager owns raises `Conflict`. So does an `obj`
        that carries a resource version which is no longer current.
        """
        cls, body, key = await self._api.prepare(obj)
        query = {**_write_options(), "fieldManager": field_manager, "force": str(force).lower()}
        options: Any = {"content_type": _APPLY_PATCH, "query": query}
        call = self._api.call("patch", resource_type(cls), key, **options)
        version = body["metadata"].get("resourceVersion") or ""
        about = {"version": version, "guarded": bool(version)}
        return _decode(cls, await write_child(self._api, call, body, _as_yaml, **about))

    async def patch(
        self,
        obj: R,
        changes: R | Manifest | Sequence[Manifest],
        *,
        subresource: str = "",
        if_unchanged: bool = True,
        dry_run: bool = False,
    ) -> R:
        """Change an object that you have read, and return it as stored.

        `changes` is a merge patch, a list of JSON patch operations, or a changed copy of `obj`.
        For a copy only the difference is sent, if any, and fields that the class lacks are kept,
        inside lists too. Raises `Conflict` if the object has changed since `obj` was read, unless
        `if_unchanged` is false; a copy that edits a list of records is always so guarded.
        With `dry_run`, the server checks the change and answers as usual, but stores nothing.
        """
        if isinstance(changes, type(obj)):
            patch = patch_between(to_dict(obj), to_dict(changes))
            if_unchanged |= isinstance(patch, builtins.list)
        else:
            patch = to_plain(changes)
        if not patch:
            return obj
        kind, guard = codec_for(type(obj)).kind, _guard(obj, if_unchanged)
        if holds_secrets(kind):
            note_secrets([obj, *patch_as_secrets(patch)])
        query = _write_options() | ({"dryRun": "All"} if dry_run else {})
        call = self._api.call("patch", kind, key_of(obj), subresource=subresource, query=query)
        if isinstance(patch, dict):
            patch["metadata"] = {**patch.get("metadata", {}), **guard}
            call = replace(call, content_type=_MERGE_PATCH)
        else:
            checks = [{"op": "add", "path": f"/metadata/{k}", "value": v} for k, v in guard.items()]
            patch, call = [*patch, *checks], replace(call, content_type=_JSON_PATCH)
        try:
            uid, version = obj.metadata.uid, obj.metadata.resource_version
            about = {"uid": uid, "version": version, "guarded": if_unchanged}
            answer = await write_child(self._api, call, patch, encode, **about)
        except errors.InvalidRequest:
            if if_unchanged and isinstance(patch, builtins.list):
                await self._raise_if_changed(call, guard)
            raise
        if subresource == "scale":  # answers with a Scale
            return await self.get(type(obj), key_of(obj))
        return _decode(type(obj), answer)  # type: ignore[no-any-return]

    async def delete(
        self,
        obj: Resource,
        *,
        if_unchanged: bool = False,
        propagation: Literal["Background", "Foreground", "Orphan"] = "Background",
        grace_period: int | timedelta | None = None,
    ) -> bool:
        """Delete an object, and never a newer one of its name. False if it was already gone.

        To delete whatever has a name, pass an object with only that: `Pod(metadata=...)`.
        With `if_unchanged`, raises `Conflict` if the object has changed since it was read.
        In a reconcile or a task, it also does so if the object's controlling owner has changed.
        `grace_period` is in seconds, and by default the object's own.
        """
        seconds = whole_seconds(grace_period)
        options = {"propagationPolicy": propagation, "gracePeriodSeconds": seconds}
        if if_unchanged or write_scope.get() is None or not obj.metadata.resource_version:
            return await self._delete(obj, options, guarded=if_unchanged)
        # A precondition cannot name the owner, so it names the version that had this owner.
        kind, current = resource_type(type(obj)), obj
        for _ in range(_DELETE_TRIES - 1):
            try:
                return await self._delete(current, options, guarded=True)
            except errors.Conflict:
                try:
                    live = await self._api.read(kind, key_of(obj))
                except errors.Forbidden:  # so `obj` did not come from a cache
                    return await self._delete(obj, options, guarded=False)
                if live is None or live["metadata"]["uid"] != obj.metadata.uid:
                    return False
                current = from_dict(unstructured_class(kind), {"metadata": live["metadata"]})
                if owner_uid(current.metadata) != owner_uid(obj.metadata):
                    raise
        return await self._delete(current, options, guarded=True)

    async def _delete(self, obj: Resource, options: dict[str, Any], guarded: bool) -> bool:
        uid = obj.metadata.uid or ""
        preconditions = {"uid": uid or None, **(_guard(obj, True) if guarded else {})}
        body = encode({**options, "preconditions": preconditions})
        call = self._api.call("delete", resource_type(type(obj)), key_of(obj), body=body)
        try:
            version = obj.metadata.resource_version
            await self._api.write(call, uid=uid, version=version, guarded=guarded)
        except errors.NotFound:
            return False
        except errors.Conflict as error:
            if "UID in" not in str(error):
                raise
            return False
        return True

    async def get_subresource(self, obj: Resource, name: str, cls: type[T]) -> T:
        """Read a subresource that is a kind of its own: `get_subresource(app, "scale", Scale)`."""
        call = self._api.call("get", resource_type(type(obj)), key_of(obj), subresource=name)
        return from_dict(cls, msgspec.json.decode(await self._api.transport.request(call)))

    async def create_subresource(self, obj: Resource, name: str, body: R) -> R:
        """Post a Binding, Eviction or TokenRequest. Returns the answer, or `body` for a Status."""
        sent = to_dict(body)
        sent["metadata"] = {"name": obj.metadata.name, **sent.get("metadata", {})}
        uid, version = obj.metadata.uid, obj.metadata.resource_version
        if uid and name == "eviction":  # or it could hit a newer Pod of the same name
            sent.setdefault("deleteOptions", {}).setdefault("preconditions", {"uid": uid})
        elif uid and name == "binding":
            sent["metadata"].setdefault("uid", uid)
        options: Any = {"body": encode(sent), "query": _write_options(strict=False)}
        call = self._api.call(
            "create", resource_type(type(obj)), key_of(obj), subresource=name, **options
        )
        answer = msgspec.json.decode(await self._api.write(call, uid=uid, version=version))
        return body if answer.get("kind") == "Status" else from_dict(type(body), answer)

    async def _raise_if_changed(self, call: Call, guard: dict[str, str]) -> None:
        """Operations that no longer fit the object fail before its version is compared."""
        body = encode({"metadata": guard})
        probe = replace(call, body=body, content_type=_MERGE_PATCH, query={"dryRun": "All"})
        await self._api.transport.request(probe)


def _decode(cls: type, data: Json) -> Any:
    return noted(codec_for(cls).decode(data))


def _as_yaml(body: dict[str, Any]) -> bytes:
    """The server reads an apply as YAML, which folds or refuses some characters of JSON."""
    text = _UNSAFE_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", encode(body).decode())
    if len(text) > _LONGEST_PLAIN_KEY:  # a longer key must be announced with a question mark
        text = _STRING.sub(
            lambda s: f"? {s[0]} " if s[1] and len(s[0]) > _LONGEST_PLAIN_KEY else s[0], text
        )
    return text.encode()


def _write_options(*, strict: bool = True) -> dict[str, str]:
    scope = write_scope.get()
    return {
        "fieldValidation": "Strict" if strict else "Ignore",
        "fieldManager": scope.field_manager if scope else DEFAULT_MANAGER,
    }


def _guard(obj: Resource, if_unchanged: bool) -> dict[str, str]:
    if not if_unchanged:
        return {"uid": obj.metadata.uid} if obj.metadata.uid else {}
    if not obj.metadata.resource_version:
        raise UsageError(
            f"{key_of(obj)} has no resource version to guard the write with: "
            "read the object first, or pass if_unchanged=False"
        )
    return {"resourceVersion": obj.metadata.resource_version}
