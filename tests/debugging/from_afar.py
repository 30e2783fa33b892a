"""Run in a network namespace of its own: ask for the page from two addresses, as "localhost"."""

import asyncio

import aiohttp
from prometheus_client import CollectorRegistry

from informers.manager.debug.routes import debug_routes
from informers.manager.server import serving


async def main():
    for is_open in (False, True):
        routes = debug_routes(None, is_open=is_open)
        async with (
            serving(":0", CollectorRegistry(), routes) as url,
            aiohttp.ClientSession() as web,
        ):
            for address in ("127.0.0.1", "192.0.2.1"):
                page = f"{url.replace('127.0.0.1', address)}/debug/"
                async with web.get(page, headers={"Host": "localhost"}) as response:
                    print(f"open={is_open} {address} {response.status}")


asyncio.run(main())
