"""Print the CPU time that history and hot-loop detection add to a reconcile that writes nothing."""

import statistics
import time

from informers import Context, Key, Manager
from informers.controller.attempt import Attempt
from informers.controller.secrets import CachedSecrets
from informers.controller.triggers import INITIAL
from informers.manager.debug.inspector import Inspector
from informers.manager.manager import plan_of

RECONCILES = 20_000
ROUNDS = 31


async def reconcile(key: Key, ctx: Context) -> None:
    pass


def microseconds_per_reconcile(keys: int) -> list[float]:
    manager = Manager()
    manager.key_controller("measured", reconcile)
    (runner,) = plan_of(manager).runners
    Inspector(runner, CachedSecrets(()), lambda runner, key: None)
    attempts = [
        Attempt("", Key("ns", str(number % keys)), None, (INITIAL,), 0, None, print, print)
        for number in range(RECONCILES)
    ]
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for attempt in attempts:
            for observer in runner.observers:
                observer(attempt)
        rounds.append((time.process_time() - start) * 1e6 / RECONCILES)
    return rounds


if __name__ == "__main__":
    for count in (100, 20_000):
        times = microseconds_per_reconcile(count)
        print(f"{count} keys: best {min(times):.1f} µs, median {statistics.median(times):.1f} µs")
