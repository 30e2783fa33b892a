import asyncio
import math
from random import Random

import pytest

from workqueue import Exponential, FastSlow, Jitter, MaxOf, MaxWait, TokenBucket


def delays(limiter, count, key="a"):
    return [limiter.delay(key) for _ in range(count)]


@pytest.mark.parametrize(
    ("limiter", "expected"),
    [
        (Exponential(), [0.001, 0.002, 0.004, 0.008]),
        (Exponential(1, 5), [1, 2, 4, 5]),
        (FastSlow(1, 9, attempts=2), [1, 1, 9, 9]),
        (MaxOf(Exponential(1), FastSlow(3, 5, attempts=3), TokenBucket()), [3, 3, 4, 8]),
        (MaxWait(Exponential(1), 3), [1, 2, 3, 3]),
        (Jitter(Exponential(1), 0), [1, 2, 4, 8]),
    ],
)
def test_each_key_has_its_own_sequence_until_forgotten(limiter, expected):
    assert delays(limiter, 4) == delays(limiter, 4, "b") == expected
    limiter.forget("a")
    limiter.forget("unknown")
    assert (limiter.failures("a"), limiter.failures("b")) == (0, 4)
    assert delays(limiter, 4) == expected


def test_exponential_never_overflows():
    assert set(delays(Exponential(), 3000)[20:]) == {1000}


@pytest.mark.looptime
async def test_a_bucket_is_shared_and_refills_up_to_its_burst():
    bucket = TokenBucket(rate=2, burst=2)
    assert [bucket.delay(key) for key in "abcd"] == [0, 0, 0.5, 1]
    assert bucket.failures("a") == 0
    await asyncio.sleep(1)
    assert bucket.delay("a") == 0.5
    await asyncio.sleep(100)
    assert delays(bucket, 3) == [0, 0, 0.5]


def test_jitter_spreads_below_the_delay_and_can_be_seeded():
    first, second = (delays(Jitter(Exponential(8, 8), 0.5, random=Random(1)), 200) for _ in "12")
    assert first == second
    assert 4 <= min(first) < 4.2 and 7.8 < max(first) <= 8


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Exponential(-1), "base"),
        (lambda: Exponential(1, math.nan), "cap"),
        (lambda: FastSlow(1, 2, -1), "attempts"),
        (lambda: TokenBucket(rate=0), "rate"),
        (lambda: TokenBucket(burst=0), "burst"),
        (lambda: MaxOf(), "at least one"),
        (lambda: Jitter(Exponential(), 2), "fraction"),
    ],
)
def test_bad_arguments_are_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
