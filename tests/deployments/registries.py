"""Debian's docker-registry with a token server, and scripted servers, all on loopback."""

import asyncio
import base64
import datetime
import hashlib
import ipaddress
import json
import re
import shutil
import ssl
import time
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from yarl import URL

from tests.support import eventually

PASSWORD = "correct-horse"
LOGIN = "Basic " + base64.b64encode(f"builder:{PASSWORD}".encode()).decode()
needs_registry = pytest.mark.skipif(
    shutil.which("docker-registry") is None, reason="docker-registry is not installed"
)


@asynccontextmanager
async def serving(handle, tls=None):
    """Yields `HOST:PORT` and the list of requests so far."""
    requests = []

    async def record(request):
        requests.append(request)
        return await handle(request)

    runner = web.ServerRunner(web.Server(record, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        yield f"127.0.0.1:{runner.addresses[0][1]}", requests
    finally:
        await runner.cleanup()


def pull_secret(host, password=PASSWORD, name="pull"):
    auths = {"auths": {host: {"username": "builder", "password": password}}}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "type": "kubernetes.io/dockerconfigjson",
        "metadata": {"name": name},
        "stringData": {".dockerconfigjson": json.dumps(auths)},
    }


class Registry:
    """One self-signed certificate signs its tokens and, with `tls`, serves both servers."""

    def __init__(self, directory, tls):
        self.scheme = "https" if tls else "http"
        self.certificate, self._key_file = directory / "registry.crt", directory / "registry.key"
        self._directory, self._tls = directory, tls
        self._key = rsa.generate_private_key(65537, 2048)
        name, now = x509.Name.from_rfc4514_string("CN=tests"), datetime.datetime.now(datetime.UTC)
        day, address = datetime.timedelta(1), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
        signed = (
            x509.CertificateBuilder(name, name, self._key.public_key(), 1, now - day, now + day)
            .add_extension(x509.SubjectAlternativeName([address]), critical=False)
            .sign(self._key, hashes.SHA256())
        )
        pem, pkcs8 = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
        self._chain = [base64.b64encode(signed.public_bytes(serialization.Encoding.DER)).decode()]
        self.certificate.write_bytes(signed.public_bytes(pem))
        self._key_file.write_bytes(
            self._key.private_bytes(pem, pkcs8, serialization.NoEncryption())
        )

    @asynccontextmanager
    async def running(self):
        tls, log = None, self._directory / "registry.log"
        if self._tls:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(self.certificate, self._key_file)
        async with serving(self._issue, tls) as (self.token_host, self.token_requests):
            with log.open("w") as output:
                process = await asyncio.create_subprocess_exec(
                    "docker-registry", "serve", self._configure(), stdout=output, stderr=output
                )
            try:
                listening = r"listening on (127\.0\.0\.1:\d+)"
                self.host = (await eventually(lambda: re.search(listening, log.read_text())))[1]
                self.log = log
                yield self
            finally:
                process.kill()
                await process.wait()

    async def push(self, repository, tag, content):
        """Push an image whose configuration holds `content`, and return its digest."""
        base = f"{self.scheme}://{self.host}/v2/{repository}"
        blob = json.dumps({"architecture": "amd64", "os": "linux", "comment": content}).encode()
        config = {"mediaType": "application/vnd.oci.image.config.v1+json", "size": len(blob)}
        config["digest"] = f"sha256:{hashlib.sha256(blob).hexdigest()}"
        kind = "application/vnd.oci.image.manifest.v1+json"
        manifest = {"schemaVersion": 2, "mediaType": kind, "config": config, "layers": []}
        headers = {"Authorization": f"Bearer {self._token(repository, ['pull', 'push'])}"}
        async with aiohttp.ClientSession(
            headers=headers, raise_for_status=True, connector=aiohttp.TCPConnector(ssl=False)
        ) as session:
            upload = URL((await session.post(f"{base}/blobs/uploads/")).headers["Location"])
            await session.put(upload.update_query(digest=config["digest"]), data=blob)
            url, body = f"{base}/manifests/{tag}", json.dumps(manifest)
            pushed = await session.put(url, data=body, headers={"Content-Type": kind})
            return pushed.headers["Docker-Content-Digest"]

    def _configure(self):
        token = {"service": "tests", "issuer": "tests", "rootcertbundle": str(self.certificate)}
        http = {"addr": "127.0.0.1:0", "secret": "tests"}
        if self._tls:
            http["tls"] = {"certificate": str(self.certificate), "key": str(self._key_file)}
        config = {
            "version": "0.1",
            "storage": {"inmemory": {}},
            "http": http,
            "auth": {"token": {**token, "realm": f"{self.scheme}://{self.token_host}/token"}},
        }
        (path := self._directory / "registry.yaml").write_text(json.dumps(config))
        return path

    async def _issue(self, request):
        """Anyone may pull from `public/`; the rest takes the password."""
        repository, login = (
            request.query["scope"].split(":")[1],
            request.headers.get("Authorization"),
        )
        if login not in (None, LOGIN):
            return web.Response(status=401)
        actions = ["pull"] if login or repository.startswith("public/") else []
        return web.json_response({"token": self._token(repository, actions)})

    def _token(self, repository, actions):
        def encoded(raw):
            return base64.urlsafe_b64encode(raw).rstrip(b"=")

        access, now = (
            {"type": "repository", "name": repository, "actions": actions},
            int(time.time()),
        )
        claims = {
            "iss": "tests",
            "aud": "tests",
            "nbf": now - 60,
            "exp": now + 600,
            "access": [access],
        }
        header = {"typ": "JWT", "alg": "RS256", "x5c": self._chain}
        signed = b".".join(encoded(json.dumps(part).encode()) for part in (header, claims))
        signature = self._key.sign(signed, padding.PKCS1v15(), hashes.SHA256())
        return (signed + b"." + encoded(signature)).decode()
