"""Run a kubeconfig's exec plugin, such as `aws eks get-token`."""

import asyncio
import base64
import contextlib
import json
import math
import os
import signal
from datetime import datetime
from subprocess import DEVNULL
from typing import Any

import anyio
import anyio.abc
import msgspec

from informers.cleanup import finish
from informers.client.auth.credentials import (
    MAX_CREDENTIAL_BYTES,
    CredentialError,
    Credentials,
    bearer,
)
from informers.client.auth.kubeconfig import Cluster, Entry, Exec
from informers.client.auth.kuberc import check_plugin_is_allowed
from informers.errors import ConfigError
from informers.schema.documents import parse_documents

TIMEOUT_SECONDS = 180.0  # long enough for a login in the browser

_V1, _V1BETA1 = "client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1"


class _Status(msgspec.Struct, rename="camel"):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: datetime | None = None


class _ExecCredential(msgspec.Struct, rename="camel"):
    api_version: str = ""
    kind: str = "ExecCredential"
    status: _Status | None = None


class Plugin:
    """Credentials printed by a command. It shares our standard error, for prompts and errors."""

    def __init__(self, settings: Exec, entry: Entry, cluster: dict[str, Any]) -> None:
        if not settings.command:
            raise entry.error("exec has no command")
        if settings.api_version not in (_V1, _V1BETA1):
            raise entry.error(f"exec needs the apiVersion {_V1} or {_V1BETA1}")
        self._mode = settings.interactive_mode
        if not self._mode and settings.api_version == _V1BETA1:
            self._mode = "IfAvailable"
        if self._mode not in ("Never", "IfAvailable", "Always"):
            raise entry.error("exec needs an interactiveMode of Never, IfAvailable or Always")
        if not all(variable.name for variable in settings.env):
            raise entry.error("an exec env entry has no name")
        self._settings = settings
        self._cluster = cluster
        is_path = os.sep in settings.command
        self._command = str(entry.path(settings.command)) if is_path else settings.command
        self._name = f"the credential plugin {settings.command!r} of {entry}"
        check_plugin_is_allowed(self._command, self._name)

    async def fetch(self, *, rejected: bool) -> Credentials:
        """Run the command once."""
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                return self._parse(await self._run())
        except TimeoutError:
            raise CredentialError(f"{self._name} took over {TIMEOUT_SECONDS:g} s") from None

    async def _run(self) -> bytes:
        interactive = self._mode != "Never" and os.isatty(0)
        if self._mode == "Always" and not interactive:
            raise ConfigError(f"{self._name} needs a terminal, as its interactiveMode is Always")
        # A new session lets us kill its children too. On a terminal it must stay in our session,
        # so that it can prompt through /dev/tty and gets Ctrl-C.
        detached = os.name == "posix" and not any(map(os.isatty, range(3)))
        # If the start were cancelled, asyncio would kill the command but not its children.
        starting = asyncio.create_task(self._start(interactive, detached))
        output = bytearray()
        try:
            process = await asyncio.shield(starting)
            assert process.stdout is not None
            async for chunk in process.stdout:
                output += chunk
                if len(output) > MAX_CREDENTIAL_BYTES:
                    raise CredentialError(f"{self._name} printed more than 4 MiB")
            status = await process.wait()
        except BaseException:
            await finish(_kill(starting, with_children=detached))
            raise
        await finish(process.aclose())
        if status != 0:
            raise CredentialError(f"{self._name} exited with status {status}; see its output")
        return bytes(output)

    async def _start(self, interactive: bool, detached: bool) -> anyio.abc.Process:
        settings = self._settings
        spec: dict[str, Any] = {"interactive": interactive}
        if settings.provide_cluster_info:
            spec["cluster"] = self._cluster
        request = {"kind": "ExecCredential", "apiVersion": settings.api_version, "spec": spec}
        environment = dict(os.environ) | {item.name: item.value for item in settings.env}
        try:
            return await anyio.open_process(
                [self._command, *settings.args],
                stdin=None if interactive else DEVNULL,
                stderr=None,
                env=environment | {"KUBERNETES_EXEC_INFO": json.dumps(request)},
                start_new_session=detached,
            )
        except FileNotFoundError:
            hint = f"\n{settings.install_hint.strip()}" if settings.install_hint else ""
            raise ConfigError(f"{self._name} is not installed{hint}") from None
        except PermissionError:
            raise ConfigError(f"{self._name} is not executable") from None
        except ValueError:
            raise ConfigError(f"{self._name} has an invalid argument or variable") from None
        except OSError as error:
            raise CredentialError(f"cannot start {self._name}: {error.strerror}") from None

    def _parse(self, output: bytes) -> Credentials:
        try:
            reply = msgspec.convert(parse_documents(output, "its output")[0], _ExecCredential)
        except (ConfigError, IndexError, msgspec.ValidationError) as error:
            reason = "it printed nothing" if isinstance(error, IndexError) else error
            raise CredentialError(f"{self._name} gave no ExecCredential: {reason}") from None
        expected = self._settings.api_version
        if (reply.api_version, reply.kind) != (expected, "ExecCredential"):
            raise CredentialError(f"{self._name} gave no ExecCredential of version {expected}")
        status = reply.status or _Status()
        certificate, key = status.client_certificate_data, status.client_key_data
        if bool(certificate) != bool(key) or not (status.token or certificate):
            raise CredentialError(f"{self._name} must give a token, or a certificate and its key")
        expiry = status.expiration_timestamp
        return Credentials(
            bearer(status.token, f"the token from {self._name}") if status.token else None,
            certificate.encode() if certificate else None,
            key.encode() if key else None,
            expiry.timestamp() if expiry else math.inf,
        )


async def _kill(starting: asyncio.Task[anyio.abc.Process], *, with_children: bool) -> None:
    await asyncio.wait([starting])
    if starting.cancelled() or starting.exception():
        return
    process = starting.result()
    with contextlib.suppress(ProcessLookupError, PermissionError):
        if with_children:
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    await process.aclose()


def describe_cluster(cluster: Cluster, authority: bytes | None) -> dict[str, Any]:
    """What a plugin with provideClusterInfo is told."""
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority or b"").decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
    }
    extensions = {item.name: item.extension for item in cluster.extensions}
    config = extensions.get("client.authentication.k8s.io/exec")
    return {name: value for name, value in fields.items() if value} | {"config": config}
