"""Prepares the replay server's files, starts it and gives it commands."""

import contextlib
import datetime
import ipaddress
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks import process
from benchmarks.replay import pods


class Replay:
    """A running server. Each command returns the proof that a subject must then arrive at."""

    def __init__(self, server: process.Process, kubeconfig: Path) -> None:
        self._server = server
        self.kubeconfig = kubeconfig

    def proof(self) -> dict[str, int]:
        return self._command()

    def churn(self, events: int, per_second: float = 0) -> dict[str, int]:
        return self._command(churn=[events, per_second])

    def expire(self, events: int) -> dict[str, int]:
        return self._command(expire=[events])

    def _command(self, **command: object) -> dict[str, int]:
        self._server.send(command)
        return self._server.receive()


class Stage:
    """A folder with the Pod templates and credentials that every replay of one run shares."""

    def __init__(self, folder: Path, sample_pod: Path) -> None:
        self.folder = folder
        self.certificate = folder / "server.crt"
        self._key = folder / "server.key"
        self._json = folder / "templates.json"
        self._relabelled = folder / "relabelled.json"
        self._protobuf = folder / "templates.protobuf"
        try:
            self.templates = pods.templates(json.loads(sample_pod.read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, StopIteration) as error:
            raise process.Failed(
                f"cannot use {sample_pod} ({type(error).__name__}: {error}). Pass --pod a running"
                " Pod of a Deployment, from `kubectl get pod NAME -o json --show-managed-fields`."
            ) from None
        self._json.write_text(json.dumps(self.templates))
        self._relabelled.write_text(json.dumps(pods.relabelled(self.templates)))
        self._write_certificate()

    def add_protobuf(self, go_peer: Path) -> None:
        marshalled = subprocess.check_output([go_peer, "marshal"], input=self._json.read_bytes())
        self._protobuf.write_bytes(marshalled)

    @contextlib.contextmanager
    def replay(self, size: int, relabel: bool = False) -> Iterator[Replay]:
        """Serves `size` Pods in the block. With `relabel`, updates in JSON change a label."""
        with process.start([sys.executable, "-m", "benchmarks.replay.server"], 120) as server:
            server.send(
                {
                    "pods": size,
                    "certificate": str(self.certificate),
                    "key": str(self._key),
                    "templates": str(self._relabelled if relabel else self._json),
                    "protobuf": str(self._protobuf) if self._protobuf.exists() else None,
                }
            )
            yield Replay(server, self._write_kubeconfig(server.receive()["port"]))

    def _write_kubeconfig(self, port: int) -> Path:
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority": str(self.certificate),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "replay",
            "contexts": [{"name": "replay", "context": {"cluster": "replay", "user": "replay"}}],
            "clusters": [{"name": "replay", "cluster": cluster}],
            "users": [{"name": "replay", "user": {"token": "replay"}}],
        }
        path = self.folder / f"kubeconfig-{port}"
        path.write_text(json.dumps(config))
        return path

    def _write_certificate(self) -> None:
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name.from_rfc4514_string("CN=replay")
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        loopback = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([loopback]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        self.certificate.write_bytes(certificate.public_bytes(pem))
        self._key.write_bytes(
            key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
