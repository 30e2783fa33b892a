import asyncio

import anyio
import pytest

from informers.cleanup import finish


async def ten_turns(steps, error=None):
    for step in range(10):
        await asyncio.sleep(0)
        steps.append(step)
    if error:
        raise error
    return "result"


async def test_the_outcome_is_passed_on():
    assert await finish(ten_turns([])) == "result"
    with pytest.raises(KeyError):
        await finish(ten_turns([], KeyError()))


@pytest.mark.parametrize("error", [None, KeyError()])
async def test_the_work_ends_before_any_number_of_cancellations_is_raised(error):
    async def caller():
        try:
            await finish(ten_turns(steps, error))
        except asyncio.CancelledError as cancellation:
            return len(steps), cancellation.__cause__

    steps = []
    task = asyncio.create_task(caller())
    for _ in range(5):
        await asyncio.sleep(0)
        task.cancel()
    assert await task == (10, error)


async def test_a_timeout_around_it_still_raises():
    steps = []
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0):
            await finish(ten_turns(steps))
    assert len(steps) == 10


async def test_a_cancelled_anyio_scope_waits_for_the_work():
    steps = []
    with anyio.CancelScope() as scope:
        scope.cancel()
        await finish(ten_turns(steps))
        await asyncio.Event().wait()
    assert (len(steps), scope.cancelled_caught) == (10, True)
