import asyncio
import tracemalloc

import pytest

from tests.workqueue.support import now, run_virtually, take
from workqueue import Queue


async def seconds_until_a_key(queue):
    start = now()
    await take(queue, 1)
    return now() - start


@pytest.mark.looptime
@pytest.mark.parametrize(("delays", "due"), [([5, 9], 5), ([9, 5], 5), ([5, 0], 0), ([-1, 5], 0)])
async def test_the_earlier_deadline_wins_and_the_key_runs_once(delays, due):
    queue = Queue("q")
    for delay in delays:
        queue.add("a", delay=delay)
    assert asyncio.all_tasks() == {asyncio.current_task()}
    assert await seconds_until_a_key(queue) == due
    await asyncio.sleep(60)
    assert len(queue) == 0


@pytest.mark.looptime
@pytest.mark.parametrize(
    ("longest", "adds_at", "due"), [(None, [1, 2], 4), (5, range(1, 30), 5), (None, range(30), 20)]
)
async def test_debounce_waits_for_quiet_but_not_for_ever(longest, adds_at, due):
    queue = Queue("q", debounce=2, max_debounce=longest)
    queue.add("a")
    for second in adds_at:
        asyncio.get_running_loop().call_later(second, queue.add, "a")
    assert await seconds_until_a_key(queue) == due


@pytest.mark.looptime
async def test_debounce_never_postpones_a_deadline():
    queue = Queue("q", debounce=5)
    queue.add("a", delay=1)
    queue.add("a")
    assert await seconds_until_a_key(queue) == 1


def test_default_retries_double_from_5_ms_to_1000_s_with_jitter():
    queue = Queue("q")
    delays = [queue.retry("a") for _ in range(40)]
    for failures, delay in enumerate(delays):
        assert 0.8 <= delay / min(0.005 * 2**failures, 1000) <= 1
    assert len(set(delays[-10:])) > 1


def test_a_queue_can_be_filled_before_a_loop_runs():
    queue = Queue("q")
    queue.add("later", delay=5)
    queue.add("now")
    assert queue.inspect("later").due_in == 5

    async def main():
        return [await seconds_until_a_key(queue) for _ in range(2)]

    assert run_virtually(main(), start=1000) == [0, 5]


def test_delays_survive_from_one_loop_to_the_next():
    queue = Queue("q")

    async def first():
        queue.add("a", delay=5)
        await asyncio.sleep(2)

    run_virtually(first())
    queue.add("b", delay=1)
    assert run_virtually(take(queue, 1), start=100) == ["b"]
    assert run_virtually(seconds_until_a_key(queue), start=50) == 2


def test_delays_shorter_than_uvloops_clock_resolution_fire():
    uvloop = pytest.importorskip("uvloop")
    queue = Queue("q")

    async def main():
        for key in range(20):
            queue.add(key, delay=0.0001 * (key + 1))
        return await take(queue, 20)

    for _ in range(2):
        assert uvloop.run(main()) == list(range(20))


async def test_a_second_threads_loop_is_refused():
    queue = Queue("q")
    queue.add("a", delay=60)
    with pytest.raises(RuntimeError, match="another thread"):
        await asyncio.to_thread(asyncio.run, queue.get())


@pytest.mark.looptime
async def test_memory_is_bounded_by_live_keys():
    queue = Queue("q", debounce=100, group=lambda key: key)
    plain = Queue("q", group=lambda key: key)
    queue.add("first", delay=1)  # keeps stale heap entries from reaching the top
    tracemalloc.start()
    try:
        for number in range(2000):
            queue.add("a", delay=1e6 - number)
            queue.add("b")
            queue.retry(number)
            queue.discard(number)
            plain.add(number, priority=number)
            await take(plain)
        snapshot = tracemalloc.take_snapshot()
    finally:
        tracemalloc.stop()
    traces = snapshot.filter_traces([tracemalloc.Filter(True, "*/workqueue/*")]).traces
    assert 0 < sum(trace.size for trace in traces) < 30_000
