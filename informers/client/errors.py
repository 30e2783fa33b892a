"""What can go wrong with a request, by what a caller can do about it."""

import contextlib
import random
import re
from collections.abc import Sequence
from datetime import timedelta

import msgspec

from informers.client.call import Call
from informers.errors import InformersError
from informers.objects import ResourceType
from informers.objects.durations import in_seconds
from informers.objects.secrets import SeenSecrets
from informers.text import printable


class ApiError(InformersError):
    """The server answered with an error. Subclasses cover the answers worth handling."""

    verb: str = ""
    """Of the request, as RBAC names it: `get`, `watch`, `patch` and so on."""

    def __init__(
        self,
        message: str,
        *,
        status: int = 0,
        reason: str = "",
        retry_after: float | timedelta | None = None,
    ) -> None:
        super().__init__(message)
        self.status: int = status
        """The HTTP status code."""
        self.reason: str = reason
        """The server's one-word reason, such as `AlreadyExists`; may be empty."""
        self.retry_after: float | None = in_seconds(retry_after)
        """The seconds that the server asked us to wait, if it did; at most 300."""


class Unauthorized(ApiError):
    """401: the server did not accept our credentials, even refreshed."""


class Forbidden(ApiError):
    """403: a permission is missing, or a quota or policy said no."""


class NotFound(ApiError):
    """404: there is no such object, namespace or kind."""


class AlreadyExists(ApiError):
    """409: the name is taken."""


class Conflict(ApiError):
    """409: the object changed after it was read, or another manager owns an applied field."""


class InvalidRequest(ApiError):
    """400, 422, or 500 for a malformed apply: the request can never succeed as it stands."""

    causes: Sequence[tuple[str, str]] = ()
    """The path of each field that the server refused, with what it said about it."""
    unknown_fields: Sequence[str] = ()
    """The paths of the fields that the server does not know."""


class Expired(ApiError):
    """The server cannot continue from our resource version, so we must list again."""


class Unreachable(InformersError):
    """No usable answer came. Unless this is an `OutcomeUnknown`, nothing was changed."""


class Refused(Unreachable):
    """No connection could be made."""


class Untrusted(Refused):
    """The TLS handshake failed."""


class Silent(Unreachable):
    """The deadline passed."""


class OutcomeUnknown(Unreachable):
    """A write was sent and its answer was lost. It may have landed, so it was not sent again."""


class ProtocolError(InformersError):
    """The answer is not what a Kubernetes API server sends, or is past one of our limits."""


class _Cause(msgspec.Struct):
    reason: str = ""
    field: str = ""
    message: str = ""


class _Details(msgspec.Struct, rename="camel"):
    causes: Sequence[_Cause] | None = None
    retry_after_seconds: int | None = None


class _Status(msgspec.Struct):
    code: int = 0
    reason: str = ""
    message: str = ""
    details: _Details | None = None


_BY_STATUS = {
    400: InvalidRequest, 401: Unauthorized, 403: Forbidden, 404: NotFound, 409: Conflict,
    410: Expired, 422: InvalidRequest,
}  # fmt: skip
MAY_NOT_BLOCK = "cannot set blockOwnerDeletion if an ownerReference refers to"
_CONFIDENTIAL = {"secrets", "tokenreviews.authentication.k8s.io"}
_LONGEST_RETRY_AFTER = 300
_UNFIT_FOR_APPLY = ("failed to create typed patch object", "failed to convert new object")
"""A misspelt field in an apply is answered with 500, though nothing was or can be written."""
_ECHOED_OBJECT = re.compile(r'^.{0,300}?patch: Invalid value: "\{(?:[^"\\]++|\\.)*+": ')
"""A refused patch is quoted as the whole object, and only then comes the reason."""
_UNKNOWN_FIELD = re.compile(r'unknown field "((?:[^"\\]|\\.){1,300})"')
_VERDICT = re.compile(
    r"""(Forbidden|Required value|Too long|Too many)(: .*)?"""
    r"""|(Invalid value|Unsupported value|Duplicate value): "(?:[^"\\]++|\\.)*+"(: .*)?"""
)
"""How the server's own validation words a cause: a verdict, perhaps the value, and a reason."""


def error_from(call: Call, status: int, body: bytes, retry_after: str = "") -> ApiError:
    """Read an error response, or with `status` 0, the object of a watch's ERROR event."""
    try:
        answer = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        answer = _Status(message=body[:300].decode(errors="replace"))
    status, details = status or answer.code, answer.details or _Details()
    causes = details.causes or ()
    cls = _BY_STATUS.get(status, ApiError)
    if answer.reason == "AlreadyExists":
        cls = AlreadyExists
    elif "Too large resource version" in answer.message or any(
        cause.reason == "ResourceVersionTooLarge" for cause in causes
    ):
        cls = Expired
    elif status == 500 and answer.message.startswith(_UNFIT_FOR_APPLY):
        cls = InvalidRequest
    text = _ECHOED_OBJECT.sub("", answer.message, count=1)
    message = " ".join(text.split()) or answer.reason or "no reason given"
    budgets = (each.message for each in causes if each.reason == "DisruptionBudget")
    message = " ".join([message, *budgets])
    unknown = _UNKNOWN_FIELD.findall(text.rpartition("strict decoding error: ")[2])
    refused = [(each.field, each.message) for each in causes if each.field not in ("", "patch")]
    if is_confidential(call) and not _names_only(status, message):
        refused = [(field, _without_values(call, said)) for field, said in refused]
        known = [*(f"{f}: {said}" for f, said in refused), *(f"unknown field {f}" for f in unknown)]
        message = "; ".join(known) or "rejected; the server's words may quote secret values"
    elif status == 404 and not answer.details and isinstance(call.target, ResourceType):
        message = f"the server does not serve {call.target.plural} in {call.target.api}"
    wait = int(retry_after[:9]) if retry_after.isdecimal() else details.retry_after_seconds
    error = cls(
        f"cannot {call}: {printable(message)} ({status})",
        status=status,
        reason=answer.reason,
        retry_after=None if wait is None else min(wait, _LONGEST_RETRY_AFTER),
    )
    error.verb = call.verb
    if isinstance(error, InvalidRequest):
        error.causes = tuple((printable(field), printable(said)) for field, said in refused)
        error.unknown_fields = tuple(map(printable, unknown))
    return error


def is_confidential(call: Call) -> bool:
    """Whether a refusal of `call` may quote secret values."""
    return call.is_write and str(call.target) in _CONFIDENTIAL


def may_have_landed(error: ApiError) -> bool:
    """Whether a write that was answered with `error` may have been stored all the same."""
    return error.status >= 500 and not isinstance(error, InvalidRequest)


def _without_values(call: Call, said: str) -> str:
    """The reason why a field of a Secret was refused, less all that could be taken from a value."""
    found = _VERDICT.fullmatch(said)
    if found is None:
        return "refused"
    verdict, reason = found[1] or found[3], found[2] or found[4] or ""
    return verdict + without_secrets(call, reason)


def without_secrets(call: Call, text: str) -> str:
    """If `call` sent a Secret, `text` less its values and anything in quotes."""
    if not is_confidential(call):
        return text
    sent = SeenSecrets()
    with contextlib.suppress(msgspec.DecodeError):  # an apply with a very long key is YAML
        body = msgspec.json.decode(call.body or b"0")
        if isinstance(body, list):
            sent.add([{"data": each.get("value")} for each in body if isinstance(each, dict)])
        elif isinstance(body, dict):
            sent.add([body])
    return re.sub(r"""(["']).*\1""", "[secret]", sent.hide(text))


def wait_asked_by(error: BaseException | None) -> float:
    """At least the `Retry-After` of an error, with jitter; 0 if it has none."""
    asked = error.retry_after if isinstance(error, ApiError) else None
    return max(asked or 0, 0) * random.uniform(1, 1.25)


def _names_only(status: int, message: str) -> bool:
    harmless = rf"cannot \w+ resource|exceeded quota|being terminated|{MAY_NOT_BLOCK}"
    return status in (401, 404, 409, 429) or (status == 403 and bool(re.search(harmless, message)))
