"""Fresh certificates, keys and tokens for one control plane, and kubeconfigs that use them."""

import base64
import ipaddress
import os
import secrets
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

from informers.schema.yaml_text import dump_documents
from informers.testing.control_plane.errors import require

CA_CERTIFICATE = "ca.crt"
SERVER_CERTIFICATE = "server.crt"
SERVER_KEY = "server.key"
SERVICE_ACCOUNT_KEY = "service-account.key"
TOKENS = "tokens.csv"


def write_tokens(directory: Path, *users: str) -> list[str]:
    """Give each user a random token with every right."""
    tokens = [secrets.token_hex(24) for _ in users]
    rows = (f"{t},{user},{user},system:masters\n" for t, user in zip(tokens, users, strict=True))
    (directory / TOKENS).write_text("".join(rows))
    return tokens


def write_certificates(directory: Path) -> None:
    """Write a CA's certificate, a loopback server's, and a key that signs tokens.

    The extensions are those that strict X.509 verification demands. The CA's key is not kept.
    """
    require("cryptography")
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    ca_key, server_key, token_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(3))
    pem, now = serialization.Encoding.PEM, datetime.now(UTC)

    def name(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    def issue(file: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> None:
        builder = x509.CertificateBuilder(
            issuer_name=name("informers-ca"),
            subject_name=name("informers-ca" if key is ca_key else "kube-apiserver"),
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - timedelta(days=1),
            not_valid_after=now + timedelta(days=365),
        )
        for extension in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
            x509.BasicConstraints(ca=key is ca_key, path_length=None),
            *extensions,
        ):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
        (directory / file).write_bytes(builder.sign(ca_key, hashes.SHA256()).public_bytes(pem))

    signs_certificates = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=True,
        crl_sign=True,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    addresses = [x509.IPAddress(ipaddress.ip_address(ip)) for ip in ("127.0.0.1", "::1")]
    issue(CA_CERTIFICATE, ca_key, signs_certificates)
    issue(
        SERVER_CERTIFICATE,
        server_key,
        x509.SubjectAlternativeName([x509.DNSName("localhost"), *addresses]),
        x509.ExtendedKeyUsage([x509.oid.ExtendedKeyUsageOID.SERVER_AUTH]),
    )
    for file, key in ((SERVER_KEY, server_key), (SERVICE_ACCOUNT_KEY, token_key)):
        form = serialization.PrivateFormat.TraditionalOpenSSL
        (directory / file).write_bytes(key.private_bytes(pem, form, serialization.NoEncryption()))


def write_kubeconfig(directory: Path, url: str, token: str, namespace: str = "default") -> Path:
    """Write a self-contained kubeconfig under a new name."""
    ca = base64.b64encode((directory / CA_CERTIFICATE).read_bytes()).decode()
    context = {"cluster": "local", "user": "local", "namespace": namespace}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "local",
        "contexts": [{"name": "local", "context": context}],
        "clusters": [
            {"name": "local", "cluster": {"server": url, "certificate-authority-data": ca}}
        ],
        "users": [{"name": "local", "user": {"token": token}}],
    }
    return save_kubeconfig(directory, config)


def save_kubeconfig(directory: Path, config: object) -> Path:
    """Save `config` in a new file that only this user can read."""
    descriptor, path = tempfile.mkstemp(prefix="kubeconfig-", suffix=".yaml", dir=directory)
    with os.fdopen(descriptor, "w") as file:
        file.write(dump_documents([config]))
    return Path(path)
