"""What a request asked for, in the API server's terms."""

import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

READ_VERBS = frozenset({"get", "list", "watch"})
WRITE_VERBS = frozenset({"create", "update", "patch", "delete", "deletecollection"})

_VERB_OF_METHOD = {"POST": "create", "PUT": "update", "HEAD": "get"}
_REVIEW_GROUPS = ("authentication.k8s.io", "authorization.k8s.io")


@dataclass(kw_only=True, slots=True)
class RecordedRequest:
    """One request that reached a `FaultProxy`. Headers and bodies are never kept."""

    verb: str
    """As in RBAC: get, list, watch, create, update, patch (apply too), delete, deletecollection."""
    resource: str = ""
    """The plural, as "pods". Empty for discovery and the like, as is any part that is absent."""
    namespace: str = ""
    name: str = ""
    subresource: str = ""
    status: int | None = None
    """What the server or a fault answered, even if the client never got it. None until then."""
    query: Mapping[str, str] = field(default_factory=dict)
    group: str = field(default="", repr=False)
    path: str = field(default="", repr=False)
    time: float = field(default_factory=time.monotonic, repr=False)
    """When it arrived, by `time.monotonic`."""

    @property
    def is_write(self) -> bool:
        """Whether it asks to change something. Dry runs and access reviews do not."""
        return (
            self.verb in WRITE_VERBS
            and self.group not in _REVIEW_GROUPS
            and "dryRun" not in self.query
        )


def describe(method: str, path: str, query: Mapping[str, str], body: bytes) -> RecordedRequest:
    verb = _VERB_OF_METHOD.get(method, method.lower())
    record = RecordedRequest(verb=verb, path=path, query=dict(query))
    match path.strip("/").split("/"):
        case ["api", _, *parts] if parts:
            pass
        case ["apis", record_group, _, *parts] if parts:
            record.group = record_group
        case _:
            return record
    if parts[0] == "namespaces" and len(parts) > 2 and parts[2] not in ("status", "finalize"):
        record.namespace, parts = parts[1], parts[2:]
    record.resource, record.name, record.subresource = [*parts, "", ""][:3]
    if not record.name:
        if record.verb == "get":
            watching = query.get("watch", "0").lower() not in ("0", "false")
            record.verb = "watch" if watching else "list"
        elif record.verb == "delete":
            record.verb = "deletecollection"
        elif record.verb == "create":
            record.name = _name_in(body)
    return record


def _name_in(body: bytes) -> str:
    try:
        return str(json.loads(body)["metadata"]["name"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return ""
