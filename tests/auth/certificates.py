"""Certificates made for one test run."""

import base64
import datetime
import ipaddress
from dataclasses import dataclass

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


@dataclass
class Pair:
    x509: x509.Certificate
    private: ec.EllipticCurvePrivateKey

    @property
    def certificate(self):
        return self.x509.public_bytes(PEM)

    @property
    def key(self):
        style = serialization.PrivateFormat.TraditionalOpenSSL
        return self.private.private_bytes(PEM, style, serialization.NoEncryption())

    @property
    def as_user(self):
        return {"client-certificate-data": b64(self.certificate), "client-key-data": b64(self.key)}


def b64(data):
    return base64.b64encode(data).decode()


def issue(name, issuer=None, hosts=(), *, authority=False):
    """Like an old cluster's, these lack key identifiers, which strict X.509 checks demand."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        issuer.x509.subject if issuer else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - day,
        now + day,
    ).add_extension(x509.BasicConstraints(authority or not issuer, None), critical=True)
    if hosts:
        names = x509.SubjectAlternativeName([_alternative_name(host) for host in hosts])
        builder = builder.add_extension(names, critical=False)
    return Pair(builder.sign(issuer.private if issuer else key, hashes.SHA256()), key)


def _alternative_name(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


CA = issue("cluster-ca")
OTHER_CA = issue("other-ca")
SERVING = issue("server", CA, ["127.0.0.1", "::1", "api.test"])
ALICE = issue("alice", CA)
BOB = issue("bob", CA)
