"""The simulated node: a controller of Pods."""

import asyncio
import ipaddress
import itertools
import logging
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from datetime import timedelta
from typing import Any, Self

from informers import (
    Cluster,
    Context,
    InformersError,
    Key,
    Manager,
    NotFound,
    ObjectMeta,
    Permission,
    UsageError,
    to_dict,
)
from informers.api.core_v1 import Binding, Node, ObjectReference, Pod
from informers.cleanup import finish
from informers.objects.durations import in_seconds
from informers.testing.node.containers import (
    FailureKind,
    Json,
    PodFailure,
    failure_from,
    seconds_of,
    stamp_of,
)
from informers.testing.node.status import HOST_IP, KubeletStatus, PodTimeline, unschedulable

log = logging.getLogger("informers.testing")

# Half of a range that is reserved for benchmarks, so no real host has a Pod's address.
POD_NETWORK = ipaddress.ip_network("198.19.0.0/16")
PERMISSIONS = (
    Permission(Pod, "create", subresource="binding"),
    Permission(Pod, "patch", subresource="status"),
    Permission(Pod, "delete"),
)
Seconds = float | timedelta | Callable[[Pod], float] | Callable[[Pod], timedelta]


class SimulatedNode:
    """Scheduler and kubelet for the Pods of `namespace`, or of all. It runs no containers.

    Inside `async with`, it registers a Node, binds Pods to it, and after `start_delay` seconds
    marks them Ready. Pods that run once (`restartPolicy` Never or OnFailure) succeed `run_time`
    seconds later. Terminating Pods are removed at once. Both times may be functions of the Pod,
    and `math.inf` holds it for good. `pod_ip` picks addresses in place of 198.19.0.0/16.

    `fail` says how a Pod fails: a `PodFailure`, just its kind, or None. Where it gives None, the
    Pod's annotations `simulated-node/fail`, `/exit-code` and `/message` decide.

    These four are also attributes that you may change: see `refresh`. Nodes for different
    namespaces coexist. Exiting deletes the Node and leaves Pods as they are.
    """

    name: str
    """The Node's name. By default "simulated", or "simulated-NAMESPACE"."""
    start_delay: Seconds
    run_time: Seconds
    fail: Callable[[Pod], PodFailure | FailureKind | None] | None
    pod_ip: Callable[[Pod], str] | None

    def __init__(
        self,
        cluster: Cluster,
        *,
        namespace: str | None = None,
        name: str | None = None,
        start_delay: Seconds = 0,
        run_time: Seconds = 0,
        fail: Callable[[Pod], PodFailure | FailureKind | None] | None = None,
        pod_ip: Callable[[Pod], str] | None = None,
    ) -> None:
        self.name = name or (f"simulated-{namespace}" if namespace else "simulated")
        self._hostname = self.name[:63].rstrip("-.")
        self.start_delay, self.run_time = start_delay, run_time
        self.fail, self.pod_ip = fail, pod_ip
        self._cluster, self._namespace = cluster, namespace
        # Each Pod's UID and start time. Its `startTime` has only whole seconds.
        self._admitted: dict[Key, tuple[str, float]] = {}
        self._host_numbers = itertools.count(random.randrange(POD_NETWORK.num_addresses))
        self._running: AbstractAsyncContextManager[None] | None = None

    async def __aenter__(self) -> Self:
        if self._running is not None:
            raise UsageError("this SimulatedNode is already running")
        running = self._run()
        await running.__aenter__()
        self._running = running
        return self

    async def __aexit__(self, *exc_info: Any) -> None:
        running, self._running = self._running, None
        if running is not None:
            await running.__aexit__(*exc_info)

    def refresh(self) -> None:
        """Look at every Pod again, for when `fail` or a time now gives another answer.

        Any thread may call it. Pods that come later need no refresh.
        """
        if self._running is not None:
            self._loop.call_soon_threadsafe(self._enqueue_all)

    @asynccontextmanager
    async def _run(self) -> AsyncIterator[None]:
        self._loop = asyncio.get_running_loop()
        manager = Manager(self._cluster, namespace=self._namespace, grace_period=1)
        self._pods = manager.informer(Pod)
        self._by_ip = self._pods.index(lambda pod: [pod.status.pod_ip])
        self._controller = manager.key_controller(
            self._hostname, self._reconcile, source=self._pods, workers=8, permissions=PERMISSIONS
        )
        labels = {"kubernetes.io/hostname": self._hostname, "kubernetes.io/os": "linux"}
        node = Node(metadata=ObjectMeta(name=self.name, labels=labels))
        try:
            node = await self._cluster.apply(node, force=True)
            await self._mark_ready(node)
            async with manager:
                yield
        finally:
            await finish(self._delete(node))

    async def _delete(self, node: Node) -> None:
        with suppress(InformersError, TimeoutError):  # if the server is gone, so is the Node
            async with asyncio.timeout(5):
                await self._cluster.delete(node)

    async def _mark_ready(self, node: Node) -> None:
        capacity = {"cpu": "1k", "memory": "1Ti", "pods": "65k"}
        ready = {"type": "Ready", "status": "True", "reason": "Simulated"}
        status = {
            "addresses": [{"type": "InternalIP", "address": HOST_IP}],
            "allocatable": capacity,
            "capacity": capacity,
            "conditions": [{**ready, "lastTransitionTime": stamp_of(time.time())}],
        }
        await self._cluster.patch(
            node, {"status": status}, subresource="status", if_unchanged=False
        )

    def _enqueue_all(self) -> None:
        if self._running is not None:
            for pod in self._pods:
                self._controller.enqueue(pod.key)

    async def _reconcile(self, key: Key, ctx: Context) -> None:
        pod = self._pods.get(key)
        with suppress(NotFound):
            if pod is None:
                self._admitted.pop(key, None)
            elif not pod.spec.node_name:
                await self._schedule(pod, ctx)
            elif self.name == pod.spec.node_name or _daemon_node(pod):
                await self._run_pod(pod, ctx)

    async def _schedule(self, pod: Pod, ctx: Context) -> None:
        if pod.metadata.deletion_timestamp or pod.spec.scheduling_gates:
            return
        failure = self._failure_of(pod)
        if failure and failure.kind == "unschedulable":
            await _write_status(pod, unschedulable(pod, failure, time.time()), ctx)
            return
        target = ObjectReference(kind="Node", name=_daemon_node(pod) or self.name)
        await ctx.cluster.create_subresource(pod, "binding", Binding(target=target))

    async def _run_pod(self, pod: Pod, ctx: Context) -> None:
        terminating = pod.metadata.deletion_timestamp is not None
        ended = pod.status.phase in ("Succeeded", "Failed")
        # A deleted Pod needs a final status only if a finalizer, such as a Job's, keeps it visible.
        if not ended and (not terminating or pod.metadata.finalizers):
            now = time.time()
            report = KubeletStatus(pod, self._timeline(pod, now), now)
            await _write_status(pod, report.status, ctx)
            if (wait := report.changes_in) is not None:
                ctx.requeue_after(wait)
        if terminating and pod.metadata.deletion_grace_period_seconds != 0:
            await ctx.cluster.delete(pod, grace_period=0)

    def _timeline(self, pod: Pod, now: float) -> PodTimeline:
        recorded = seconds_of(pod.status.start_time) if pod.status.start_time else now
        if self._admitted.get(pod.key, ("", 0))[0] != pod.metadata.uid:
            self._admitted[pod.key] = pod.metadata.uid, recorded
        _, admitted = self._admitted[pod.key]
        starts = admitted + _seconds(self.start_delay, pod)
        if pod.status.phase == "Running":
            starts = min(starts, now)  # a longer delay does not undo a start
        ip = pod.status.pod_ip or (self.pod_ip(pod) if self.pod_ip else self._free_ip())
        finishes = starts + _seconds(self.run_time, pod)
        return PodTimeline(ip, admitted, starts, finishes, self._failure_of(pod))

    def _failure_of(self, pod: Pod) -> PodFailure | None:
        if failure := self.fail and self.fail(pod):
            return failure if isinstance(failure, PodFailure) else PodFailure(failure)
        try:
            return failure_from(pod.metadata.annotations)
        except UsageError as error:
            log.warning("Pod %s: %s", pod.key, error)
            return PodFailure("unschedulable", message=str(error))  # so that kubectl shows it

    def _free_ip(self) -> str:
        size = POD_NETWORK.num_addresses
        for number in itertools.islice(self._host_numbers, size):
            ip = str(POD_NETWORK[number % size])
            if not self._by_ip.get(ip):
                return ip
        raise UsageError(f"all of {POD_NETWORK} is in use: give the node a pod_ip function")


def _seconds(value: Seconds, pod: Pod) -> float:
    return in_seconds(value(pod) if callable(value) else value)


def _daemon_node(pod: Pod) -> str | None:
    """The node that a DaemonSet made this Pod for. That node may serve another namespace."""
    owner, affinity = pod.metadata.controller, pod.spec.affinity
    if not (owner and owner.kind == "DaemonSet" and affinity and affinity.node_affinity):
        return None
    required = affinity.node_affinity.required_during_scheduling_ignored_during_execution
    terms = required.node_selector_terms if required else ()
    return next((match.values[0] for term in terms for match in term.match_fields), None)


async def _write_status(pod: Pod, status: Json, ctx: Context) -> None:
    current = to_dict(pod.status)
    if changes := {name: value for name, value in status.items() if current.get(name) != value}:
        await ctx.cluster.patch(pod, {"status": changes}, subresource="status")
