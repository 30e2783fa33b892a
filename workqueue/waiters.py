"""Tasks asleep until the queue changes."""

import asyncio
from collections import deque


class Waiters(deque[asyncio.Future[None]]):
    """First come, first woken. A wake-up that reaches a cancelled task is passed on."""

    async def wait(self) -> None:
        future = asyncio.get_running_loop().create_future()
        self.append(future)
        try:
            await future
        except asyncio.CancelledError:
            if future in self:
                self.remove(future)
            elif not future.cancelled():
                self.wake_one()
            raise

    def wake_one(self) -> None:
        while self:
            future = self.popleft()
            if not future.done():
                future.set_result(None)
                return

    def wake_all(self) -> None:
        while self:
            self.wake_one()
