import asyncio

import pytest

from tests.workqueue.support import take
from workqueue import Queue

pytestmark = pytest.mark.looptime


async def test_a_promoted_key_goes_last_in_its_level_and_none_is_demoted():
    queue = Queue("q")
    for key, priority in [("a", 0), ("b", 5), ("c", -1), ("a", 5), ("b", -9), ("d", 0)]:
        queue.add(key, priority=priority)
    assert await take(queue) == ["b", "a", "d", "c"]


@pytest.mark.parametrize(
    ("options", "waited", "turn"), [({}, 10, 4), ({}, 9, 50), ({"aging": None}, 3600, 50)]
)
async def test_an_aged_key_gets_a_turn_in_a_flood(options, waited, turn):
    queue = Queue("q", **options)
    queue.add("low", priority=-100)
    await asyncio.sleep(waited)
    for key in range(50):
        queue.add(key)
    assert (await take(queue)).index("low") == turn


async def test_a_fresh_key_overtakes_an_aged_backlog():
    queue, places = Queue("q"), []
    for key in range(1000):
        queue.add(key, priority=-100)
    await asyncio.sleep(600)
    for _ in range(20):
        queue.add("fresh")
        places.append((await take(queue, 3)).index("fresh"))
    assert set(places) == {0, 1}


async def test_no_level_starves_under_an_endless_flood():
    queue, served = Queue("q"), []
    queue.add("low", priority=-2)
    queue.add("middle", priority=-1)
    for key in range(30):
        queue.add(key)
        await asyncio.sleep(1)
        served += await take(queue, 1)
    assert {"low", "middle"} <= set(served)


async def test_groups_take_turns_within_a_priority():
    queue = Queue("q", group=lambda key: key[0])
    for key in ["a1", "a2", "a3", "a4", "b1", "b2", "c1"]:
        queue.add(key)
    queue.add("a4", priority=1)
    await asyncio.sleep(600)
    assert await take(queue) == ["a4", "a1", "b1", "c1", "a2", "b2", "a3"]
