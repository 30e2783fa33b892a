"""Who is who: the control plane's certificate, and agents' tokens."""

import base64
import os
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from informers import AlreadyExists, Cluster, ConfigError, Key, NotFound, ObjectMeta
from informers.api.authentication_v1 import TokenReview, TokenReviewSpec, UserInfo
from informers.api.core_v1 import Secret

from ..certificates import CertificateError, read_certificate, self_signed
from ..names import agent_name
from ..protocol import AUDIENCE, SERVER_NAME, Certificate

SECRET_NAME = "informers-gateway-tls"


async def own_certificate(cluster: Cluster, namespace: str) -> Certificate:
    """Kept in a Secret, so that every replica of the control plane shows the same one."""
    key = Key(namespace, SECRET_NAME)
    try:
        secret = await cluster.get(Secret, key)
    except NotFound:
        secret = await _create(cluster, key)
    chain, private = (base64.b64decode(secret.data.get(n, "")) for n in ("tls.crt", "tls.key"))
    try:
        return read_certificate(chain, private)
    except CertificateError as error:
        raise ConfigError(f"Secret {key}: {error}; delete it to have a new one made") from None


async def _create(cluster: Cluster, key: Key) -> Secret:
    try:
        return await cluster.create(tls_secret(key, self_signed([SERVER_NAME])))
    except AlreadyExists:
        return await cluster.get(Secret, key)
    except NotFound:
        raise ConfigError(
            f"the namespace {key.namespace} does not exist: create it, or pass --home-namespace"
        ) from None


def tls_secret(key: Key, certificate: Certificate) -> Secret:
    pems = {"tls.crt": certificate.chain, "tls.key": certificate.key}
    return Secret(
        metadata=ObjectMeta(namespace=key.namespace, name=key.name),
        type="kubernetes.io/tls",
        data={name: base64.b64encode(pem.encode()).decode() for name, pem in pems.items()},
    )


def server_context(certificate: Certificate) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_3
    with _private_file() as file:  # ssl reads keys only from files
        file.write_text(certificate.chain + certificate.key)
        context.load_cert_chain(file)
    return context


@contextmanager
def _private_file() -> Iterator[Path]:
    """In memory where possible: a Pod with a read-only root has no temporary directory."""
    if hasattr(os, "memfd_create"):
        with open(os.memfd_create("tls"), "rb") as file:
            yield Path(f"/proc/self/fd/{file.fileno()}")
    else:
        with tempfile.TemporaryDirectory() as directory:
            yield Path(directory, "tls.pem")


async def review(cluster: Cluster, token: str) -> UserInfo | None:
    """Whose token this is, if it is valid and was issued for us."""
    spec = TokenReviewSpec(token=token, audiences=[AUDIENCE])
    status = (await cluster.create(TokenReview(spec=spec))).status
    return status.user if status.authenticated and AUDIENCE in status.audiences else None


def is_agent_of(user: UserInfo, gateway: Key) -> bool:
    return user.username == f"system:serviceaccount:{gateway.namespace}:{agent_name(gateway)}"


def pod_name(user: UserInfo) -> str | None:
    return next(iter(user.extra.get("authentication.kubernetes.io/pod-name", ())), None)
