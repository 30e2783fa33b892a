"""The real `kubectl rollout status` judges the same objects, with statuses written by the test."""

import asyncio
from itertools import chain, product

import pytest

from informers import connect
from informers.testing import ControlPlane
from informers_examples.wait import Waiter
from tests.wait.support import run, workload

LATE = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"}
ON_DELETE = {"updateStrategy": {"type": "OnDelete"}}


def deployments():
    for wanted, total, updated, available in product((0, 2), range(4), range(4), range(4)):
        if max(updated, available) <= total:
            counts = {"replicas": total, "updatedReplicas": updated, "readyReplicas": total}
            yield {"replicas": wanted}, {**counts, "availableReplicas": available}
    done = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
    yield {"paused": True}, done
    yield {}, {**done, "observedGeneration": 0}
    yield {}, {**done, "conditions": [LATE]}
    yield {}, {"conditions": [LATE]}
    yield {}, {"conditions": [LATE], "observedGeneration": 0}


def stateful_sets():
    partitions = [{"rollingUpdate": {"partition": n}} for n in (0, 1, 5)]
    strategies = [{"type": "RollingUpdate"}, *partitions]
    for strategy, wanted, ready, updated, current in product(
        strategies, (0, 2), (1, 2), range(3), "ab"
    ):
        counts = {"replicas": 2, "readyReplicas": ready, "updatedReplicas": updated}
        revisions = {"currentRevision": current, "updateRevision": "b"}
        yield {"replicas": wanted, "updateStrategy": strategy}, counts | revisions
    yield {"replicas": 0}, {"replicas": 0, "observedGeneration": 0}
    yield ON_DELETE, {"replicas": 1}


def daemon_sets():
    for wanted, updated, available, seen in product((0, 2), range(3), range(3), (0, 1)):
        counts = {"updatedNumberScheduled": updated, "numberAvailable": available}
        yield {}, {"desiredNumberScheduled": wanted, "observedGeneration": seen, **counts}
    yield ON_DELETE, {}


@pytest.fixture(scope="module")
def plane_without_controllers():
    with ControlPlane(controller_manager=False) as plane:
        yield plane


@pytest.mark.parametrize(
    ("kind", "cases"),
    [("Deployment", deployments), ("StatefulSet", stateful_sets), ("DaemonSet", daemon_sets)],
)
async def test_the_verdict_is_kubectls(plane_without_controllers, kind, cases, tmp_path):
    plane, named = plane_without_controllers, {f"n{n}": case for n, case in enumerate(cases())}
    command = (plane.kubectl, "--kubeconfig", plane.kubeconfig, "rollout", "status", "-w=false")

    async def kubectls(names):
        targets = [f"{kind}/{name}" for name in names]
        status, out, err = await run(*command, f"--cache-dir={tmp_path}", *targets)
        if status:
            assert "progress deadline" in err or "only available for RollingUpdate" in err
            return ["failed"]
        lines = out.lower().splitlines()
        return ["waiting" if line.startswith("waiting") else "ready" for line in lines]

    async def ours(name):
        reports = asyncio.Queue()
        wait = asyncio.create_task(waiter.wait(f"{kind}/{name}", on_progress=reports.put_nowait))
        first = await reports.get()
        wait.cancel()
        await asyncio.wait([wait])
        return first.state

    async with connect(plane.kubeconfig, qps=None) as cluster:
        for name, (spec, status) in named.items():
            made = await cluster.create(workload(kind, "default", name, **spec))
            status = {"observedGeneration": 1, **status}
            await cluster.patch(made, {"status": status}, subresource="status")
        waiter = Waiter(cluster)
        # kubectl idles a tenth of a second on each object. The last few may fail, so go alone.
        together = list(named)
        alone = [[name] for name in together[-3:]]
        batches = [
            together[:-3][start : start + 16] for start in range(0, len(named) - 3, 16)
        ] + alone
        expected = list(chain(*await asyncio.gather(*map(kubectls, batches))))
        found = await asyncio.gather(*map(ours, named))
    cases = zip(named.values(), found, expected, strict=True)
    assert [(case, mine, theirs) for case, mine, theirs in cases if mine != theirs] == []
    assert set(expected) == {"ready", "waiting", "failed"}
