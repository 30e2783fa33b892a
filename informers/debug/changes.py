"""The paths that a reconcile's writes changed. No value is ever kept."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

import msgspec

from informers.client.scope import Write
from informers.controller.attempt import Attempt
from informers.debug.describing import safe_text
from informers.objects import to_dict
from informers.objects.applied import HASH_PREFIX
from informers.objects.convert import differing_paths
from informers.objects.resource import holds_secrets

BOOKKEEPING = (
    "metadata.resourceVersion", "metadata.generation", "metadata.managedFields", "metadata.uid",
    f"metadata.annotations.{HASH_PREFIX}",
)  # fmt: skip
_PATHS_KEPT = 8


def describe_change(attempt: Attempt, write: Write) -> str:
    """Empty unless the write changed an object that existed."""
    if write.outcome != "done" or write.call.verb != "patch" or write.metadata is None:
        return ""
    found = (path for path in _paths(attempt, write) if not path.startswith(BOOKKEEPING))
    paths = list(islice(found, _PATHS_KEPT + 1))
    if holds_secrets(write.kind):
        paths = list(dict.fromkeys(path.partition(".")[0] for path in paths))
    paths[_PATHS_KEPT:] = ["and more"] if paths[_PATHS_KEPT:] else []
    text = f"{', '.join(paths)} of {write.kind.kind} {write.key}"
    return safe_text(attempt.hide_secrets(text)) if paths else ""


def _paths(attempt: Attempt, write: Write) -> Iterator[str]:
    if "apply-patch" in write.call.content_type:  # It names every field, changed or not.
        assert write.metadata is not None
        made = write.metadata.uid, write.metadata.resource_version
        for old, new in attempt.replaced:
            if (new.metadata.uid, new.metadata.resource_version) == made:
                yield from _differing(old, new, "")
        return
    sent = msgspec.json.decode(write.call.body or b"{}")
    if isinstance(sent, list):
        yield from (each["path"][1:].replace("/", ".") for each in sent if each["op"] != "test")
    else:
        yield from _leaves(sent, "")


def _leaves(patch: Any, path: str) -> Iterator[str]:
    if isinstance(patch, dict) and patch:
        for name, value in patch.items():
            yield from _leaves(value, f"{path}.{name}")
    else:
        yield path[1:]


def _differing(old: Any, new: Any, path: str) -> Iterator[str]:
    """It goes into Structs as they are, since turning two whole objects into dicts costs more."""
    if type(old) is type(new) and isinstance(old, msgspec.Struct) and not isinstance(old, Mapping):
        for name, in_json in zip(old.__struct_fields__, old.__struct_encode_fields__, strict=True):
            if (before := getattr(old, name)) != (after := getattr(new, name)):
                yield from _differing(before, after, f"{path}.{in_json}")
    elif not path:
        yield from differing_paths(to_dict(old), to_dict(new))
    elif isinstance(old, tuple) and isinstance(new, tuple) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            if before != after:
                yield from _differing(before, after, f"{path}[{index}]")
    else:
        yield from differing_paths(old, new, path)
