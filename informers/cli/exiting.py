"""End the process on time, even if a task or a thread will not stop."""

import asyncio
import logging
import os
import sys
import threading
import traceback
from typing import NoReturn

log = logging.getLogger("informers.manager")


def exit_now(why: str) -> NoReturn:
    """An ordinary exit would wait for every task and thread."""
    log.error("exiting: %s", why)
    logging.shutdown()
    sys.stdout.flush()
    os._exit(1)


def exit_within(seconds: float) -> None:
    """Exit if the running loop, or Python's own exit, is still waiting for something by then."""
    loop = asyncio.get_running_loop()

    def check() -> None:
        main = sys._current_frames()[threading.main_thread().ident or 0]
        *_, (outermost, _) = traceback.walk_stack(main)
        if not loop.is_closed() or outermost.f_globals is vars(threading):
            tasks = (f"the task {each.get_coro()!r}" for each in asyncio.all_tasks(loop))
            others = (t for t in threading.enumerate() if t is not threading.main_thread())
            threads = (f"the thread {each.name}" for each in others if not each.daemon)
            exit_now(f"still at work after the manager stopped: {', '.join([*tasks, *threads])}")

    timer = threading.Timer(seconds, check)
    timer.daemon = True
    timer.start()
