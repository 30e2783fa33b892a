import asyncio
import threading
import time

import pytest

from informers import Key, Manager
from informers.debug.describing import Reminders
from tests.support import eventually


def warnings(caplog):
    return [each for each in caplog.records if "in block_until_noticed" in each.getMessage()]


def block_until_noticed(caplog):
    """So the warning must come while the loop is still blocked."""
    for _ in range(600):
        if warnings(caplog):
            return
        time.sleep(0.05)
    raise AssertionError("no warning")


@pytest.mark.parametrize("in_a_child_task", [False, True])
async def test_the_reconciler_that_blocks_is_named(manager, ask, caplog, in_a_child_task):
    async def work():
        block_until_noticed(caplog)

    async def reconcile(key, ctx):
        await (asyncio.gather(work()) if in_a_child_task else work())

    async def innocent(key, ctx):
        await asyncio.Event().wait()

    async def stalls():
        return [each for each in (await ask(manager).overview())["stalls"] if each["key"]]

    manager.key_controller("innocent", innocent).enqueue(Key("a", "b"))
    manager.key_controller("slow", reconcile).enqueue(Key("shop", "web"))
    async with manager:
        (stall,) = await eventually(stalls)
        labels = {"controller": "slow"}
        seconds = manager.registry.get_sample_value("event_loop_blocked_seconds_total", labels)
    (warning,) = warnings(caplog)
    assert warning.getMessage().startswith("the reconciler of 'slow' has blocked the event loop")
    assert (warning.key, stall["key"]) == ("shop/web", "shop/web")
    assert seconds == stall["duration_seconds"] > 0.5


async def test_a_call_that_holds_the_gil_is_caught_as_it_ends(cluster, caplog):
    async def compute(key, ctx):
        is_before_the_end = (time.process_time() + 0.8).__gt__
        all(map(is_before_the_end, iter(time.process_time, None)))  # one call, all in C
        ctx.requeue_after(0.3)  # a starved watchdog can miss its one chance to look

    manager = Manager(cluster)
    manager.key_controller("busy", compute).enqueue(Key("", "k"))
    async with manager:
        await eventually(lambda: "the reconciler of 'busy' has blocked" in caplog.text)
    assert " in compute: " in caplog.text


async def test_a_task_that_blocks_is_named_with_no_server(cluster, caplog):
    async def run():
        block_until_noticed(caplog)

    before, manager = set(threading.enumerate()), Manager(cluster)
    manager.task("report", run)
    async with manager:
        (warning,) = await eventually(lambda: warnings(caplog))
    assert warning.getMessage().startswith("the task 'report' has blocked")
    assert not [each for each in set(threading.enumerate()) - before if "watchdog" in each.name]


def test_a_warning_is_repeated_once_a_minute_and_ten_are_enough():
    reminders = Reminders()
    assert [reminders.due("a", moment) for moment in (0, 59, 61)] == [True, False, True]
    assert sum(reminders.due(str(number), 200) for number in range(100)) == 10
