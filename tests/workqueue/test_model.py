"""Random operations must give the same results on a Queue and on a slow, obvious model."""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random

import pytest

from tests.workqueue.support import run_virtually
from workqueue import Exponential, KeyStatus, Queue

KEYS = range(9)
AGING = 3
MAX_DEBOUNCE = 5


@dataclass
class Run:
    key: int
    priority: int
    due: float
    latest: float


class Model:
    def __init__(self, debounce, group):
        self.debounce, self.group = debounce, group or (lambda key: None)
        self.now, self.contested, self.closed = 0, 0, False
        self.delayed, self.reruns, self.held = {}, {}, {}
        self.ready = {}  # in order of arrival
        self.lines = defaultdict(list)  # priority -> [(group, [key, ...]), ...]
        self.failures = Counter()

    def add(self, key, delay, priority):
        if self.closed:
            return
        if run := self.ready.get(key) or self.reruns.get(key):
            if priority > run.priority and key in self.ready:
                self.leave_line(run)
                run.priority = priority
                self.join_line(run)
            run.priority = max(run.priority, priority)
            return
        due = self.now + (delay if delay > 0 else self.debounce)
        latest = due if delay > 0 else self.now + MAX_DEBOUNCE
        run = self.delayed.setdefault(key, Run(key, priority, due, latest))
        run.priority, run.latest = max(run.priority, priority), min(run.latest, latest)
        due = min(due, run.due if delay > 0 else run.latest)
        if due != run.due:
            run.due, self.delayed[key] = due, self.delayed.pop(key)
        self.advance(0)

    def advance(self, seconds):
        self.now += seconds
        for run in sorted(self.delayed.values(), key=lambda run: run.due):
            if run.due <= self.now:
                self.reruns[run.key] = self.delayed.pop(run.key)
                self.release_rerun(run.key)

    def get(self):
        priority = max(run.priority for run in self.ready.values())
        oldest = next(iter(self.ready.values()))
        if oldest.priority < priority and self.now - oldest.due >= AGING:
            self.contested += 1
            priority = priority if self.contested % 5 else oldest.priority
        line = self.lines[priority]
        line.append(line.pop(0))
        key = line[-1][1][0]
        self.leave_line(self.ready.pop(key))
        self.held[key] = (priority, self.now)
        return key

    def done(self, key):
        del self.held[key]
        self.release_rerun(key)

    def retry(self, key):
        if not self.closed:
            self.add(key, min(2 ** self.failures[key], 8), self.held[key][0])
            self.failures[key] += 1

    def discard(self, key):
        if key in self.ready:
            self.leave_line(self.ready[key])
        for table in (self.ready, self.delayed, self.reruns, self.failures):
            table.pop(key, None)

    def inspect(self, key):
        run = self.ready.get(key) or self.reruns.get(key) or self.delayed.get(key)
        due_in = max(0, run.due - self.now) if run else None
        if key in self.held:
            priority, since = self.held[key]
            return KeyStatus("held", priority, self.failures[key], due_in, self.now - since)
        state = "ready" if key in self.ready else "delayed" if run else "idle"
        return KeyStatus(state, run.priority if run else 0, self.failures[key], due_in, None)

    def release_rerun(self, key):
        if key in self.reruns and key not in self.held:
            self.ready[key] = self.reruns.pop(key)
            self.join_line(self.ready[key])

    def join_line(self, run):
        line, group = self.lines[run.priority], self.group(run.key)
        if group not in dict(line):
            line.append((group, []))
        dict(line)[group].append(run.key)

    def leave_line(self, run):
        line = self.lines[run.priority]
        dict(line)[self.group(run.key)].remove(run.key)
        line[:] = [(group, keys) for group, keys in line if keys]


async def compare(random, debounce, group):
    model = Model(debounce, group)
    queue = Queue(
        "q",
        limiter=Exponential(1, 8),
        debounce=debounce,
        max_debounce=MAX_DEBOUNCE,
        aging=AGING,
        group=group,
    )
    weights = {"add": 8, "get": 4, "done": 3, "wait": 2, "retry": 1, "forget": 1, "discard": 1}
    for step, action in enumerate(random.choices(list(weights), list(weights.values()), k=600)):
        key = random.choice(KEYS)
        if step == 560:
            queue.close()
            model.closed, model.delayed = True, {}
        elif action == "add":
            delay = random.choice([-1, 0, 0, 0, 1, 2, 7])
            priority = random.choice([-100, 0, 0, 5] if step % 200 > 100 else [step // 200])
            queue.add(key, delay=delay, priority=priority)
            model.add(key, delay, priority)
        elif action == "get" and model.ready:
            assert await queue.get() == model.get(), step
        elif action in ("done", "retry") and model.held:
            key = random.choice(list(model.held))
            getattr(queue, action)(key)
            getattr(model, action)(key)
        elif action == "wait":
            await asyncio.sleep(1)
            model.advance(1)
        elif action == "forget":
            queue.forget(key)
            del model.failures[key]
        elif action == "discard":
            queue.discard(key)
            model.discard(key)
        assert len(queue) == len(model.ready), step
        assert list(map(queue.inspect, KEYS)) == list(map(model.inspect, KEYS)), step


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("debounce", [0, 2])
@pytest.mark.parametrize("group", [None, lambda key: key % 3], ids=["plain", "grouped"])
def test_the_queue_behaves_like_the_model(seed, debounce, group):
    run_virtually(compare(Random(seed), debounce, group))
