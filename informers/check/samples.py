"""Read the steps of a check from the user's files."""

import copy
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from informers.check.errors import CannotCheck
from informers.check.messages import Json, Kind
from informers.schema.documents import read_documents

_KEPT_METADATA = ("name", "namespace", "labels", "annotations")
_NOT_IN_A_NAME = frozenset("/%?#")


@dataclass(frozen=True)
class File:
    name: str
    documents: list[Json]


@dataclass(frozen=True)
class Sample:
    kind: Kind
    body: Json
    is_reconciled: bool
    """Whether it is of a kind that a controller works on, and not one that it only reads."""

    @property
    def name(self) -> str:
        return str(self.body["metadata"]["name"])

    @property
    def namespace(self) -> str:
        return str(self.body["metadata"].get("namespace", ""))

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.kind.group, self.kind.kind, self.namespace, self.name

    def __str__(self) -> str:
        return f"{self.kind.kind} {self.name}"


@dataclass(frozen=True)
class Step:
    name: str
    samples: list[Sample]


def read_files(paths: Sequence[str | os.PathLike[str]]) -> list[File]:
    if not paths:
        raise CannotCheck("give at least one file of samples")
    files = []
    for path in (os.fspath(each) for each in paths):
        documents = [_cleaned(each, path) for each in read_documents(path)]
        if not documents:
            raise CannotCheck(f"{path} has no objects")
        files.append(File(os.path.basename(path), documents))
    return files


def is_crd(document: Json) -> bool:
    return bool(document["kind"] == "CustomResourceDefinition")


def latest(steps: Iterable[Step]) -> list[Sample]:
    """Each sample as the last of these steps leaves it."""
    return list({each.identity: each for step in steps for each in step.samples}.values())


def _cleaned(document: Json, path: str) -> Json:
    """What `kubectl get` adds to an object is dropped, as the server would refuse it."""
    metadata = document.get("metadata")
    name = metadata.get("name") if isinstance(metadata, dict) else None
    wanted = {"an apiVersion": document.get("apiVersion"), "a kind": document.get("kind")}
    for what, value in {**wanted, "a metadata.name": name}.items():
        if not (value and isinstance(value, str)):
            raise CannotCheck(f"{path}: each object needs {what}, as text")
    assert isinstance(metadata, dict)
    for value in (name, metadata.get("namespace") or ""):
        if not isinstance(value, str) or _NOT_IN_A_NAME & set(value):
            raise CannotCheck(f"{path}: {value!r} cannot be the name of an object or a namespace")
    body = {field: copy.deepcopy(part) for field, part in document.items() if field != "status"}
    body["metadata"] = {field: metadata[field] for field in _KEPT_METADATA if metadata.get(field)}
    return body
