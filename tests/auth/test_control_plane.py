"""A real API server says who we are, and must say the same of kubectl."""

import json

import aiohttp
from kubernetes_asyncio import client
from kubernetes_asyncio.config import new_client_from_config

from informers import connect
from informers.api.core_v1 import ConfigMap
from informers.cli import read_documents
from tests.auth.helpers import opened, plugin, reply, run, runs, write

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


async def who_am_i(session):
    async with await session.send("POST", REVIEWS, data=aiohttp.JsonPayload({})) as response:
        return (await response.json())["status"]["userInfo"]


def with_user(kubeconfig, path, change):
    [content] = read_documents(kubeconfig)
    content["users"][0]["user"] = change(content["users"][0]["user"])
    return write(path, content)


async def test_impersonation(control_plane, tmp_path):
    other = {"as": "zoe", "as-groups": ["a", "b"], "as-user-extra": {"acme.com/team": ["x"]}}
    path = with_user(control_plane.kubeconfig, tmp_path / "config", lambda user: user | other)
    _, output, _ = await run(
        control_plane.kubectl, f"--kubeconfig={path}", "auth", "whoami", "-ojson"
    )
    async with opened(path) as session:
        identity = await who_am_i(session)
    assert identity == json.loads(output)["status"]["userInfo"]
    assert (identity["username"], identity["extra"]) == ("zoe", {"acme.com/team": ["x"]})


async def test_a_plugin_replaces_a_revoked_token(control_plane, namespace, tmp_path):
    account = control_plane.kubeconfig_for(namespace, "robot")
    token = read_documents(account)[0]["users"][0]["user"]["token"]
    reply(tmp_path, token="revoked")
    async with opened(
        with_user(account, tmp_path / "config", lambda _: plugin(tmp_path))
    ) as session:
        reply(tmp_path, token=token)
        assert (await who_am_i(session))["username"] == f"system:serviceaccount:{namespace}:robot"
        assert (session.namespace, len(runs(tmp_path))) == (namespace, 2)


async def test_the_bridge_in_both_directions(control_plane, namespace):
    async with (
        await new_client_from_config(str(control_plane.kubeconfig)) as theirs,
        connect(theirs) as cluster,
    ):
        core = client.CoreV1Api(await cluster.api_client())
        await core.create_namespaced_config_map(namespace, {"metadata": {"name": "made"}})
        await core.patch_namespaced_config_map("made", namespace, {"data": {"a": "b"}})
        async with cluster.informer(ConfigMap, namespace=namespace) as maps:
            assert {"a": "b"} in [item.data for item in maps]
