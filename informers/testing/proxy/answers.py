"""The responses that faults make up, shaped as the API server shapes them."""

import json
from http import HTTPStatus

from informers.errors import UsageError
from informers.testing.proxy.fault import Answer

JSON = {"Content-Type": "application/json"}
_REASONS = {409: "Conflict", 422: "Invalid", 500: "InternalError", 504: "Timeout"}


def failure(code: int) -> Answer:
    if not 400 <= code <= 599:
        raise UsageError(f"{code} is not a failure: give a status from 400 to 599")
    phrase = next((status.phrase for status in HTTPStatus if status == code), "")
    status = _status(code, _REASONS.get(code, phrase.replace(" ", "")), "failed by the fault proxy")
    return Answer(code, json.dumps(status).encode(), JSON)


def too_many_requests(retry_after: int) -> Answer:
    headers = {"Content-Type": "text/plain; charset=utf-8", "Retry-After": str(retry_after)}
    return Answer(429, b"Too many requests, please try again later.\n", headers)


def expired(as_event: bool) -> Answer:
    status = _status(410, "Expired", "too old resource version")
    if as_event:
        return Answer(200, json.dumps({"type": "ERROR", "object": status}).encode() + b"\n", JSON)
    return Answer(410, json.dumps(status).encode(), JSON)


def empty_watch() -> Answer:
    return Answer(200, b"", JSON)


def _status(code: int, reason: str, message: str) -> dict[str, object]:
    return {
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code,
    }
