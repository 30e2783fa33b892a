"""The manager: declare informers, controllers and tasks on it, then run it."""

import asyncio
import math
import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Self

from informers.cluster import Cluster, connect
from informers.coordination.leases import LeaseSettings
from informers.errors import UsageError
from informers.install.plan import Plan
from informers.manager.declarations import Declarations
from informers.manager.runtime import Options, Runtime
from informers.objects import LabelSelector
from informers.objects.durations import in_seconds, whole_seconds
from informers.shutdown import Shutdown
from informers.webhooks.declared import Webhooks
from informers.webhooks.site import WebhookSettings


class Manager(Declarations):
    """Runs controllers. Declare them, then `await manager.run()` or use `async with manager`.

    Declaring does no I/O. A manager runs once. It replaces its event loop's default executor, in
    order to know when a reconciler's threads have ended. Leaving it raises if work will not stop.

    Args:
        cluster: By default `connect()`. If it is not connected yet, the manager does that.
        namespace: The default for its informers. By default, all namespaces.
        namespaces: A list or a `LabelSelector`, as that default instead.
        listen: `HOST:PORT` for `/metrics`, `/healthz`, `/readyz` and `/debug/`. By default none.
        open_debug: Let the server's `/debug/` routes answer anyone, not only localhost.
        install_crds: Install the classes given to `crd` at start.
        allow_narrowing: Install them even if stored objects could lose fields.
        preflight: At start, raise one error that lists every missing permission and CRD.
            Without it, a missing CRD is awaited for the informer's `sync_timeout`.
        grace_period: Seconds that running reconciles get to finish when the manager stops.
        lease: `NAME` or `NAMESPACE/NAME` of a Lease through which replicas elect a leader. Only
            that one reconciles; the others keep their caches warm. A leader that cannot renew it
            cancels its work and stands by again. By default this replica works alone.
        shards: Divide the keys into this many shards, up to 256, which all replicas share evenly.
            `lease` then defaults to the first controller's name.
        lease_duration: Seconds after which others take over from a silent replica. Its own work
            stops after two thirds of that.
        webhook_listen: `HOST:PORT` for the webhooks, if any are declared. With `install_crds`,
            they are registered at that address for as long as the manager runs.
        webhook_url: Where the API server reaches that address, if not directly.
        webhook_certs: A directory with `tls.crt`, `tls.key` and `ca.crt`, which is reloaded. By
            default the replicas make their own certificates and share them in a Secret.
        webhook_service: `NAMESPACE/NAME` of the Service that `informers manifests` printed. It
            says that this is a Pod behind it, and `webhook_listen` then defaults to ":9443".
    """

    _OWNS_THE_PROCESS = False

    def __init__(
        self,
        cluster: Cluster | None = None,
        *,
        namespace: str | None = None,
        namespaces: Sequence[str] | LabelSelector | None = None,
        listen: str | None = None,
        open_debug: bool = False,
        install_crds: bool = False,
        allow_narrowing: bool = False,
        preflight: bool = True,
        grace_period: float | timedelta = 20,
        lease: str | None = None,
        shards: int | None = None,
        lease_duration: int | timedelta = 15,
        webhook_listen: str | None = None,
        webhook_url: str | None = None,
        webhook_certs: str | os.PathLike[str] | None = None,
        webhook_service: str | None = None,
    ) -> None:
        grace_period = in_seconds(grace_period)
        if not 0 <= grace_period < math.inf:
            raise UsageError(f"grace_period must be a number of seconds, not {grace_period}")
        if namespaces is not None and (namespace or isinstance(namespaces, str)):
            raise UsageError("give one namespace=, or else a list or LabelSelector as namespaces=")
        cluster = connect() if cluster is None else cluster
        serving = WebhookSettings(
            listen=webhook_listen,
            url=webhook_url,
            certs=None if webhook_certs is None else os.fspath(webhook_certs),
            service=webhook_service,
        )
        plan = Plan(
            cluster,
            namespace or None,
            cluster.registry,
            [cluster],
            namespaces=namespaces,
            lease=LeaseSettings.parse(lease, shards, whole_seconds(lease_duration)),
            webhooks=Webhooks(serving, [namespace] if namespace else namespaces),
        )
        options = Options(
            listen=listen,
            open_debug=open_debug,
            install_crds=install_crds,
            allow_narrowing=allow_narrowing,
            preflight=preflight,
            owns_the_process=self._OWNS_THE_PROCESS,
        )
        self._shutdown = Shutdown(grace_period)
        self._runtime = Runtime(plan, options, self._shutdown)
        super().__init__(plan, self._runtime.enqueue)

    @property
    def url(self) -> str | None:
        """Where the server that `listen` asked for is, once it runs."""
        return self._runtime.url

    @property
    def is_leader(self) -> bool:
        """Whether this replica holds the Lease and has caught up. With no Lease, always true."""
        replica = self._runtime.replica
        return replica.is_leader if replica else self.plan.lease is None

    async def __aenter__(self) -> Self:
        self._use()
        try:
            await self._runtime.start()
        except BaseException:
            await self._runtime.stop()
            raise
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        await self._runtime.stop()
        if kind is None and self._shutdown.failure is not None:
            raise self._shutdown.failure

    async def run(self) -> None:
        """Run until `stop()`, SIGTERM or SIGINT. A second signal cuts the grace period short."""
        self._use()
        await self._runtime.run()
        if self._shutdown.failure is not None:
            raise self._shutdown.failure

    def stop(self) -> None:
        """Ask `run` to end gracefully. Returns at once."""
        self._shutdown.request()

    async def settle(self, timeout: float | timedelta = 30) -> None:
        """For tests: wait until the caches equal the server and no controller has work left.

        It does not wait for `requeue_after`, for retries more than a second away, or for what
        other processes may yet do. Raises `TimeoutError`, naming the work that remains.
        """
        await asyncio.sleep(0)  # `run` may have just been made a task
        if not self._used:
            raise UsageError("the manager is not running: settle inside `async with manager:`")
        await self._runtime.settle(in_seconds(timeout))

    def _use(self) -> None:
        self._check_unused()
        self._used = True
