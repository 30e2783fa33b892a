"""Reading users' certificates, and making our own."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from informers import InformersError

from .protocol import Certificate

_PEM = serialization.Encoding.PEM


class CertificateError(InformersError):
    """A certificate or key cannot be served. The message quotes neither."""


def read_certificate(chain_pem: bytes, key_pem: bytes) -> Certificate:
    """Check that the two belong together, and rewrite them as plain PEM."""
    try:
        chain = x509.load_pem_x509_certificates(chain_pem)
        public_key, names = chain[0].public_key(), _dns_names(chain[0])
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion, x509.DuplicateExtension):
        raise CertificateError("tls.crt is not a PEM certificate") from None
    try:
        # The full check takes 50 ms or more, and this key is never used here.
        key = serialization.load_pem_private_key(key_pem, None, unsafe_skip_rsa_key_validation=True)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise CertificateError("tls.key is not an unencrypted PEM private key") from None
    if key.public_key() != public_key:
        raise CertificateError("tls.key is not the key of the first certificate in tls.crt")
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size < 2048:
        raise CertificateError("an RSA key needs at least 2048 bits")
    plain_key = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    plain_chain = b"".join(certificate.public_bytes(_PEM) for certificate in chain)
    return Certificate(names, plain_chain.decode(), plain_key.decode())


def read_authorities(pem: str) -> str:
    """The certificates in `pem`, rewritten as plain PEM."""
    try:
        found = x509.load_pem_x509_certificates(pem.encode())
        for certificate in found:
            certificate.public_key()  # parsed only now, and nginx must not be the first to try
    except (ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
        raise CertificateError("ca.crt does not hold PEM certificates") from None
    return b"".join(certificate.public_bytes(_PEM) for certificate in found).decode()


def self_signed(names: Sequence[str]) -> Certificate:
    """A new certificate for `names`, valid for ten years, that clients trust by pinning it."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    serial = x509.random_serial_number()
    # A trust store looks certificates up by subject, so no two may share one.
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"gateway {serial:x}")])
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), serial)
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=3650))
        .add_extension(x509.SubjectAlternativeName(map(x509.DNSName, names)), critical=False)
        .sign(key, hashes.SHA256())
    )
    key_pem = key.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return read_certificate(certificate.public_bytes(_PEM), key_pem)


def _dns_names(certificate: x509.Certificate) -> tuple[str, ...]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return ()
    return tuple(name.lower() for name in names.get_values_for_type(x509.DNSName))
