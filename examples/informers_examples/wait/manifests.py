"""Find what to wait for in manifests, as `kubectl -f` finds them."""

import os
import re
from pathlib import Path
from typing import Any

from informers import ConfigError, UsageError
from informers.cli import read_documents

from .targets import Target, kind_named

_SUFFIXES = (".yaml", ".yml", ".json")
_TYPE = re.compile(r"([a-z0-9][-a-z0-9.]*/)?[a-z][-a-z0-9]* [A-Za-z][-A-Za-z0-9]*")


def targets_in(path: str | os.PathLike[str], *, recursive: bool = False) -> list[Target]:
    """The workloads in a YAML or JSON file, a directory of them, or standard input for "-".

    Objects of other kinds are skipped. Raises `ConfigError`, naming the file, for one that cannot
    be read or is no manifest.
    """
    targets = []
    for file in _files(os.fspath(path), recursive):
        for number, document in enumerate(read_documents(file), 1):
            try:
                if target := _target_of(document):
                    targets.append(target)
            except UsageError as error:
                source = "standard input" if file == "-" else file
                raise ConfigError(f"{source}, object {number}: {error}") from None
    return targets


def _files(path: str, recursive: bool) -> list[str]:
    if path.startswith(("http://", "https://")):
        raise ConfigError("URLs are not fetched: download the manifest, or pipe it to `-f -`")
    if path == "-" or not os.path.isdir(path):
        return [path]
    found = Path(path).glob("**/*" if recursive else "*")
    files = sorted(str(file) for file in found if file.suffix in _SUFFIXES and not file.is_dir())
    if not files:
        raise ConfigError(f"{path} holds no .yaml, .yml or .json file")
    return files


def _target_of(document: dict[str, Any]) -> Target | None:
    kind, api = _text(document, "kind"), _text(document, "apiVersion")
    if not (kind and api):
        raise UsageError(f"it has no {'apiVersion' if kind else 'kind'}, so it is not a manifest")
    if not _TYPE.fullmatch(f"{api} {kind}"):  # skipping a mangled workload would pass for success
        raise UsageError(f"no object has apiVersion {api[:80]!r} and kind {kind[:80]!r}")
    group = api.rpartition("/")[0]
    # Old manifests have DeploymentConfigs in the core group, and Deployments in `extensions`.
    if kind_named(kind if group == "extensions" else f"{kind}.{group}") is None:
        return None
    metadata = document.get("metadata")
    if not (isinstance(metadata, dict) and (name := _text(metadata, "name"))):
        raise UsageError(f"this {kind} has no metadata.name. Try `kubectl create -o json` as input")
    return Target(kind, name, _text(metadata, "namespace") or None)


def _text(mapping: dict[str, Any], key: str) -> str:
    value = mapping.get(key)
    if not isinstance(value, str | None):
        raise UsageError(f"its {key} is not text: put it in quotes")
    return value or ""
