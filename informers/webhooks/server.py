"""The HTTPS server that the API server calls."""

import asyncio
import contextlib
import logging
import math
import socket
import ssl
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from time import perf_counter
from typing import Any, NamedTuple

import msgspec
from aiohttp import web

from informers.errors import InformersError
from informers.objects import Key
from informers.webhooks.conversion_review import answer_conversion, read_conversion
from informers.webhooks.declared import CONFIGURATIONS, Webhooks
from informers.webhooks.handlers import Handler, Role
from informers.webhooks.other_releases import NoAnswer, StandIns, review_in_any_version
from informers.webhooks.review import Request, Result, answer_to, read_request, time_allowed
from informers.webhooks.site import PROBE_ANSWER, PROBE_PATH
from informers.webhooks.status import Refusals
from workqueue.exposition import Histogram, Report

log = logging.getLogger("informers.webhooks")
_MIB = 2**20
_LARGEST_ADMISSION = 16 * _MIB
"""A review holds two objects, and the server's escaping can make each six times as long."""
_LARGEST_CONVERSION = 128 * _MIB
"""A review can hold a whole list."""
_SECONDS_TO_READ = 30
_SECONDS_TO_FINISH = 3
_MALFORMED = (msgspec.DecodeError, ValueError, RecursionError)
_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10)
_PREFIX = "controller_runtime_webhook"


class _Metrics:
    """controller-runtime's webhook metrics, and a count of what the handlers decided."""

    def __init__(self, path: str) -> None:
        self._labels = {"webhook": path}
        self.in_flight = 0
        self.latency = Histogram(_SECONDS)
        self.codes = Counter({200: 0, 500: 0})
        self.results = Counter({"allowed": 0, "denied": 0, "error": 0})

    def report(self, report: Report) -> None:
        labels = self._labels
        report.gauge(f"{_PREFIX}_requests_in_flight", "Open requests", labels, self.in_flight)
        report.histogram(f"{_PREFIX}_latency_seconds", "Time per request", labels, self.latency)
        for code, count in list(self.codes.items()):
            by_code = {**labels, "code": str(code)}
            report.counter(f"{_PREFIX}_requests_total", "Requests by status code", by_code, count)
        for result, count in self.results.items():
            by_result = {**labels, "result": result}
            report.counter("webhook_reviews_total", "Reviews by result", by_result, count)
        # Go's series has no labels. The report adds up those of all the webhooks.
        report.counter(f"{_PREFIX}_panics_total", "Failed handlers", {}, self.results["error"])


class _Route(NamedTuple):
    largest: int
    read: Callable[[bytes], Any]
    answer: Callable[[Any], Awaitable[tuple[Result, bytes]]]
    metrics: _Metrics


class _Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


class Server:
    """Conversions are answered at once. Admission waits for `caches_ready`, as handlers read."""

    def __init__(
        self,
        webhooks: Webhooks,
        stand_ins: StandIns,
        caches_ready: asyncio.Event,
        is_draining: Callable[[], bool],
        refusals: Refusals,
    ) -> None:
        self._webhooks, self._stand_ins, self._refusals = webhooks, stand_ins, refusals
        self._caches_ready, self._is_draining = caches_ready, is_draining
        self._routes: dict[str, _Route] = {}
        self._last_request = -math.inf
        for handler in webhooks.handlers:
            self._add(handler.path, _LARGEST_ADMISSION, read_request, partial(self._admit, handler))
        for kind in webhooks.converted:
            answer = partial(answer_conversion, kind)
            self._add(kind.path, _LARGEST_CONVERSION, read_conversion, answer)
        self._add(PROBE_PATH, _MIB, read_request, _answer_probe)
        self._unknown = _Metrics("unknown")

    def is_quiet_for(self, seconds: float) -> bool:
        every = [self._unknown, *(route.metrics for route in self._routes.values())]
        is_busy = any(each.in_flight for each in every)
        return not is_busy and perf_counter() - self._last_request >= seconds

    def report(self, report: Report) -> None:
        for path, route in self._routes.items():
            if path != PROBE_PATH:
                route.metrics.report(report)
        if self._unknown.codes.total():
            self._unknown.report(report)

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket, tls: ssl.SSLContext) -> AsyncIterator[None]:
        server = web.Server(self._handle, access_log=None, auto_decompress=False)
        runner = web.ServerRunner(server, shutdown_timeout=_SECONDS_TO_FINISH)
        await runner.setup()
        try:
            await web.SockSite(runner, listener, ssl_context=tls, backlog=1024).start()
            yield
        finally:
            await runner.cleanup()

    def _add(self, path: str, largest: int, read: Callable[[bytes], Any], answer: Any) -> None:
        self._routes[path] = _Route(largest, read, answer, _Metrics(path))

    async def _handle(self, request: web.BaseRequest) -> web.Response:
        # A proxy may leave a prefix of its own on the path.
        *_, role, name = ["", *request.path.split("/")]
        route = self._routes.get(f"/{role}/{name}") or self._routes.get(f"/{name}")
        if route is None and role in CONFIGURATIONS:
            stand_in = partial(self._stand_in, role, name)
            route = _Route(_LARGEST_ADMISSION, read_request, stand_in, self._unknown)
        if route is None:
            return web.Response(status=404, text="there is no such webhook\n")
        metrics, started = route.metrics, perf_counter()
        self._last_request = started
        metrics.in_flight += 1
        try:
            result, answer = await route.answer(await _read(request, route))
            metrics.results[result] += 1
            response = web.Response(body=answer, content_type="application/json")
        except _Refusal as refusal:
            metrics.results["error"] += refusal.status >= 500
            response = web.Response(status=refusal.status, text=f"{refusal.text}\n")
        finally:
            metrics.in_flight -= 1
        metrics.codes[response.status] += 1
        metrics.latency.observe(perf_counter() - started)
        if self._is_draining():  # The API server would otherwise go on using this connection.
            response.force_close()
        return response

    async def _admit(self, handler: Handler, request: Request) -> tuple[Result, bytes]:
        try:
            async with asyncio.timeout(time_allowed(handler)):
                await self._caches_ready.wait()
                result, response = await review_in_any_version(self._webhooks, handler, request)
        except NoAnswer as error:
            log.error("%s has no answer: %s", handler.name, error)
            self._note_refusal(handler, request, str(error))
            raise _Refusal(500, str(error)) from None
        except TimeoutError:
            why = "took too long" if self._caches_ready.is_set() else "waits for the informers"
            log.error("%s %s: its timeout is %d s", handler.name, why, handler.timeout)
            self._note_refusal(handler, request, f"the webhook {why}")
            # With an HTTP error, the webhook's failure policy decides.
            raise _Refusal(504, f"the webhook {why}") from None
        if result != "allowed":
            self._note_refusal(handler, request, response["status"]["message"])
        return result, answer_to(request, response)

    def _note_refusal(self, handler: Handler, request: Request, message: str) -> None:
        key = Key(request.namespace, request.name)
        self._refusals.add(handler.name, request.operation, str(key), message)

    async def _stand_in(self, role: Role, name: str, request: Request) -> tuple[Result, bytes]:
        try:
            handler = await self._stand_ins.find(role, name)
        except NoAnswer as error:
            raise _Refusal(404, str(error)) from None
        except InformersError as error:
            log.error("cannot look up a webhook of another release: %s", error)
            raise _Refusal(503, "this replica lacks the webhook, and cannot look it up") from None
        if handler is not None:
            return await self._admit(handler, request)
        warning = f"{name} was skipped, as the replica that answered is of a release without it"
        return "allowed", answer_to(request, {"allowed": True, "warnings": [warning]})


async def _read(request: web.BaseRequest, route: _Route) -> Any:
    if request.method != "POST":
        raise _Refusal(405, "a review is sent with POST")
    too_large = (request.content_length or 0) > route.largest
    chunks = [request.content.read_nowait()]
    size = len(chunks[0])
    try:
        if not (too_large or request.content.at_eof()):
            async with asyncio.timeout(_SECONDS_TO_READ):
                while size <= route.largest and (chunk := await request.content.readany()):
                    chunks.append(chunk)
                    size += len(chunk)
    except (OSError, web.RequestPayloadError):
        raise _Refusal(400, "the body did not arrive whole") from None
    if too_large or size > route.largest:
        raise _Refusal(413, f"a review may have at most {route.largest // _MIB} MiB")
    try:
        return route.read(b"".join(chunks))
    except _MALFORMED as error:
        raise _Refusal(400, f"not a valid review: {str(error)[:200]}") from None


async def _answer_probe(request: Request) -> tuple[Result, bytes]:
    status = {"code": 403, "message": PROBE_ANSWER}
    return "denied", answer_to(request, {"allowed": False, "status": status})
