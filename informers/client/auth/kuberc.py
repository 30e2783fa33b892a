"""kubectl's preferences file says which credential plugins a kubeconfig may run."""

import logging
import os
import shutil
from pathlib import Path

import msgspec

from informers.errors import ConfigError
from informers.schema.documents import read_documents

log = logging.getLogger("informers.credentials")

_GROUP = "kubectl.config.k8s.io/"
_FIELDS = {
    "apiVersion", "kind", "aliases", "defaults", "overrides",
    "credentialPluginPolicy", "credentialPluginAllowlist",
}  # fmt: skip


class _Allowed(msgspec.Struct):
    command: str | None = None
    name: str | None = None
    """What `command` was called before kubectl 1.36."""


class _Preference(msgspec.Struct, rename="camel"):
    credential_plugin_policy: str | None = None
    credential_plugin_allowlist: list[_Allowed] | None = None


def check_plugin_is_allowed(command: str, description: str) -> None:
    """Blocks. Raises ConfigError also if the file is faulty, as it may be meant to forbid."""
    if (file := _find()) is None:
        return
    preference = _read(file)
    policy, entries = preference.credential_plugin_policy, preference.credential_plugin_allowlist
    if policy and policy not in ("AllowAll", "DenyAll", "Allowlist"):
        raise ConfigError(
            f"{file}: credentialPluginPolicy is AllowAll, DenyAll or Allowlist, not {policy!r}"
        )
    if not entries if policy == "Allowlist" else entries is not None:
        raise ConfigError(
            f"{file}: `credentialPluginPolicy: Allowlist` and a credentialPluginAllowlist with "
            "entries go only together"
        )
    if policy == "DenyAll":
        raise ConfigError(f"{description} may not run: credentialPluginPolicy in {file} is DenyAll")
    allowed = [_command_of(entry, file) for entry in entries or ()]
    if allowed and not any(_is_same_program(command, each) for each in allowed):
        raise ConfigError(
            f"{description} may not run: it is not in the credentialPluginAllowlist of {file}"
        )


def _find() -> Path | None:
    named = os.environ.get("KUBERC", "")
    if named == "off" or os.environ.get("KUBECTL_KUBERC", "").lower() == "false":
        return None
    if named:
        return Path(named)
    usual = Path(os.path.expanduser("~/.kube/kuberc"))
    return usual if os.path.exists(usual) else None


def _read(file: Path) -> _Preference:
    """Like kubectl, this takes the first document that is a Preference."""
    documents = read_documents(file)
    for document in documents:
        if document.get("kind") == "Preference" and str(document.get("apiVersion")).startswith(
            _GROUP
        ):
            if unknown := sorted(document.keys() - _FIELDS):
                log.warning("%s: ignoring the unknown fields %.300r", file, unknown)
            try:
                return msgspec.convert(document, _Preference)
            except msgspec.ValidationError as error:
                raise ConfigError(f"{file}: {error}".replace("`$.", "`")) from None
    if documents:
        raise ConfigError(f"{file} needs `kind: Preference` and `apiVersion: {_GROUP}v1beta1`")
    return _Preference()


def _command_of(entry: _Allowed, file: Path) -> str:
    commands = {each for each in (entry.command, entry.name) if each}
    if len(commands) != 1:
        raise ConfigError(f"{file}: each entry of credentialPluginAllowlist needs one command")
    return commands.pop()


def _is_same_program(command: str, allowed: str) -> bool:
    """A bare name stands for the program that PATH finds, not for any file of that name."""
    found, permitted = (shutil.which(each) or each for each in (command, allowed))
    return found == permitted
