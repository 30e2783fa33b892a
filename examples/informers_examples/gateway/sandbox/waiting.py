"""Waiting for something that no informer can watch."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable

from informers import InformersError


class SandboxError(InformersError):
    """The sandbox cannot run here, or something in it did not happen."""


async def eventually(
    look: Callable[[], Awaitable[object] | object], expected: object, timeout: float = 60
) -> None:
    """Poll until `look()` gives `expected`. Raises `SandboxError` with the last value."""
    loop = asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while True:
        found = look()
        if inspect.isawaitable(found):
            found = await found
        if found == expected:
            return
        if loop.time() > deadline:
            raise SandboxError(f"expected {expected!r} within {timeout:g} s, but found {found!r}")
        await asyncio.sleep(0.02)
