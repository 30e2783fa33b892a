"""Limiters decide how long a failed key waits before its next run."""

import asyncio
import math
import time
from collections.abc import Hashable
from datetime import timedelta
from random import Random
from typing import Any, Protocol, runtime_checkable

from workqueue import checks


@runtime_checkable
class Limiter(Protocol):
    """A retry policy. Any object with these three methods is one."""

    def delay(self, key: Any, /) -> float:
        """Record one more failure of `key`, and return the seconds it should wait."""

    def forget(self, key: Any, /) -> None:
        """Drop all that is known about `key`, which may be nothing."""

    def failures(self, key: Any, /) -> int:
        """Failures of `key` since it was last forgotten."""


def checked(limiter: Limiter) -> Limiter:
    if isinstance(limiter, type) or not isinstance(limiter, Limiter):
        raise TypeError(f"expected a limiter, such as Exponential(), not {limiter!r}")
    return limiter


class _PerKey:
    def __init__(self) -> None:
        self._failures: dict[Hashable, int] = {}

    def forget(self, key: Hashable) -> None:
        """Set the count of `key` back to 0."""
        self._failures.pop(key, None)

    def failures(self, key: Hashable) -> int:
        """Failures of `key` since it was last forgotten."""
        return self._failures.get(key, 0)

    def _record_failure(self, key: Hashable) -> int:
        """Return how many came before it."""
        earlier = self._failures.get(key, 0)
        self._failures[key] = earlier + 1
        return earlier


class Exponential(_PerKey):
    """Wait `base` seconds, doubling with each failure of the key, up to `cap`. No jitter."""

    def __init__(self, base: float | timedelta = 0.001, cap: float | timedelta = 1000.0) -> None:
        super().__init__()
        self._base = checks.seconds("base", base)
        self._cap = checks.seconds("cap", cap)

    def delay(self, key: Hashable) -> float:
        """Count a failure of `key`, and return `base * 2**earlier_failures`, at most `cap`."""
        try:
            return min(math.ldexp(self._base, self._record_failure(key)), self._cap)
        except OverflowError:
            return self._cap


class FastSlow(_PerKey):
    """Wait `fast` seconds after each of a key's first `attempts` failures, then `slow` seconds."""

    def __init__(self, fast: float | timedelta, slow: float | timedelta, attempts: int) -> None:
        super().__init__()
        self._fast = checks.seconds("fast", fast)
        self._slow = checks.seconds("slow", slow)
        self._attempts = checks.count("attempts", attempts, least=0)

    def delay(self, key: Hashable) -> float:
        """Count a failure of `key`, and return `fast` or `slow`."""
        return self._fast if self._record_failure(key) < self._attempts else self._slow


class Tokens:
    """A token bucket whose tokens can be reserved before they are earned."""

    def __init__(self, rate: float, burst: float) -> None:
        self._rate, self._burst = rate, burst
        self._tokens, self._counted_at = burst, -math.inf

    def reserve(self, now: float) -> float:
        """Take a token, and return the seconds until it is earned."""
        earned = max(0.0, now - self._counted_at) * self._rate
        self._tokens, self._counted_at = min(self._tokens + earned, self._burst) - 1, now
        return max(0.0, -self._tokens / self._rate)

    def give_back(self) -> None:
        self._tokens += 1


class TokenBucket:
    """Allow `burst` retries at once and `rate` a second after that, over all keys together.

    Each call reserves a token. Failures are not counted: `failures` is always 0.
    """

    def __init__(self, rate: float = 10.0, burst: int = 100) -> None:
        if checks.finite("rate", rate) <= 0:
            raise ValueError(f"rate must be above 0 retries a second, not {rate!r}")
        self._tokens = Tokens(rate, checks.count("burst", burst, least=1))

    def delay(self, key: Hashable) -> float:
        """Reserve a token, and return the seconds until it is earned: 0 within the burst."""
        try:
            now = asyncio.get_running_loop().time()
        except RuntimeError:
            now = time.monotonic()
        return self._tokens.reserve(now)

    def forget(self, key: Hashable) -> None:
        """Does nothing: a reserved token is not given back."""

    def failures(self, key: Hashable) -> int:
        """Always 0."""
        return 0


class MaxOf:
    """Ask every one of `limiters`, and take the longest delay and the highest count."""

    def __init__(self, *limiters: Limiter) -> None:
        if not limiters:
            raise ValueError("MaxOf needs at least one limiter")
        self._limiters = [checked(limiter) for limiter in limiters]

    def delay(self, key: Hashable) -> float:
        """Tell every limiter of the failure, and return the longest of their delays."""
        return max(limiter.delay(key) for limiter in self._limiters)

    def forget(self, key: Hashable) -> None:
        """Have every limiter forget `key`."""
        for limiter in self._limiters:
            limiter.forget(key)

    def failures(self, key: Hashable) -> int:
        """The highest count that any limiter has for `key`."""
        return max(limiter.failures(key) for limiter in self._limiters)


class _Wrapper:
    def __init__(self, limiter: Limiter) -> None:
        self._limiter = checked(limiter)

    def forget(self, key: Hashable) -> None:
        """Have the wrapped limiter forget `key`."""
        self._limiter.forget(key)

    def failures(self, key: Hashable) -> int:
        """The wrapped limiter's count for `key`."""
        return self._limiter.failures(key)


class MaxWait(_Wrapper):
    """Wait as `limiter` says, but never more than `cap` seconds."""

    def __init__(self, limiter: Limiter, cap: float | timedelta) -> None:
        super().__init__(limiter)
        self._cap = checks.seconds("cap", cap)

    def delay(self, key: Hashable) -> float:
        """The wrapped limiter's next delay for `key`, at most `cap`."""
        return min(self._limiter.delay(key), self._cap)


class Jitter(_Wrapper):
    """Shorten each delay of `limiter` by a random share of up to `fraction`.

    Keys that failed together drift apart, even at the limiter's cap, which is never exceeded.
    Pass a seeded `random` for repeatable delays.
    """

    def __init__(
        self, limiter: Limiter, fraction: float = 0.2, *, random: Random | None = None
    ) -> None:
        super().__init__(limiter)
        self._fraction = checks.finite("fraction", fraction)
        if not 0 <= fraction <= 1:
            raise ValueError(f"fraction must be from 0 to 1, not {fraction!r}")
        self._random = random or Random()

    def delay(self, key: Hashable) -> float:
        """The wrapped limiter's next delay for `key`, times `1 - fraction` to 1."""
        return self._limiter.delay(key) * (1 - self._fraction * self._random.random())
