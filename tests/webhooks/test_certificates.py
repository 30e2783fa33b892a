"""Certificates and registration, outside a cluster."""

import asyncio
import ipaddress
import signal
import ssl
from base64 import b64decode, b64encode
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from informers import ConfigError, replace
from informers.api.core_v1 import ConfigMap, Secret
from tests.docs.blocks import ROOT
from tests.support import config_map, eventually
from tests.webhooks.support import (
    INFORMERS,
    certificate_secret,
    configurations,
    local_manager,
    named,
    refuse,
    stamping,
    stream_of_writes,
)

PEM = serialization.Encoding.PEM
SECRET = "stamp-configmaps-core-webhook-local"


def certificates(authority_days, serving_days, authority_key=None):
    """The four files of an authority and a certificate for loopback, with these days left."""
    now, files = datetime.now(UTC), {}
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "tls")}
    if authority_key:
        keys["ca"] = serialization.load_pem_private_key(authority_key, None)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    for name, days, extension in (
        ("ca", authority_days, x509.BasicConstraints(ca=True, path_length=None)),
        ("tls", serving_days, loopback),
    ):
        builder = x509.CertificateBuilder(
            x509.Name.from_rfc4514_string("CN=ca"),
            x509.Name.from_rfc4514_string(f"CN={name}"),
            keys[name].public_key(),
            x509.random_serial_number(),
            (now - timedelta(days=1)).replace(tzinfo=None),
            (now + timedelta(days=days)).replace(tzinfo=None),
        ).add_extension(extension, critical=False)
        files[f"{name}.crt"] = builder.sign(keys["ca"], hashes.SHA256()).public_bytes(PEM)
        files[f"{name}.key"] = keys[name].private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
    return files


async def store(cluster, namespace, files):
    data = {name: b64encode(content).decode() for name, content in files.items()}
    await cluster.create(Secret(metadata=named(namespace, SECRET), data=data))


async def registered(cluster, namespace):
    [configuration] = await configurations(cluster, namespace)
    return configuration.webhooks[0].client_config


async def served_at(port):
    pem = await asyncio.to_thread(ssl.get_server_certificate, ("127.0.0.1", port))
    return x509.load_pem_x509_certificate(pem.encode())


def days_left(certificate):
    return (certificate.not_valid_after_utc - datetime.now(UTC)).days


async def test_a_new_authority_refuses_no_write(
    control_plane, cluster, namespace, unused_tcp_port_factory, tmp_path
):
    """Both cases mostly wait for the new authority to spread, so they run side by side."""
    control_plane.create_namespace(other := f"files-{namespace}")
    async with asyncio.TaskGroup() as cases:
        cases.create_task(
            replicas_renew(control_plane, cluster, namespace, unused_tcp_port_factory)
        )
        cases.create_task(files_are_reloaded(control_plane, cluster, other, tmp_path))


async def replicas_renew(control_plane, cluster, namespace, unused_tcp_port_factory):
    await store(cluster, namespace, certificates(authority_days=30, serving_days=30))
    ports = [unused_tcp_port_factory(), unused_tcp_port_factory()]
    first, second = (
        stamping(
            local_manager(control_plane, namespace, lease="op", webhook_listen=f"127.0.0.1:{port}")
        )
        for port in ports
    )

    async def both_serve_a_new_one():
        served = {await served_at(port) for port in ports}
        return len(served) == 1 and days_left(served.pop()) > 300

    async with first:
        async with stream_of_writes(cluster, namespace) as more_writes, second:
            await eventually(both_serve_a_new_one)
            await more_writes()
        config = await registered(cluster, namespace)
        assert URL(config.url).port == ports[0]
        newest = x509.load_pem_x509_certificates(b64decode(config.ca_bundle))[0]
        (await served_at(ports[0])).verify_directly_issued_by(newest)
        assert days_left(newest) > 3000
    assert await configurations(cluster, namespace) == []


async def files_are_reloaded(control_plane, cluster, namespace, tmp_path):
    def write(files):
        for name in ("ca.crt", "tls.crt", "tls.key"):
            (tmp_path / name).write_bytes(files[name])
        return x509.load_pem_x509_certificate(files["tls.crt"])

    def from_files():
        return stamping(local_manager(control_plane, namespace, webhook_certs=str(tmp_path)))

    with pytest.raises(ConfigError, match=r"cannot read .*tls\.crt"):
        await from_files().run()
    first = write(certificates(90, 90))
    async with from_files(), stream_of_writes(cluster, namespace):
        port = URL((await registered(cluster, namespace)).url).port
        assert await served_at(port) == first
        second = write(certificates(90, 90))

        async def is_reloaded():
            return await served_at(port) == second

        await eventually(is_reloaded)
    assert await cluster.list(Secret, namespace=namespace) == []


async def test_only_the_serving_certificate_is_renewed_if_that_is_enough(
    manager, cluster, namespace
):
    files = certificates(authority_days=1000, serving_days=30)
    await store(cluster, namespace, files)
    async with stamping(manager), stream_of_writes(cluster, namespace):
        config = await registered(cluster, namespace)
        assert b64decode(config.ca_bundle) == files["ca.crt"]
        assert days_left(await served_at(URL(config.url).port)) > 300


async def test_a_certificate_that_grows_old_is_renewed_while_serving(manager, cluster, namespace):
    files = certificates(authority_days=1000, serving_days=200)
    await store(cluster, namespace, files)
    async with stamping(manager), stream_of_writes(cluster, namespace):
        port = URL((await registered(cluster, namespace)).url).port
        assert days_left(await served_at(port)) == 199
        # An older certificate in the Secret stands for the months that pass.
        aged = certificates(1000, 30, files["ca.key"])
        data = {name: b64encode(aged[name]).decode() for name in ("tls.crt", "tls.key")}
        await cluster.patch(await certificate_secret(cluster, namespace), {"data": data})

        async def is_renewed():
            return days_left(await served_at(port)) > 300

        await eventually(is_renewed)
        authority = x509.load_pem_x509_certificate(files["ca.crt"])
        (await served_at(port)).verify_directly_issued_by(authority)


async def test_a_bundle_that_cert_manager_injects_is_left_alone(
    control_plane, cluster, namespace, tmp_path
):
    for name, content in certificates(90, 90).items():
        (tmp_path / name).write_bytes(content)
    manager = stamping(local_manager(control_plane, namespace, webhook_certs=str(tmp_path)))
    manager.validator(Secret, refuse)
    theirs = b64encode(certificates(90, 90)["ca.crt"]).decode()
    inject = {"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": theirs}
    annotations = {"cert-manager.io/inject-ca-from": f"{namespace}/op"}
    annotate = {"op": "add", "path": "/metadata/annotations", "value": annotations}

    async def bundles():
        found = await configurations(cluster, namespace)
        return [each.webhooks[0].client_config.ca_bundle for each in found]

    async def last_is_repaired():
        return (await bundles())[1] != theirs

    async with manager:
        injected, plain = await configurations(cluster, namespace)
        await cluster.patch(injected, [annotate, inject], if_unchanged=False)
        # The second repair proves that a whole round has run since the first.
        for _ in range(2):
            await cluster.patch(plain, [inject], if_unchanged=False)
            await eventually(last_is_repaired)
        assert (await bundles())[0] == theirs


async def test_expired_certificates_are_replaced_at_start(manager, cluster, namespace):
    await store(cluster, namespace, certificates(authority_days=-0.5, serving_days=-0.5))
    async with stamping(manager):
        assert (await cluster.create(config_map(namespace, "c"))).data == {"seen": "yes"}


async def test_a_lost_secret_and_a_blanked_bundle_are_restored(manager, cluster, namespace):
    async def has_bundle():
        return (await registered(cluster, namespace)).ca_bundle

    async with stamping(manager):
        async with stream_of_writes(cluster, namespace):
            await cluster.delete(await certificate_secret(cluster, namespace))
            await eventually(lambda: cluster.list(Secret, namespace=namespace))
        [configuration] = await configurations(cluster, namespace)
        blank = [{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]
        await cluster.patch(configuration, blank, if_unchanged=False)
        await eventually(has_bundle)


async def test_a_run_replaces_what_a_killed_one_left_and_leaves_nothing(
    control_plane, cluster, namespace
):
    async def run_until_it_guards(number):
        process = await asyncio.create_subprocess_exec(
            *(*INFORMERS, "run", "tests.webhooks.operators:guard", "-n", namespace),
            *("--install-crds", "--webhook-listen=127.0.0.1:0"),
            *("--kubeconfig", control_plane.kubeconfig),
            cwd=ROOT,
            stderr=asyncio.subprocess.PIPE,
        )
        try:
            async for line in process.stderr:
                if b"registered the webhooks" in line:
                    break
            made = await cluster.create(config_map(namespace, f"c{number}"))
            assert made.data == {"seen": "yes"}
        finally:
            process.send_signal(number)
            await process.communicate()
        return process.returncode, len(await configurations(cluster, namespace))

    assert await run_until_it_guards(int(signal.SIGKILL)) == (-signal.SIGKILL, 1)
    assert await run_until_it_guards(int(signal.SIGTERM)) == (0, 0)


async def test_a_run_removes_what_one_of_another_name_left_at_its_address(
    control_plane, cluster, namespace, unused_tcp_port
):
    def at_the_address():
        return local_manager(
            control_plane, namespace, webhook_listen=f"127.0.0.1:{unused_tcp_port}"
        )

    earlier = at_the_address()
    earlier.validator(ConfigMap, refuse)
    async with earlier:
        [left] = await configurations(cluster, namespace)
    # This is what a kill would have left.
    await cluster.create(replace(left, metadata=replace(left.metadata, resource_version="")))
    async with stamping(at_the_address()):
        assert (await cluster.create(config_map(namespace, "c"))).data == {"seen": "yes"}
    assert await configurations(cluster, namespace) == []
