"""The fault proxy as tests see it."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self, Unpack

import yaml

from informers.errors import ConfigError, UsageError
from informers.objects.durations import in_seconds, whole_seconds
from informers.testing.control_plane.credentials import save_kubeconfig
from informers.testing.control_plane.plane import ControlPlane, finish_in_thread
from informers.testing.proxy.exchange import Server
from informers.testing.proxy.fault import (
    Drop,
    Effect,
    Expire,
    Fault,
    Hold,
    Hook,
    LoseResponse,
    Where,
    failure_answer,
    throttled_answer,
)
from informers.testing.proxy.record import RecordedRequest


class FaultProxy:
    """A loopback TLS proxy to a control plane that records requests and breaks them on demand.

    Use it inside `with` or `async with`. It has its own thread and event loop, so it keeps going
    while yours is blocked. It adds no credentials to a request. `.kubeconfig` carries those of the
    given `kubeconfig`, by default the administrator's.

    Each fault is in force when its method returns, and all take the same keywords:

    - `verb`, `resource`, `namespace` and `name` narrow it, each to one value or several. Verbs are
      RBAC's, plus "write" for any write. "pods" includes subresources; "pods/status" is just one.
    - `times` is how many new requests it hits, or None for all until it is lifted. `drop`,
      `stall`, `delay` and `expire` also hit those already open, which do not count.
    """

    kubeconfig: Path
    """A kubeconfig that goes through the proxy. Like `url`, it is set on entry."""
    url: str
    requests: list[RecordedRequest]
    """Every request so far, in order of arrival. You may clear it."""
    writes: list[RecordedRequest]
    """The writes so far, whatever their outcome. A list of its own, which you may clear."""

    def __init__(self, control_plane: ControlPlane, kubeconfig: str | Path | None = None) -> None:
        self.requests, self.writes = [], []
        self._plane = control_plane
        self._given_kubeconfig = kubeconfig
        self._cleanup: ExitStack | None = None
        self._hook_errors: list[Exception] = []

    def __enter__(self) -> Self:
        if self._cleanup is not None:
            raise UsageError("this FaultProxy is already running")
        self._plane.check()
        self._server = Server(self.requests, self.writes)
        started: Future[str] = Future()
        thread = threading.Thread(
            target=lambda: asyncio.run(self._serve(started)), name="fault-proxy", daemon=True
        )
        thread.start()
        with ExitStack() as stack:
            stack.callback(thread.join)
            self.url = started.result()
            stack.callback(self._loop.call_soon_threadsafe, self._stop.set)
            self.kubeconfig = self._reroute(Path(self._given_kubeconfig or self._plane.kubeconfig))
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        cleanup, self._cleanup = self._cleanup, None
        if cleanup is not None:
            cleanup.close()
        errors, self._hook_errors = self._hook_errors, []
        if errors:
            raise errors[0]

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *exc_info: object) -> None:
        await finish_in_thread(self.__exit__)

    def kubeconfig_for(self, namespace: str, service_account: str) -> Path:
        """Like `ControlPlane.kubeconfig_for`, but through the proxy."""
        self._require_running()
        return self._reroute(self._plane.kubeconfig_for(namespace, service_account))

    def drop(self, *, clean: bool = False, times: int | None = 0, **where: Unpack[Where]) -> Fault:
        """Cut the connections of open requests, and of the next `times` before they are forwarded.

        With `clean`, only watches are hit, and they end properly: a new one gets an empty 200.
        """
        if clean:
            where.setdefault("verb", "watch")
        return self._add(Drop(clean), where, times)

    def stall(self, *, times: int | None = None, **where: Unpack[Where]) -> Fault:
        """Keep connections open and pass nothing on. Lifting the fault delivers what it held.

        `times=0` silences only what is open now, as a dead connection would.
        """
        return self._add(Hold(None), where, times)

    def delay(
        self, seconds: float | timedelta, *, times: int | None = None, **where: Unpack[Where]
    ) -> Fault:
        """Deliver each response and each watch event `seconds` after the server sent it."""
        seconds = in_seconds(seconds)
        if not seconds >= 0:
            raise UsageError(f"cannot delay by {seconds} seconds: give 0 or more")
        return self._add(Hold(seconds), where, times)

    def throttle(
        self, retry_after: int | timedelta = 1, *, times: int | None = None, **where: Unpack[Where]
    ) -> Fault:
        """Answer 429 with `Retry-After` and a body that is not JSON, as a busy server does."""
        return self._add(throttled_answer(whole_seconds(retry_after)), where, times)

    def fail(self, status: int = 500, *, times: int | None = None, **where: Unpack[Where]) -> Fault:
        """Answer with `status` and a Status body. The server never sees the request."""
        return self._add(failure_answer(status), where, times)

    def expire(
        self,
        form: Literal["event", "status"] = "event",
        *,
        times: int | None = 1,
        **where: Unpack[Where],
    ) -> Fault:
        """End open watches, losing what they hold back, and answer the next `times` with 410.

        The 410 is an ERROR event in a 200 response, or with `form="status"` the HTTP status.
        `verb="list"` expires the continuation of a paged list instead.
        """
        if form not in ("event", "status"):
            raise UsageError(f"form is {form!r}: give 'event' or 'status'")
        where.setdefault("verb", "watch")
        return self._add(Expire(as_event=form == "event"), where, times)

    def lose_response(self, *, times: int | None = 1, **where: Unpack[Where]) -> Fault:
        """Let a write reach the server, then cut the connection in place of the response."""
        return self._add(LoseResponse(), where, times)

    def at_write(
        self, n: int, action: Callable[[], object], *, before: bool = False, **where: Unpack[Where]
    ) -> Fault:
        """Call `action` at the `n`th write from now, counting from 1, and hold the write meanwhile.

        It runs after the server has answered and before the client hears, or with `before` ahead
        of the server. Set from async code, it runs on that event loop and may be async; otherwise
        it runs in a thread. If it raises, leaving the proxy raises the same.
        """
        if n < 1:
            raise UsageError(f"n is {n}: writes are counted from 1")
        caller = None
        with suppress(RuntimeError):
            caller = asyncio.get_running_loop()

        async def act() -> None:
            if inspect.isawaitable(result := action()):
                await result

        async def run() -> None:
            try:
                if caller is None:
                    await asyncio.to_thread(action)
                else:
                    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(act(), caller))
            except Exception as error:
                self._hook_errors.append(error)

        if caller is None and inspect.iscoroutinefunction(action):
            raise UsageError("an async action needs an event loop: call at_write from async code")
        return self._add(Hook(run, before), where, times=1, skip=n - 1)

    def lift(self) -> None:
        """Lift every fault."""
        self._lift(None)

    async def _serve(self, started: Future[str]) -> None:
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        try:
            async with self._server.listen(self._plane.url, self._plane.directory) as url:
                started.set_result(url)
                await self._stop.wait()
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    def _require_running(self) -> None:
        if self._cleanup is None:
            raise UsageError("this FaultProxy is not running: use it inside `with`")

    def _reroute(self, kubeconfig: Path) -> Path:
        config = _rerouted(kubeconfig, self._plane.url, self.url)
        return save_kubeconfig(self._plane.directory, config)

    def _add(self, effect: Effect, where: Where, times: int | None, skip: int = 0) -> Fault:
        self._require_running()
        fault = Fault(effect, where, times, self._lift, skip)
        self._on_proxy_loop(lambda: self._server.add(fault))
        return fault

    def _lift(self, fault: Fault | None) -> None:
        if self._cleanup is not None:
            self._on_proxy_loop(lambda: self._server.lift(fault))

    def _on_proxy_loop(self, change: Callable[[], None]) -> None:
        async def apply() -> None:
            change()

        asyncio.run_coroutine_threadsafe(apply(), self._loop).result()


def _rerouted(kubeconfig: Path, upstream_url: str, proxy_url: str) -> dict[str, Any]:
    """The contents of `kubeconfig`, with the proxy in place of the API server."""
    try:
        config: dict[str, Any] = yaml.safe_load(kubeconfig.read_bytes())
        clusters = [entry["cluster"] for entry in config["clusters"]]
        users = [dict(entry["user"]) for entry in config["users"]]
        elsewhere = [c for c in clusters if c["server"].rstrip("/") != upstream_url]
    except OSError as error:
        raise ConfigError(f"cannot read {kubeconfig}: {error.strerror}") from None
    except (yaml.YAMLError, LookupError, TypeError, ValueError, AttributeError):
        raise ConfigError(f"{kubeconfig} is not a kubeconfig") from None  # the cause may quote it
    if elsewhere or not clusters:
        raise ConfigError(f"{kubeconfig} must name only this control plane, {upstream_url}")
    if any(key.startswith("client-certificate") for user in users for key in user):
        raise ConfigError(f"{kubeconfig} has a client certificate; only a token can pass a proxy")
    for cluster in clusters:
        cluster["server"] = proxy_url
        _make_absolute(cluster, "certificate-authority", kubeconfig)
    for entry in config["users"]:
        _make_absolute(entry["user"], "tokenFile", kubeconfig)
    return config


def _make_absolute(section: dict[str, Any], key: str, kubeconfig: Path) -> None:
    """The new kubeconfig is in another directory, so a relative path would break."""
    if section.get(key):
        section[key] = str(kubeconfig.absolute().parent / section[key])
