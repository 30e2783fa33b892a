"""The state that a run has reached, in a form that is the same from run to run."""

import base64
import contextlib
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from informers.check.leaves import Path, flatten
from informers.check.messages import Json

OUTSIDE = "outside"
MADE_ANEW: Path = ("metadata", "uid")
_HOLD_DATA = ("Secret", "PersistentVolumeClaim", "Namespace")
_UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:?\d\d)?")
_LONG_NUMBER = re.compile(r"(?<![0-9a-f])\d{8,19}(\.\d+)?(?![0-9a-f])")
_PER_SECOND = (1 / 60, 1, 1e3, 1e6, 1e9)
_NEAR_ENOUGH = 2 * 24 * 3600
TOUCHED = "touched-by-informers-check"
_BOOKKEEPING = (
    TOUCHED,
    "applied.informers/",
    "kept.informers/",
    "deployment.kubernetes.io/revision",
)


@dataclass(frozen=True)
class Item:
    """An object, or one thing in the world outside."""

    kind: str
    name: str
    leaves: Mapping[Path, Any]
    exact: Mapping[Path, Any]
    """With times and UIDs as they are, to compare with another moment of the same run."""
    raw: Json = field(default_factory=dict, repr=False)
    url: str = ""
    is_sample: bool = False
    is_inherited: bool = False
    """Whether it is outside, and as it was when the run began."""

    @property
    def uid(self) -> str:
        return str(self.raw.get("metadata", {}).get("uid", ""))

    @property
    def is_ending(self) -> bool:
        return ("metadata", "deletionTimestamp") in self.leaves

    @property
    def owners(self) -> list[str]:
        metadata = self.raw.get("metadata", {})
        by_label = metadata.get("labels", {}).get("owner.informers/uid")
        owners = [each["uid"] for each in metadata.get("ownerReferences", ())]
        return [*owners, *filter(None, [by_label])]

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


State = list[Item]


class Namer:
    """Replaces what belongs to one run, such as its namespace, with what that stands for."""

    def __init__(self, namespace: str, home: str) -> None:
        self._namespace, self._home = namespace, home
        self._kinds: dict[str, str] = {}
        self._live: set[str] = set()

    def see(self, objects: list[Json]) -> None:
        self._live = {each["metadata"]["uid"] for each in objects}
        self._kinds.update((each["metadata"]["uid"], each["kind"]) for each in objects)

    def is_gone(self, uid: str) -> bool:
        return uid in self._kinds and uid not in self._live

    def at_home(self, text: str) -> str:
        return text.replace(self._namespace, self._home)

    def name(self, namespace: str, name: str, prefix: str = "") -> str:
        """`prefix` is the object's `generateName`."""
        name = f"{prefix}*" if prefix else name
        name = name if namespace in ("", self._namespace) else f"{namespace}/{name}"
        return _LONG_NUMBER.sub(_without_time, _UID.sub("<uid>", self.at_home(name)))

    def value(self, value: Any) -> Any:
        if isinstance(value, str):
            text = _TIME.sub("<time>", _UID.sub(self._meaning, self.at_home(value)))
            return _LONG_NUMBER.sub(_without_time, text)
        return "<time>" if isinstance(value, int | float) and _is_now(value) else value

    def _meaning(self, found: re.Match[str]) -> str:
        if (kind := self._kinds.get(found[0])) is None:
            return "<uid>"
        return f"<uid of {'the' if found[0] in self._live else 'a deleted'} {kind}>"


def item_of(
    obj: Json, url: str, namer: Namer, *, is_sample: bool, with_status: bool, earlier_uid: str
) -> Item:
    """`earlier_uid` is of the object that had this name after the step before."""
    metadata = obj["metadata"]
    exact = flatten(_content(obj, with_status))
    leaves = {tuple(map(namer.value, path)): namer.value(value) for path, value in exact.items()}
    if obj["kind"] in _HOLD_DATA and earlier_uid not in ("", metadata["uid"]):
        leaves[MADE_ANEW] = "that of a new object"
    name = namer.name(metadata.get("namespace", ""), metadata["name"], metadata.get("generateName"))
    exact[MADE_ANEW] = metadata["uid"]
    return Item(obj["kind"], name, leaves, exact, obj, url, is_sample)


def are_numbered_alike(one: Item, other: Item) -> bool:
    stems = {(each.kind, re.sub(r"\d+$", "#", each.name)) for each in (one, other)}
    return len(stems) == 1 and one.name != other.name


def secret_values(secret: Json) -> dict[str, str]:
    values = {name: str(value) for name, value in (secret.get("stringData") or {}).items()}
    for name, value in (secret.get("data") or {}).items():
        with contextlib.suppress(ValueError, TypeError):
            values[name] = base64.b64decode(value).decode(errors="backslashreplace")
    return values


def _content(obj: Json, with_status: bool) -> Json:
    metadata = obj["metadata"]
    annotations = metadata.get("annotations", {}).items()
    content = {name: part for name, part in obj.items() if name not in ("apiVersion", "kind")}
    content["metadata"] = {
        "labels": metadata.get("labels"),
        "annotations": {k: v for k, v in annotations if not k.startswith(_BOOKKEEPING)},
        "finalizers": dict.fromkeys(metadata.get("finalizers", ()), True),
        "ownerReferences": {e["kind"]: e["uid"] for e in metadata.get("ownerReferences", ())},
        "deletionTimestamp": metadata.get("deletionTimestamp"),
    }
    if obj["kind"] == "Secret":
        content["data"] = secret_values(obj)
    status = content.pop("status", None)
    if with_status and isinstance(status, dict):
        content["status"] = _status(status, metadata.get("generation"))
    return content


def _status(part: Any, generation: int | None, depth: int = 0) -> Any:
    if isinstance(part, list):  # a list of names is often in the order in which things happened
        is_names = all(isinstance(each, str) for each in part)
        return sorted(part) if is_names else [_status(e, generation, depth + 1) for e in part]
    if not isinstance(part, dict):
        return part
    found = {name: _status(each, generation, depth + 1) for name, each in part.items()}
    if (observed := found.pop("observedGeneration", None)) is not None and not depth:
        found["observedGeneration"] = "the latest" if observed == generation else "an earlier one"
    return found


def _is_now(number: float) -> bool:
    moment = time.time()
    return number > 1e7 and any(abs(number / unit - moment) < _NEAR_ENOUGH for unit in _PER_SECOND)


def _without_time(found: re.Match[str]) -> str:
    return "<time>" if _is_now(float(found[0])) else found[0]
