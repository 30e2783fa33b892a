"""Make a certificate authority and a serving certificate, and decide when to replace them."""

import contextlib
import ipaddress
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Certificate = x509.Certificate
_YEAR = timedelta(days=365)
_AUTHORITY_LIFE, _SERVING_LIFE = 10 * _YEAR, _YEAR
_RENEW_AUTHORITY_WITHIN, _RENEW_SERVING_WITHIN = _YEAR, _YEAR / 3
_CLOCK_SKEW = timedelta(hours=1)
_OVERLAP = timedelta(hours=1)
"""How long a replaced authority stays trusted, for replicas that have yet to hear of the change."""
_PEM = serialization.Encoding.PEM
_UNREADABLE = (ValueError, TypeError, UnsupportedAlgorithm)


@dataclass(frozen=True, repr=False)
class Material:
    """What the Secret or the directory holds. A part that cannot be read is empty."""

    authorities: tuple[Certificate, ...] = ()
    authority_key: bytes = b""
    chain: tuple[Certificate, ...] = ()
    key: bytes = b""

    @classmethod
    def read(cls, files: Mapping[str, bytes]) -> "Material":
        chain, key = parse(files.get("tls.crt", b"")), files.get("tls.key", b"")
        if not (chain and _is_key_of(key, chain[0])):
            chain, key = (), b""
        return cls(parse(files.get("ca.crt", b"")), files.get("ca.key", b""), chain, key)

    def files(self) -> dict[str, bytes]:
        return {
            "ca.crt": as_pem(self.authorities),
            "ca.key": self.authority_key,
            "tls.crt": as_pem(self.chain),
            "tls.key": self.key,
        }

    @property
    def issuer(self) -> Certificate | None:
        """The authority that signed the serving certificate."""
        signers = (each for each in self.authorities if self.chain and _signed(each, self.chain))
        return next(signers, None)

    @property
    def is_current(self) -> bool:
        return bool(self.chain) and len(unexpired(self.chain)) == len(self.chain)


def parse(pem: bytes) -> tuple[Certificate, ...]:
    try:
        return tuple(x509.load_pem_x509_certificates(pem))
    except ValueError:
        return ()


def as_pem(certificates: Iterable[Certificate]) -> bytes:
    return b"".join(each.public_bytes(_PEM) for each in certificates)


def unexpired(certificates: Iterable[Certificate]) -> tuple[Certificate, ...]:
    """Also without repeats."""
    now = datetime.now(UTC)
    return tuple(dict.fromkeys(each for each in certificates if each.not_valid_after_utc > now))


def renewed(
    stored: Material, serving: Material, hosts: Sequence[str], trusted: Iterable[Certificate]
) -> Material:
    """What the Secret should hold next. `serving` is what this replica uses now.

    A new authority is first only added to the bundle. It signs the serving certificate once it
    is among the `trusted`, which every API server has had time to learn.
    """
    now = datetime.now(UTC)
    found = stored if stored.chain else replace(stored, chain=serving.chain, key=serving.key)
    in_use = [serving.issuer] if serving.issuer else []
    found = replace(found, authorities=unexpired([*found.authorities, *in_use]))
    signer = next((each for each in found.authorities if _can_sign(found, each, now)), None)
    if signer is None:
        signer, key = _new_authority(now)
        found = replace(found, authorities=(signer, *found.authorities), authority_key=key)
    names = _names_in(found.chain[0]) if found.chain else []
    if not (found.is_current and found.issuer and set(map(_as_name, hosts)) <= set(names)):
        is_due = True
    elif found.issuer != signer:
        is_due = signer in trusted
    else:
        is_due = found.chain[0].not_valid_after_utc - now < _RENEW_SERVING_WITHIN
    if is_due:
        # Replicas may be reached by different names, and each needs its own.
        names = list(dict.fromkeys([*map(_as_name, hosts), *names]))
        certificate, key = _new_serving(signer, found.authority_key, names, now)
        return replace(found, chain=(certificate,), key=key)
    if (
        found.issuer == signer
        and now - found.chain[0].not_valid_before_utc > _CLOCK_SKEW + _OVERLAP
    ):
        return replace(found, authorities=unexpired([signer, *in_use]))
    return found


def _can_sign(material: Material, authority: Certificate, now: datetime) -> bool:
    if authority.not_valid_after_utc - now < _RENEW_AUTHORITY_WITHIN:
        return False
    return isinstance(authority.public_key(), ec.EllipticCurvePublicKey) and _is_key_of(
        material.authority_key, authority
    )


def _is_key_of(key: bytes, certificate: Certificate) -> bool:
    try:
        public = serialization.load_pem_private_key(key, None).public_key()
        return bool(public == certificate.public_key())
    except _UNREADABLE:
        return False


def _signed(authority: Certificate, chain: Sequence[Certificate]) -> bool:
    for certificate in chain:
        with contextlib.suppress(InvalidSignature, *_UNREADABLE):
            certificate.verify_directly_issued_by(authority)
            return True
    return False


def _as_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _names_in(certificate: Certificate) -> list[x509.GeneralName]:
    try:
        return [*certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value]
    except x509.ExtensionNotFound:
        return []


def _new_authority(now: datetime) -> tuple[Certificate, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    name = _subject(f"informers webhook authority {now:%Y-%m-%d %H:%M:%S}")
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
    builder = (
        _builder(name, name, key, now, _AUTHORITY_LIFE)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    return builder.sign(key, hashes.SHA256()), _key_as_pem(key)


def _new_serving(
    authority: Certificate, authority_key: bytes, names: list[x509.GeneralName], now: datetime
) -> tuple[Certificate, bytes]:
    key = ec.generate_private_key(ec.SECP256R1())
    signer = serialization.load_pem_private_key(authority_key, None)
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    builder = (
        _builder(_subject("informers webhook"), authority.subject, key, now, _SERVING_LIFE)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(signed_by, critical=False)
    )
    return builder.sign(signer, hashes.SHA256()), _key_as_pem(key)


def _builder(
    subject: x509.Name,
    issuer: x509.Name,
    key: ec.EllipticCurvePrivateKey,
    now: datetime,
    life: timedelta,
) -> x509.CertificateBuilder:
    return (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(issuer)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + life)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _subject(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])


def _key_as_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
