"""Send calls over HTTP: with deadlines, within the rate limit, and again only where safe."""

import asyncio
import contextlib
import errno
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from itertools import count

import aiohttp
from aiohttp.abc import AbstractStreamWriter
from msgspec.structs import replace

from informers.client import errors
from informers.client.auth import NETWORK_ERRORS, Session
from informers.client.call import Call, Length
from informers.client.event_lines import SILENCE_TIMEOUT, EventLines
from informers.client.metrics import RequestMetrics
from informers.client.pool import RequestPool, open_file_limit
from informers.client.scope import request_tracer, write_scope
from informers.client.server_warnings import ServerWarnings
from informers.tasks import Backoff, now
from workqueue.limiters import Tokens

_CONNECT_TIMEOUT = 10
_LIST_TIMEOUT = 600
_LARGEST_RESPONSE = 2**30
_LARGEST_ERROR = 2**20
_THROTTLED_RETRIES = 10
_READ_RETRIES = 2


@dataclass
class Transport:
    session: Session
    timeout: float
    rate_limit: Tokens | None
    metrics: RequestMetrics = field(default_factory=RequestMetrics)
    pool: RequestPool | None = field(default_factory=RequestPool)
    warnings: ServerWarnings = field(default_factory=ServerWarnings)
    _reading: set[aiohttp.ClientResponse] = field(default_factory=set)

    def abandon_requests(self) -> None:
        """Wake the tasks that are reading a response, which closing the session does not do."""
        for response in list(self._reading):
            response.close()

    def deadline(self, length: Length) -> aiohttp.ClientTimeout:
        if length == "endless":
            return aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT)
        if length == "short":
            return aiohttp.ClientTimeout(total=self.timeout, sock_connect=_CONNECT_TIMEOUT)
        total = max(self.timeout, _LIST_TIMEOUT)
        return aiohttp.ClientTimeout(total, sock_connect=_CONNECT_TIMEOUT, sock_read=self.timeout)

    async def request(self, call: Call) -> bytes:
        """The body of a successful answer. Repeats throttled calls, and reads that fail."""
        backoff, started = Backoff(cap=4), now()
        for attempt in count():
            try:
                return await self.request_once(call)
            except (errors.ApiError, errors.Unreachable) as error:
                delay = max(backoff.next(), errors.wait_asked_by(error))
                if attempt >= _retries_for(call, error) or now() + delay > started + self.timeout:
                    raise
                self.metrics.retries[str(getattr(error, "status", "<error>")), call.method] += 1
            await asyncio.sleep(delay)
        raise AssertionError("unreachable")

    async def request_once(self, call: Call) -> bytes:
        if (traced := request_tracer.get()) is None:
            return await self._request_once(call)
        with traced(call, self.session.host) as headers:
            return await self._request_once(replace(call, headers=headers))

    async def _request_once(self, call: Call) -> bytes:
        metrics, method = self.metrics, call.method
        if self.rate_limit is not None:
            metrics.limited[method].observe(await _take_token(self.rate_limit))
        deadline = self.deadline("long" if call.verb == "list" else "short")
        async with self.pool.turn_for(call) if self.pool else contextlib.nullcontext():
            started = now()
            async with await self._open(call, deadline) as response:
                with self._being_read(call, response):
                    body = await _read(response, _LARGEST_RESPONSE)
        if len(body) > _LARGEST_RESPONSE:
            raise errors.ProtocolError(f"cannot {call}: the answer is larger than 1 GiB")
        if call.is_write and not _ends_like_json(body):
            raise errors.OutcomeUnknown(
                f"cannot {call}: the answer is not JSON; the write may or may not have landed"
            )
        metrics.duration[method].observe(now() - started)
        metrics.sent[method].observe(len(call.body or b""))
        metrics.received[method].observe(len(body))
        return body

    @contextlib.asynccontextmanager
    async def watch(self, call: Call) -> AsyncIterator[EventLines]:
        """Open a watch. Watches skip the rate limit, and never wait for a pooled connection."""
        # `EventLines` notices silence. aiohttp's `sock_read` would set a new timer for each read.
        async with await self._open(call, self.deadline("endless"), SILENCE_TIMEOUT) as response:
            lines = EventLines(response.content, lambda error: self._explain(call, error))
            with contextlib.closing(lines):
                yield lines

    async def _open(
        self, call: Call, deadline: aiohttp.ClientTimeout, head_timeout: float | None = None
    ) -> aiohttp.ClientResponse:
        headers, payload, path = {"Accept": call.accept, **call.headers}, None, call.path
        scope = write_scope.get() if call.is_write else None
        fence = scope.before_write if scope else lambda: None
        fence()
        if call.body is not None:
            headers["Content-Type"] = call.content_type
            payload = _FencedBody(call.body, call.content_type, fence)
        try:
            response = await self.session.send(
                call.method,
                path,
                params=call.query,
                headers=headers,
                data=payload,
                timeout=deadline,
                head_timeout=head_timeout,
            )
        except NETWORK_ERRORS as error:
            self.metrics.requests["<error>", call.method] += 1
            if payload is None or not payload.sent:
                fence()
            raise self._explain(call, error) from None
        self.metrics.requests[str(response.status), call.method] += 1
        if "Warning" in response.headers:
            self.metrics.warnings += self.warnings.note(call, response.headers.getall("Warning"))
        if response.status < 300:
            return response
        body = b""
        async with response:
            with contextlib.suppress(*NETWORK_ERRORS):
                async with asyncio.timeout(self.timeout):
                    body = await _read(response, _LARGEST_ERROR)
        retry_after = response.headers.get("Retry-After", "")
        raise errors.error_from(call, response.status, body, retry_after)

    @contextlib.contextmanager
    def _being_read(self, call: Call, response: aiohttp.ClientResponse) -> Iterator[None]:
        self._reading.add(response)
        try:
            yield
        except NETWORK_ERRORS as error:
            raise self._explain(call, error) from None
        finally:
            self._reading.discard(response)

    def _explain(self, call: Call, error: Exception) -> errors.Unreachable:
        """aiohttp's own exceptions hold the request's headers, so they are never passed on."""
        start = f"cannot {call}: {self.session.host}"
        if isinstance(error, aiohttp.ClientSSLError):
            cause = getattr(error, "certificate_error", None) or error.os_error
            return errors.Untrusted(f"{start} failed the TLS handshake: {cause}")
        if isinstance(error, aiohttp.ClientConnectorError):
            if error.os_error.errno == errno.EMFILE:
                return errors.Refused(
                    f"cannot {call}: this process has used up its {open_file_limit()} open files, "
                    "of which each watch takes one; raise the limit (ulimit -n)"
                )
            return errors.Refused(f"{start} cannot be reached: {error.os_error}")
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return errors.Refused(f"{start} cannot be reached: connecting timed out")
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return errors.Refused(f"{start} cannot be reached: the proxy answered {error.status}")
        timed_out = isinstance(error, TimeoutError)
        what = "did not answer in time" if timed_out else "broke off the connection"
        if call.is_write:
            return errors.OutcomeUnknown(f"{start} {what}; the write may or may not have landed")
        return (errors.Silent if timed_out else errors.Unreachable)(f"{start} {what}")


async def _take_token(tokens: Tokens) -> float:
    """Returns the seconds waited. Callers are served in the order in which they came."""
    if delay := tokens.reserve(now()):
        try:
            await asyncio.sleep(delay)
        except asyncio.CancelledError:
            tokens.give_back()
            raise
    return delay


def _retries_for(call: Call, error: errors.ApiError | errors.Unreachable) -> int:
    if isinstance(error, errors.ApiError):
        if error.status == 429:  # the server did nothing, so even a write is safe to resend
            # With no time to wait, it is a verdict on the write, as from a disruption budget.
            return 0 if call.is_write and error.retry_after is None else _THROTTLED_RETRIES
        return _READ_RETRIES if error.status >= 500 and not call.is_write else 0
    return 0 if call.is_write or isinstance(error, errors.Untrusted) else _READ_RETRIES


def _ends_like_json(body: bytes) -> bool:
    return body[-64:].rstrip().endswith(b"}")


async def _read(response: aiohttp.ClientResponse, limit: int) -> bytes:
    """The whole body, or a little more than `limit` bytes of it."""
    chunks, size = [], 0
    while size <= limit and (chunk := await response.content.readany()):
        chunks.append(chunk)
        size += len(chunk)
    return b"".join(chunks)


class _FencedBody(aiohttp.BytesPayload):
    """Checks the fence once the connection is up, as connecting can outlast a Lease."""

    def __init__(self, body: bytes, content_type: str, fence: Callable[[], None]) -> None:
        super().__init__(bytearray(body), content_type=content_type)
        self._fence, self.sent = fence, False

    async def write_with_length(
        self, writer: AbstractStreamWriter, content_length: int | None
    ) -> None:
        self._fence()
        self.sent = True
        await super().write_with_length(writer, content_length)
