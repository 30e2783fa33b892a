"""Read and merge kubeconfig files. If two define the same name, the first one's entry is used."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from informers.errors import ConfigError
from informers.schema.documents import read_documents

_Section = TypeVar("_Section", bound="Section")


class Section(msgspec.Struct, rename="kebab"):
    """A part of a kubeconfig. Unknown fields are ignored, as in kubectl."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __rich_repr__(self) -> list[Any]:
        """rich would otherwise show every field, tokens and keys too."""
        return []


class Extension(Section):
    """Settings that a cluster entry holds for another program."""

    name: str = ""
    extension: Any = None


class Cluster(Section):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(Section):
    """An environment variable for a plugin."""

    name: str = ""
    value: str = ""


class Exec(Section, rename="camel"):
    """A user's credential plugin."""

    command: str = ""
    args: list[str] = []
    env: list[Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(Section):
    """A user's `auth-provider`. Kubernetes has removed all of them but OIDC."""

    name: str = ""
    config: dict[str, str] = {}


class User(Section):
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None


class Context(Section):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


@dataclass(frozen=True, repr=False)
class Entry:
    """A named cluster, user or context, and the file that defines it."""

    kind: str
    name: str
    file: Path
    fields: Any

    def __str__(self) -> str:
        return f"{self.kind} {self.name!r} in {self.file}"

    def decode(self, section: type[_Section]) -> _Section:
        try:
            return msgspec.convert(_without_nulls(self.fields or {}), section)
        except msgspec.ValidationError as error:  # its text never quotes a value
            raise self.error(str(error).replace("`$.", "`")) from None

    def path(self, name: str) -> Path:
        """Resolve a path relative to the file that defines this entry."""
        return self.file.parent / name

    def pem(self, name: str, path: str, data: str) -> bytes | Path | None:
        """A PEM that is given as the file `name`, or in base64 as `name`-data."""
        if path and data:
            raise self.error(f"both {name} and {name}-data are set; remove one")
        if not data:
            return self.path(path) if path else None
        if data in ("DATA+OMITTED", "REDACTED"):
            raise self.error(f"{name}-data was left out; export with `kubectl config view --raw`")
        try:
            return base64.b64decode("".join(data.split()), validate=True)
        except ValueError:
            raise self.error(f"{name}-data is not valid base64") from None

    def error(self, problem: str) -> ConfigError:
        """An error that says where the entry is."""
        return ConfigError(f"{self}: {problem}")


@dataclass(repr=False)
class Kubeconfig:
    """The merged content of kubeconfig files."""

    files: list[Path]
    current_context: str = ""
    entries: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def find(self, kind: str, name: str) -> Entry:
        """The "cluster", "user" or "context" of that name."""
        if entry := self.entries.get((kind, name)):
            return entry
        files = ", ".join(map(str, self.files))
        raise ConfigError(f"there is no {kind} {name!r} in {files} ({self.choices(kind)})")

    def choices(self, kind: str = "context") -> str:
        """The names to choose from, for an error message."""
        names = sorted(name for entry_kind, name in self.entries if entry_kind == kind)
        listed = ", ".join(map(repr, names[:20])) + (", ..." if names[20:] else "")
        return f"{kind}s: {listed or 'none'}"


def load(paths: Iterable[Path]) -> Kubeconfig:
    """Merge the files. Blocks."""
    config = Kubeconfig([path.absolute() for path in paths])
    for file in config.files:
        document = read_document(file)
        current = document.get("current-context")
        if not isinstance(current, str | None):
            raise ConfigError(f"{file}: current-context must be text; put it in quotes")
        config.current_context = config.current_context or current or ""
        for kind in ("cluster", "user", "context"):
            for entry in _entries(document, kind, file):
                config.entries.setdefault((kind, entry.name), entry)
    return config


def read_document(file: Path) -> dict[str, Any]:
    """One file's content. Like kubectl, this takes only its first document."""
    document = next(iter(read_documents(file)), {})
    if (document.get("kind") or "Config") != "Config":
        raise ConfigError(f"{file} is not a kubeconfig: its kind is not Config")
    return document


def _entries(document: dict[str, Any], kind: str, file: Path) -> Iterable[Entry]:
    items = document.get(f"{kind}s") or []
    if not isinstance(items, list):
        raise ConfigError(f"{file}: {kind}s must be a list")
    entries: dict[str, Entry] = {}
    for number, item in enumerate(items, 1):
        if not isinstance(item, dict) or not isinstance(name := item.get("name", ""), str):
            raise ConfigError(f"{file}: {kind} number {number} needs a name (quote a number)")
        if name in entries:
            raise ConfigError(f"{file}: there are two {kind}s named {name!r}; remove one")
        entries[name] = Entry(kind, name, file, item.get(kind))
    return entries.values()


def _without_nulls(fields: Any) -> Any:
    """Drop nulls, which Go reads as absent. Extensions are passed on unchanged."""
    if isinstance(fields, list):
        return [_without_nulls(item) for item in fields]
    if not isinstance(fields, dict):
        return fields
    return {
        name: value if name == "extension" else _without_nulls(value)
        for name, value in fields.items()
        if value is not None
    }
