"""What goes on the wire, and how often."""

import asyncio

import aiohttp
import pytest
from aiohttp import web

from informers import UsageError
from tests.auth.helpers import SECRET, opened, status, write


async def test_a_path_is_not_normalised(server, kubeconfig):
    async with opened(kubeconfig()) as session:
        await status(session, path="/a/%2E%2E/../b%2Fc%7E", params={"selector": "a in (b+c)&d"})
    assert server.seen[0].path == "/a/%2E%2E/../b%2Fc%7E?selector=a+in+(b%2Bc)%26d"


async def test_no_redirect_is_followed(server, kubeconfig):
    async def redirect(request):
        return web.Response(status=307, headers={"Location": "/elsewhere"})

    server.routes["/version"] = redirect
    async with opened(kubeconfig()) as session:
        assert await status(session) == 307
    assert len(server.seen) == 1


@pytest.mark.parametrize("method", ["PUT", "DELETE", "POST", "PATCH", "WebSocket"])
async def test_a_write_that_may_have_landed_is_not_resent(server, kubeconfig, method):
    async def hang_up(request):
        request.transport.abort()
        return web.Response()

    server.routes["/write"] = hang_up
    async with opened(kubeconfig()) as session:
        await status(session)  # aiohttp is keenest to resend on a reused connection
        with pytest.raises(aiohttp.ClientConnectionError):
            if method == "WebSocket":
                await session.open_websocket("/write")
            else:
                await status(session, method, "/write", data=aiohttp.BytesPayload(b"{}"))
    assert [seen.path for seen in server.seen] == ["/version", "/write"]


async def test_open_watches_do_not_hold_up_a_request(server, kubeconfig):
    done = asyncio.Event()

    async def watch(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await done.wait()
        return response

    server.routes["/watch"] = watch
    async with opened(kubeconfig()) as session:
        watches = await asyncio.gather(*(session.send("GET", "/watch") for _ in range(110)))
        assert await status(session, "POST") == 200
        done.set()
        for response in watches:
            response.close()


async def test_a_rejected_write_is_resent_with_its_body(server, kubeconfig, tmp_path):
    token = write(tmp_path / "token", "old")
    async with opened(kubeconfig({"tokenFile": "token"})) as session:
        write(token, "new")
        server.accepted = {"Bearer new"}
        assert await status(session, "POST", data=aiohttp.BytesPayload(b"body")) == 200
    assert server.bodies == [b"body", b"body"]


async def test_unchanged_credentials_are_not_tried_again(server, kubeconfig):
    server.accepted = set()
    async with opened(kubeconfig()) as session:
        response = await session.send("GET", "/version")
        assert (await response.json())["code"] == 401
        with pytest.raises(aiohttp.ClientResponseError) as caught:
            response.raise_for_status()
    assert len(server.seen) == 1
    assert SECRET not in f"{caught.value!r} {caught.value} {caught.value.args}"


async def test_compression_can_be_turned_off(server, kubeconfig):
    async with opened(kubeconfig(cluster={"disable-compression": True})) as session:
        await status(session)
    assert server.headers[0]["Accept-Encoding"] == "identity"


async def test_a_closed_session_says_so(kubeconfig):
    async with opened(kubeconfig()) as session:
        assert session.namespace == "default"
    await session.close()
    with pytest.raises(UsageError, match="is closed"):
        await status(session)
