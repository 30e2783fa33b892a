"""The client-side limit on requests per second."""

import asyncio

from informers.errors import UsageError
from informers.tasks import now


class RateLimit:
    """A token bucket that serves callers in order of arrival."""

    def __init__(self, qps: float, burst: int) -> None:
        if not (qps > 0 and burst >= 1):
            raise UsageError(f"qps must be above 0 and burst at least 1, not {qps} and {burst}")
        self._interval = 1 / qps
        self._allowance = (burst - 1) / qps
        self._next = float("-inf")

    async def wait(self) -> float:
        """Take a token. Returns the seconds waited for it."""
        moment = now()
        turn = max(self._next, moment)
        self._next = turn + self._interval
        delay = turn - moment - self._allowance
        if delay <= 0:
            return 0.0
        try:
            await asyncio.sleep(delay)
        except asyncio.CancelledError:
            self._next -= self._interval
            raise
        return delay
