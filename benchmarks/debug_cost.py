"""Print the CPU time that the history and the hot-loop detection add to an idle reconcile."""

import statistics
import time

from informers import Key, connect
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.debug.history import History
from informers.debug.hot_loops import HotLoops

RECONCILES = 20_000
ROUNDS = 31


async def reconcile(key: Key, ctx: object) -> None:
    pass


def microseconds_per_reconcile(count: int) -> float:
    declared = Declaration(
        name="measured", cluster=connect(), reconcile=reconcile, source=None, by_key=True
    )
    hooks, attempts, rounds = (History(), HotLoops(declared)), [], []
    for number in range(count):
        key = Key("ns", str(number))
        attempts.append(Attempt("measured", key, None, (), 0, None, bool, print))
        attempts[-1].result = "success"
    for _ in range(ROUNDS):
        start = time.process_time()
        for attempt in attempts * (RECONCILES // count):
            for hook in hooks:
                hook.started(attempt)
            for hook in hooks:
                hook.finished(attempt)
        rounds.append((time.process_time() - start) * 1e6 / RECONCILES)
    return statistics.median(rounds)


if __name__ == "__main__":
    for count in (100, 20_000):
        print(f"{count} keys: median {microseconds_per_reconcile(count):.1f} µs")
