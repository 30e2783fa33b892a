import asyncio

import pytest
from prometheus_client import CollectorRegistry, generate_latest

from tests.workqueue.support import take
from workqueue import Queue

pytestmark = pytest.mark.looptime


@pytest.fixture
def registry():
    return CollectorRegistry()


def value(registry, metric, queue="q", **labels):
    labels = {"name": queue, "controller": queue, **labels}
    return registry.get_sample_value(f"workqueue_{metric}", labels)


def label_values(registry, metric, label):
    samples = [sample for family in registry.collect() for sample in family.samples]
    return [sample.labels[label] for sample in samples if sample.name == f"workqueue_{metric}"]


async def test_a_scrape_reports_the_present(registry):
    queue = Queue("q", registry=registry)
    Queue("other", registry=registry)
    for key in "abcab":
        queue.add(key)
    queue.add("low", priority=-100)
    queue.add("later", delay=60)
    await asyncio.sleep(2)
    await take(queue, 1)
    for _ in range(2):
        await queue.get()
        await asyncio.sleep(3)
    assert value(registry, "depth", priority="0") == 0
    assert value(registry, "depth", priority="-100") == 1
    assert value(registry, "adds_total") == 4
    assert value(registry, "adds_total", queue="other") == 0
    assert value(registry, "retries_total") == 1
    assert value(registry, "unfinished_work_seconds") == 9
    assert value(registry, "longest_running_processor_seconds") == 6
    assert value(registry, "queue_duration_seconds_sum") == 2 + 2 + 5
    assert value(registry, "queue_duration_seconds_bucket", le="1") == 0
    assert value(registry, "queue_duration_seconds_bucket", le="10") == 3
    queue.done("b")
    assert value(registry, "work_duration_seconds_count") == 2
    assert value(registry, "work_duration_seconds_sum") == 6


async def test_buckets_are_powers_of_ten(registry):
    Queue("q", registry=registry)
    assert " ".join(label_values(registry, "work_duration_seconds_bucket", "le")) == (
        "1e-08 1e-07 1e-06 9.999999999999999e-06 9.999999999999999e-05 "
        "0.001 0.01 0.1 1 10 100 1000 +Inf"
    )


async def test_priorities_past_25_share_one_series(registry):
    queue = Queue("q", registry=registry)
    for number in range(40):
        queue.add(number, priority=number)
    assert len(label_values(registry, "depth", "priority")) == 26
    assert value(registry, "depth", priority="exceeded_cardinality_limit") == 15


async def test_series_vanish_when_the_queue_is_closed_and_no_key_is_held(registry):
    queue = Queue("q", registry=registry)
    queue.add("held")
    queue.add("abandoned")
    await queue.get()
    queue.close()
    assert value(registry, "adds_total") == 2
    queue.done("held")
    assert generate_latest(registry) == b""


async def test_series_last_through_a_drain(registry):
    queue = Queue("q", registry=registry)
    queue.add("a")
    queue.add("b")
    drain = asyncio.create_task(queue.drain())
    await asyncio.sleep(1)
    await take(queue, 1)
    assert value(registry, "depth", priority="0") == 1
    await take(queue, 1)
    await drain
    assert generate_latest(registry) == b""


async def test_queues_of_one_name_report_the_oldest_key_and_not_a_sum(registry):
    queues = [Queue("q", registry=registry) for _ in range(2)]
    for queue in queues:
        queue.add("held")
        await queue.get()
        await asyncio.sleep(1)
    assert value(registry, "longest_running_processor_seconds") == pytest.approx(2)
