import json

import aiohttp
import pytest

from informers import Manager
from tests.support import Widget, eventually, install


@pytest.fixture
async def manager(cluster, namespace):
    """Not yet started. It will serve on a free port."""
    await install(cluster, Widget)
    return Manager(cluster, namespace=namespace, listen="127.0.0.1:0", grace_period=0)


@pytest.fixture
async def http():
    async with aiohttp.ClientSession() as session:
        yield session


@pytest.fixture
def ask(http, namespace):
    return lambda manager: Questions(http, manager, namespace)


class Questions:
    def __init__(self, http, manager, namespace):
        self._http, self._manager, self._namespace = http, manager, namespace

    async def text(self, path, **query):
        async with self._http.get(self._manager.url + path, params=query) as response:
            return await response.text()

    async def overview(self):
        return json.loads(await self.text("/debug/state"))

    async def explain(self, name, controller="c"):
        key = name if "/" in name else f"{self._namespace}/{name}"
        return json.loads(await self.text("/debug/explain", controller=controller, key=key))

    async def until(self, name, state, **least):
        """The explanation, once it has that state and at least those numbers."""

        async def reached():
            found = await self.explain(name)
            enough = all(found[field] >= number for field, number in least.items())
            return found["state"] == state and enough and found

        return await eventually(reached)
