"""Run in a network namespace of its own: ask for the page from two addresses, as "localhost"."""

import asyncio
import tempfile
from pathlib import Path

import aiohttp

from tests.faults.scripted import ScriptedServer
from tests.faults.support import manager_on


async def main(server):
    await server.start()
    for is_open in (False, True):
        async with manager_on(server, listen=":0", open_debug=is_open) as manager:
            for address in ("127.0.0.1", "192.0.2.1"):
                page = f"{manager.url.replace('127.0.0.1', address)}/debug/"
                async with aiohttp.request("GET", page, headers={"Host": "localhost"}) as response:
                    print(f"open={is_open} {address} {response.status}")
    await server.stop()


with tempfile.TemporaryDirectory() as directory:
    asyncio.run(main(ScriptedServer(Path(directory))))
