import asyncio
import contextlib

import pytest

from tests.workqueue.support import now
from workqueue import Exponential, Queue, serve

pytestmark = pytest.mark.looptime


async def test_workers_run_side_by_side_until_the_queue_is_drained():
    queue, start = Queue("q"), now()
    for key in range(9):
        queue.add(key)
    await asyncio.gather(serve(queue, lambda key: asyncio.sleep(1), workers=3), queue.drain())
    assert now() - start == 3


@pytest.mark.parametrize("error", [OSError, asyncio.CancelledError])
async def test_failures_are_logged_and_retried_at_their_priority(error, caplog):
    queue, start, runs = Queue("q", limiter=Exponential(1)), now(), []

    async def handler(key):
        runs.append((now() - start, queue.priority(key)))
        if len(runs) < 4:
            raise error("disk full")
        queue.close()

    queue.add("a", priority=7)
    await serve(queue, handler)
    assert runs == [(0, 7), (1, 7), (3, 7), (7, 7)]
    assert queue.failures("a") == 0
    assert caplog.messages == [f"q: 'a' failed; next run in {delay} s" for delay in (1, 2, 4)]
    assert "disk full" in caplog.text


async def test_cancelling_puts_unfinished_keys_back_and_leaves_no_task():
    queue = Queue("q")
    queue.add("a", priority=2)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(serve(queue, lambda key: asyncio.sleep(60), workers=2), 1)
    status = queue.inspect("a")
    assert (status.state, status.priority, status.failures) == ("ready", 2, 0)
    assert asyncio.all_tasks() == {asyncio.current_task()}


async def test_a_handler_that_swallows_cancellation_does_not_keep_serve_alive():
    async def handler(key):
        with contextlib.suppress(asyncio.CancelledError):
            await asyncio.sleep(60)

    queue = Queue("q")
    queue.add("a")
    task = asyncio.create_task(serve(queue, handler))
    asyncio.get_running_loop().call_later(1, task.cancel)
    await asyncio.sleep(2)
    assert task.cancelled()


async def test_a_handler_that_never_waits_does_not_starve_the_loop():
    queue, runs = Queue("q"), []

    async def handler(key):
        runs.append(key)
        if len(runs) == 1:
            asyncio.get_running_loop().call_soon(queue.close)
        if len(runs) < 5000:
            queue.add(key)

    queue.add("a")
    await serve(queue, handler)
    assert len(runs) < 300


async def test_a_synchronous_handler_is_refused_and_its_key_kept():
    queue = Queue("q")
    queue.add("a")
    with pytest.raises(TypeError, match="handler len is not asynchronous"):
        await serve(queue, len, workers=2)
    assert queue.inspect("a").state == "ready"


async def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="workers must be at least 1"):
        await serve(Queue("q"), asyncio.sleep, workers=0)
    with pytest.raises(TypeError, match="handler must be an async function"):
        await serve(Queue("q"), None)


async def test_a_handler_whose_task_group_fails_does_not_end_its_worker():
    queue, calls = Queue("groups"), []

    async def fail():
        raise OSError("try again")

    async def handler(key):
        calls.append(key)
        if len(calls) == 3:
            queue.close()
            return
        async with asyncio.TaskGroup() as group:
            group.create_task(fail())

    queue.add("a")
    await serve(queue, handler)
    assert calls == ["a", "a", "a"]
