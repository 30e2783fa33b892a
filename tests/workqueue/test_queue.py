import asyncio
import math

import pytest

from tests.workqueue.support import now, take
from workqueue import Exponential, KeyStatus, Queue, QueueClosed, Statistics

pytestmark = pytest.mark.looptime


async def test_keys_leave_in_order_and_once():
    queue = Queue("q")
    for key in "abcab":
        queue.add(key)
    assert await take(queue) == ["a", "b", "c"]


async def test_adds_of_a_held_key_give_one_rerun_queued_last():
    queue = Queue("q")
    queue.add("a")
    await queue.get()
    for key in "aab":
        queue.add(key)
    assert len(queue) == 1
    queue.done("a")
    assert await take(queue) == ["b", "a"]


@pytest.mark.parametrize("woken_first", [True, False])
async def test_a_cancelled_get_leaves_the_key_to_the_next(woken_first):
    queue = Queue("q")
    first, second = asyncio.create_task(queue.get()), asyncio.create_task(queue.get())
    await asyncio.sleep(1)
    if woken_first:
        queue.add("a")
    first.cancel()
    queue.add("a")
    assert await asyncio.wait_for(second, 1) == "a"
    assert first.cancelled()


async def test_abandoned_gets_leave_nothing_behind():
    queue = Queue("q")
    for _ in range(5):
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(queue.get(), 1)
    assert not queue._getters


async def test_get_lets_other_tasks_run_when_keys_are_always_ready():
    queue, turns = Queue("q"), []
    for turn in range(1000):
        asyncio.get_running_loop().call_soon(turns.append, turn)
        queue.add("a")
        queue.done(await queue.get())
        assert turn - len(turns) < 300


async def test_close_hands_out_ready_keys_and_drops_the_rest():
    queue = Queue("q")
    queue.add("ready")
    queue.add("delayed", delay=1)
    queue.close()
    queue.add("late")
    await asyncio.sleep(2)
    assert await take(queue) == ["ready"]
    with pytest.raises(QueueClosed, match="'q'"):
        await queue.get()


async def test_close_wakes_every_getter():
    queue = Queue("q")
    asyncio.get_running_loop().call_later(1, queue.close)
    results = await asyncio.gather(queue.get(), queue.get(), return_exceptions=True)
    assert [type(result) for result in results] == [QueueClosed, QueueClosed]


async def test_drain_waits_for_held_and_ready_keys_and_reruns():
    queue = Queue("q")
    queue.add("a")
    queue.add("b")
    await queue.get()
    queue.add("a")
    drain = asyncio.create_task(queue.drain())
    await asyncio.sleep(1)
    queue.done("a")
    for expected in "ba":
        await asyncio.sleep(1)
        assert not drain.done()
        assert await take(queue, 1) == [expected]
    assert await drain is True
    assert await queue.drain() is True


@pytest.mark.parametrize(
    ("action", "drained"), [(Queue.close, False), (lambda queue: queue.discard("a"), True)]
)
async def test_a_drain_ends_on_close_or_when_the_last_key_is_discarded(action, drained):
    queue, start = Queue("q"), now()
    queue.add("a")
    asyncio.get_running_loop().call_later(3, action, queue)
    assert await queue.drain() is drained
    assert now() - start == 3


async def test_inspect_follows_a_key_through_its_life():
    queue = Queue("q", limiter=Exponential(8))
    assert queue.inspect("a") == KeyStatus("idle", 0, 0, None, None)
    queue.add("a", delay=5, priority=3)
    await asyncio.sleep(2)
    assert queue.inspect("a") == KeyStatus("delayed", 3, 0, 3, None)
    await asyncio.sleep(4)
    assert queue.inspect("a") == KeyStatus("ready", 3, 0, 0, None)
    await queue.get()
    assert queue.retry("a") == 8
    await asyncio.sleep(1)
    assert queue.inspect("a") == KeyStatus("held", 3, 1, 7, 1)
    assert queue.statistics() == Statistics(
        ready=0, delayed=1, held=1, adds=1, retries=2, longest_held=1, closed=False
    )
    assert repr(queue) == "<Queue 'q': 0 ready, 1 delayed, 1 held>"
    queue.done("a")
    assert queue.priority("a") == 3
    queue.forget("a")
    assert queue.inspect("a") == KeyStatus("delayed", 3, 0, 7, None)
    queue.retry("a", priority=4)
    assert queue.inspect("a") == KeyStatus("delayed", 4, 1, 7, None)
    queue.discard("a")
    assert queue.inspect("a") == KeyStatus("idle", 0, 0, None, None)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: Queue("q").add("a", delay=math.nan), ValueError, "delay must be finite"),
        (lambda: Queue("q").add("a", delay=math.inf), ValueError, "delay must be finite"),
        (lambda: Queue("q").add("a", delay=None), TypeError, "delay must be a number"),
        (lambda: Queue("q").add("a", priority=math.nan), TypeError, "priority must be an integer"),
        (lambda: Queue("q").add([]), TypeError, "unhashable"),
        (lambda: Queue("q", group=list).add("a", delay=1), TypeError, "unhashable"),
        (lambda: Queue("q").done("a"), ValueError, "does not hold 'a'"),
        (lambda: Queue("q").priority("a"), ValueError, "neither held nor waiting"),
        (lambda: Queue(None), TypeError, "name must be"),
        (lambda: Queue("q", group="namespace"), TypeError, "group must be"),
        (lambda: Queue("q", limiter=Exponential), TypeError, "expected a limiter"),
        (lambda: Queue("q", aging=-1), ValueError, "aging must be"),
        (lambda: Queue("q", debounce=-1), ValueError, "^debounce must be"),
        (lambda: Queue("q", debounce=2, max_debounce=1), ValueError, "less than debounce"),
    ],
)
async def test_bad_arguments_are_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
