"""Answer an AdmissionReview with one handler."""

import asyncio
import logging
from typing import Any, Literal, NamedTuple

import msgspec

from informers.api.authentication_v1 import UserInfo
from informers.cache.cache import Widening
from informers.cache.partial import shares_suffice
from informers.client.codec import MISFITS, codec_for
from informers.controller.failures import leaves
from informers.errors import UsageError
from informers.objects import Key, Unstructured
from informers.objects.convert import encode, encode_exactly, explain_misfit
from informers.objects.secrets import SeenSecrets, noted, secrets_seen
from informers.text import printable
from informers.webhooks.admission import Admission, Denied, Operation
from informers.webhooks.handlers import Handler
from informers.webhooks.patches import json_patch

log = logging.getLogger("informers.webhooks")
Json = dict[str, Any]
Result = Literal["allowed", "denied", "error"]
MIGRATION = "informers-migrate"
"""The field manager of the writes that `informers migrate` sends."""
_NULL = msgspec.Raw(b"null")
_WHAT_HOLDS_AN_OBJECT = ("finalizers", "ownerReferences")
_GARBAGE_COLLECTORS = (
    "system:serviceaccount:kube-system:generic-garbage-collector",
    "system:kube-controller-manager",
)
_PART_OF_TIMEOUT = 0.95
"""The handler is stopped just before the server gives up, so that the log can tell why."""


class _Kind(msgspec.Struct):
    kind: str
    version: str
    group: str = ""


class _Options(msgspec.Struct, rename="camel"):
    field_manager: str = ""


class Request(msgspec.Struct, rename="camel"):
    uid: str
    operation: Operation
    kind: _Kind | None = None
    namespace: str = ""
    name: str = ""
    sub_resource: str = ""
    user_info: UserInfo = UserInfo()
    object: msgspec.Raw = _NULL
    old_object: msgspec.Raw = _NULL
    dry_run: bool | None = None
    options: _Options | None = None

    @property
    def subject(self) -> msgspec.Raw:
        return self.old_object if self.operation == "DELETE" else self.object

    def __post_init__(self) -> None:
        if bytes(memoryview(self.subject)[:1]) != b"{":
            raise ValueError("the request has no object")


class _Review(msgspec.Struct):
    request: Request


_read_review = msgspec.json.Decoder(_Review).decode


class Verdict(NamedTuple):
    result: Result
    response: Json


def read_request(body: bytes) -> Request:
    return _read_review(body).request


def answer_to(request: Request, response: Json) -> bytes:
    envelope = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return encode({**envelope, "response": {"uid": request.uid, **response}})


def time_allowed(handler: Handler) -> float:
    return handler.timeout * _PART_OF_TIMEOUT


async def review(handler: Handler, request: Request) -> Verdict:
    """Raises only if it is cancelled."""
    seen = SeenSecrets()
    warnings: list[str] = []
    token = secrets_seen.set(seen)
    key = Key(request.namespace, request.name)
    result: Result
    try:
        result, response = "allowed", {"allowed": True, **await _call(handler, request, warnings)}
    except (Exception, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
            raise
        if (denial := _denial_in(error)) is not None:
            result, response = "denied", _refusal(handler, request, denial, seen)
        else:
            text = printable(f"{handler.name} failed on {key}, in the request {request.uid}")
            seen.log(log, logging.ERROR, text, error, key)
            message = f"the webhook failed; its log has the cause, under the request {request.uid}"
            status = {"code": 500, "reason": "InternalError", "message": message}
            result, response = "error", {"allowed": False, "status": status}
    finally:
        secrets_seen.reset(token)
    if warnings:
        response["warnings"] = [printable(seen.hide(str(each), key)) for each in warnings]
    return Verdict(result, response)


async def _call(handler: Handler, request: Request, warnings: list[str]) -> Json:
    """The patch, if any, as the fields of a response."""
    if request.options and request.options.field_manager == MIGRATION and _is_unchanged(request):
        return {}
    if "DELETE" not in handler.operations and _finishes_a_deletion(request):
        return {}
    cls = _class_of(handler, request)
    try:
        obj = _decode(cls, request.subject)
    except Denied:
        if request.operation == "DELETE" or _is_unchanged(request, *_WHAT_HOLDS_AN_OBJECT):
            return {}
        raise
    try:
        old = None if request.old_object == _NULL else _decode(cls, request.old_object)
    except Denied:  # The update repairs the object.
        old = None
    admission = Admission(
        object=obj,
        old=old,
        operation=request.operation,
        key=Key(request.namespace, request.name),
        subresource=request.sub_resource,
        user=request.user_info,
        dry_run=bool(request.dry_run),
        warnings=warnings,
    )
    if handler.role == "validate":
        if await _with_whole_caches(handler, admission, warnings) is not None:
            raise UsageError("a validator returns nothing: raise Denied to refuse a request")
        return {}
    as_given = encode(obj)
    changed = await _with_whole_caches(handler, admission, warnings)
    if changed is None:
        changed = obj
    elif not isinstance(changed, cls):
        raise UsageError(f"the mutator returned a {type(changed).__name__}, not a {cls.__name__}")
    if encode(obj) != as_given:  # The mutator edited a set, or a model, in place.
        obj = _decode(cls, request.subject)
    operations = list(json_patch(obj, changed))
    return {"patchType": "JSONPatch", "patch": encode_exactly(operations)} if operations else {}


async def _with_whole_caches(
    handler: Handler, admission: Admission[Any], warnings: list[str]
) -> Any:
    """Any replica may be asked about any object, so a share of a cache would mislead a handler."""
    token = shares_suffice.set(())
    try:
        while True:
            try:
                return await handler.function(admission)
            except Exception as error:
                widening = next((each for each in leaves(error) if type(each) is Widening), None)
                if widening is None:
                    raise
            warnings.clear()
            await widening.cache.wait_until_whole()
    finally:
        shares_suffice.reset(token)


def _class_of(handler: Handler, request: Request) -> type:
    """Some subresources, such as `scale`, carry a kind of their own."""
    sent = request.kind
    if not request.sub_resource or sent is None or sent.kind == handler.kind.kind:
        return handler.cls
    api = f"{sent.group}/{sent.version}".lstrip("/")
    return Unstructured.of(api, sent.kind, plural=request.sub_resource)


def _decode(cls: type, data: msgspec.Raw) -> Any:
    try:
        return noted(codec_for(cls).read(data))
    except MISFITS as error:
        problem = explain_misfit(cls, error)
        path, colon, cause = problem.partition(": ")
        if colon and " " not in path:
            raise Denied(cause, field=path) from None
        raise Denied(f"not a valid {cls.__name__}: {problem}") from None


def _finishes_a_deletion(request: Request) -> bool:
    """Refusing this would leave an object, and its namespace, terminating for good."""
    if request.operation != "UPDATE" or request.old_object == _NULL:
        return False
    if request.user_info.username not in _GARBAGE_COLLECTORS:  # They also orphan live objects.
        # Searching the bytes spares nearly every other update a second decoding.
        if b'"deletionTimestamp"' not in bytes(request.old_object):
            return False
        if not msgspec.json.decode(request.old_object).get("metadata", {}).get("deletionTimestamp"):
            return False
    return _is_unchanged(request, *_WHAT_HOLDS_AN_OBJECT) and not _is_unchanged(request)


def _is_unchanged(request: Request, *may_shrink: str) -> bool:
    """Whether an update changes nothing, except that some lists of the metadata may lose items."""
    new, old = msgspec.json.decode(request.object), msgspec.json.decode(request.old_object)
    if not all(isinstance(o, dict) and isinstance(o.get("metadata"), dict) for o in (new, old)):
        return False
    for name in may_shrink:
        before = old["metadata"].pop(name, None) or ()
        if any(each not in before for each in new["metadata"].pop(name, None) or ()):
            return False
    for name in ("managedFields", "resourceVersion", "generation"):
        old["metadata"].pop(name, None)
        new["metadata"].pop(name, None)
    return bool(new == old)


def _denial_in(error: BaseException) -> Denied | None:
    """A task group in which only checks refused counts as its first refusal."""
    if isinstance(error, BaseExceptionGroup):
        found = [_denial_in(each) for each in error.exceptions]
        return found[0] if all(found) else None
    return error if isinstance(error, Denied) else None


def _refusal(handler: Handler, request: Request, denial: Denied, seen: SeenSecrets) -> Json:
    key = Key(request.namespace, request.name)
    status: Json = {"code": 403, "reason": "Forbidden", "message": seen.hide(str(denial), key)}
    if denial.field:
        message = seen.hide(str(denial.message), key)
        cause = {"reason": "FieldValueInvalid", "field": denial.field, "message": message}
        about = {"name": request.name, "group": handler.kind.group, "kind": handler.kind.kind}
        status |= {"code": 422, "reason": "Invalid", "details": {**about, "causes": [cause]}}
    return {"allowed": False, "status": status}
