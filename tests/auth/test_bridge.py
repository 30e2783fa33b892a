"""kubernetes_asyncio as the source of a Session, and on top of one."""

import aiohttp
import pytest
from aiohttp import web
from kubernetes_asyncio import client

from informers import CredentialError, UsageError
from informers.client.auth import open_session
from tests.auth.certificates import ALICE, CA, OTHER_CA
from tests.auth.helpers import SECRET, opened, status, write
from tests.auth.servers import Seen, Tunnel

POD = "/api/v1/namespaces/shop/pods/web"


@pytest.fixture
def configuration(server, tmp_path):
    configuration = client.Configuration(host=server.url)
    configuration.ssl_ca_cert = str(write(tmp_path / "ca.crt", CA.certificate))
    return configuration


async def test_an_api_client_lends_its_identity(server, configuration, tmp_path):
    configuration.cert_file = str(write(tmp_path / "tls.pem", ALICE.certificate + ALICE.key))
    configuration.api_key = {"authorization": "t"}
    configuration.api_key_prefix = {"authorization": "Bearer"}
    async with client.ApiClient(configuration, "Impersonate-User", "zoe") as api:
        async with opened(api) as session:
            await status(session)
        assert not api.rest_client.pool_manager.closed
    assert server.seen == [Seen("/version", "Bearer t", "alice", {"user": ["zoe"]})]


async def test_a_configurations_hook_renews_the_token(server, configuration):
    tokens = ["Bearer new", "Bearer old"]

    async def hook(configuration):
        if not tokens:
            raise RuntimeError(SECRET)
        configuration.api_key["BearerToken"] = tokens.pop()

    configuration.refresh_api_key_hook = hook
    server.accepted = {"Bearer new"}
    async with opened(configuration) as session:
        assert await status(session) == 200
        server.accepted = set()
        with pytest.raises(CredentialError, match=r"hook raised RuntimeError$"):
            await status(session)


async def test_a_configurations_checks_and_proxy_apply(server, configuration, tmp_path):
    write(tmp_path / "ca.crt", OTHER_CA.certificate)
    async with Tunnel(server) as tunnel:
        configuration.proxy = f"http://{tunnel.address}"
        async with opened(configuration) as session:
            with pytest.raises(aiohttp.ClientConnectorCertificateError):
                await status(session)
        configuration.verify_ssl = False
        async with opened(configuration) as session:
            assert await status(session) == 200
    assert len(tunnel.asked) == 2


async def test_other_sources_are_refused(configuration):
    with pytest.raises(UsageError, match=r"got builtins\.dict"):
        await open_session({"token": SECRET})
    with pytest.raises(UsageError, match="context"):
        await open_session(configuration, "production")


async def test_logs_and_exec_run_on_live_credentials(server, kubeconfig, tmp_path):
    async def logs(request):
        return web.Response(text="started\n")

    async def execute(request):
        socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"])
        await socket.prepare(request)
        await socket.send_bytes(b"\x01" + "|".join(request.query.getall("command")).encode())
        await socket.close()
        return socket

    def deadline(length):
        return aiohttp.ClientTimeout(total=60)

    def rotate(token):
        write(tmp_path / "token", token)
        server.accepted = {f"Bearer {token}"}

    server.routes = {f"/prefix{POD}/log": logs, f"/prefix{POD}/exec": execute}
    rotate("a")
    user = ALICE.as_user | {"tokenFile": "token", "as": "zoe"}
    async with opened(kubeconfig(user, {"server": f"{server.url}/prefix"})) as session:
        async with await session.api_client(deadline) as api:  # which must not close the session
            core = client.CoreV1Api(api)
        rotate("b")
        assert await core.read_namespaced_pod_log("web", "shop") == "started\n"
        rotate("c")
        execute_in = core.connect_get_namespaced_pod_exec
        assert await execute_in("web", "shop", command=["echo", "a&b c"]) == "echo|a&b c"
        stream = await execute_in("web", "shop", command=["sh"], _preload_content=False)
        async with stream as socket:
            assert await socket.receive_bytes() == b"\x01sh"
        socket = await (await execute_in("web", "shop", command=["ls"], _preload_content=False))
        assert (await socket.receive_bytes(), await socket.close()) == (b"\x01ls", True)
        assert await session.api_client(deadline) is api
        async with opened(api) as second:
            assert await status(second) == 200
    assert all(seen.certificate and seen.impersonation for seen in server.seen)
    with pytest.raises(UsageError, match="closed"):
        await core.read_namespaced_pod_log("web", "shop")
