"""TLS contexts that accept and reject what Go's do, built without writing a key to disk."""

import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from informers.client.auth.credentials import CredentialError, read_file
from informers.errors import ConfigError

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\w\s+/=]+-----END CERTIFICATE-----")


@dataclass(frozen=True, kw_only=True, repr=False)
class Tls:
    """TLS settings. Each PEM is given as its bytes or as a file, which may change."""

    authority: bytes | Path | None = None  # None trusts the system's authorities
    certificate: bytes | Path | None = None
    key: bytes | Path | None = None
    server_name: str | None = None
    verify: bool = True

    def read(self) -> "Pems":
        """The PEMs as they are now. Blocks."""
        return Pems(
            _read(self.authority, "certificate authority"),
            _read(self.certificate, "client certificate"),
            _read(self.key, "client key"),
        )


@dataclass(frozen=True, repr=False)
class Pems:
    """The content that a TLS context is made from."""

    authority: bytes | None = None
    certificate: bytes | None = None
    key: bytes | None = None

    def context(self, *, verify: bool = True) -> ssl.SSLContext:
        """A new client context. Blocks, and raises CredentialError for an unusable PEM."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in Go: the authority may be an intermediate, may lack the extensions that Python
        # 3.13's strict mode demands, and a name counts only as a subject alternative name.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        context.hostname_checks_common_name = False
        if not verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.authority is None:
            context.load_default_certs()
        else:
            _load_authority(context, self.authority)
        if self.certificate is not None:
            _load_client_certificate(context, self.certificate, self.key or self.certificate)
        return context


def _read(pem: bytes | Path | None, description: str) -> bytes | None:
    return read_file(pem, description) if isinstance(pem, Path) else pem


def _load_authority(context: ssl.SSLContext, authority: bytes) -> None:
    try:
        context.load_verify_locations(cadata=b"\n".join(_CERTIFICATE.findall(authority)).decode())
    except (ssl.SSLError, ValueError):
        raise CredentialError("the certificate authority is not a PEM certificate") from None


def _load_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    def refuse_to_prompt() -> NoReturn:
        raise CredentialError("the client key is encrypted; decrypt it with `openssl pkey`")

    try:
        with path_in_memory(certificate) as certificate_path, path_in_memory(key) as key_path:
            context.load_cert_chain(certificate_path, key_path, password=refuse_to_prompt)
    except OSError as error:
        # When OpenSSL reads from a pipe, it gives no reason for either of these mistakes.
        unclear = "key values mismatch, or they are not both in PEM format"
        reason = getattr(error, "reason", None) or unclear
        reason = reason.lower().replace("_", " ") if reason.isupper() else reason
        raise CredentialError(f"cannot use the client certificate and key: {reason}") from None


@contextmanager
def path_in_memory(data: bytes) -> Iterator[str]:
    """The ssl module loads keys only by path, and a temporary file would outlive a SIGKILL."""
    if os.name != "posix":
        raise ConfigError("client certificates need Linux or macOS; use a token, or WSL")
    if hasattr(os, "memfd_create"):
        reader = os.memfd_create("pem")
        writer = os.dup(reader)
    else:
        reader, writer = os.pipe()
        os.set_blocking(writer, False)
    try:
        with open(writer, "wb", buffering=0) as file:
            if file.write(data) != len(data):
                raise CredentialError("the client certificate or key is too large")
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
