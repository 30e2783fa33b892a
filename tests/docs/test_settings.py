from informers import ObjectMeta
from informers.api.core_v1 import Namespace
from informers.testing import reconcile_once
from tests.docs.blocks import python_blocks


async def test_the_example_uses_its_settings():
    (block,) = python_blocks("docs/settings.md")
    exec(block, names := {"__name__": __name__})
    settings = names["Settings"](database_url="unused", pool_size=10)
    namespace = Namespace(metadata=ObjectMeta(name="shop"))
    outcome = await reconcile_once(names["setup"], namespace, settings=settings)
    assert outcome.events[0].message == "up to 10 connections"
