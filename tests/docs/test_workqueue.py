import asyncio

import workqueue
from tests.docs.blocks import python_blocks
from tests.workqueue.support import run_virtually

PROGRAM, WORKER = python_blocks("docs/workqueue.md")


def test_the_first_program_makes_each_thumbnail_once(monkeypatch, capsys):
    monkeypatch.setattr(asyncio, "run", run_virtually)
    exec(PROGRAM, {})
    assert capsys.readouterr().out == "resizing a.png\nresizing b.png\n"


def test_the_worker_retries_until_it_succeeds():
    names, queue, failures_seen = {}, workqueue.Queue("uploads"), []
    exec(WORKER, names)

    async def upload(key):
        failures_seen.append(queue.failures(key))
        if len(failures_seen) < 3:
            raise OSError("try again")
        queue.close()

    queue.add("a.png")
    run_virtually(names["work"](queue, upload))
    assert failures_seen == [0, 1, 2]
    assert queue.inspect("a.png") == workqueue.KeyStatus("idle", 0, 0, None, None)
