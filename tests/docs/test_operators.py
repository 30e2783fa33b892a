import logging

from aiohttp import web
from aiohttp.test_utils import TestServer as Server

from informers import from_dict
from informers.api.apps_v1 import Deployment
from informers.testing import reconcile_once
from tests.docs.blocks import python_blocks
from tests.support import config_map, eventually

PROBING, COUNTING = python_blocks("docs/operators.md")


async def test_a_site_is_probed(manager, cluster, namespace):
    async def has_been_probed():
        return (await cluster.get(names["Site"], site.key)).status.code == 404

    exec(PROBING, names := {})
    names["setup"](manager)
    async with Server(web.Application()) as server, manager:
        body = {"metadata": {"namespace": namespace, "name": "a"}}
        body["spec"] = {"url": str(server.make_url("/"))}
        site = await cluster.create(from_dict(names["Site"], body))
        await eventually(has_been_probed)


async def test_a_kind_from_an_object_is_counted(caplog):
    caplog.set_level(logging.INFO)
    exec(COUNTING, names := {})
    query = config_map("default", "q", {"query": ""}, apiVersion="apps/v1", kind="Deployment")
    await reconcile_once(
        names["setup"], query, from_dict(Deployment, {"metadata": {"name": "web"}})
    )
    assert caplog.messages == ["1 found"]
