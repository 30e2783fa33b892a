"""Decides how little must be done for nginx to serve a configuration."""

import asyncio
import logging
from collections.abc import Awaitable
from typing import NamedTuple, NoReturn

from informers import finish
from workqueue import Exponential, Jitter

from ..protocol import Backend, Configuration, FormatError
from .frame import Frame, fitted
from .installation import NginxError
from .metrics import Metrics
from .nginx import Nginx
from .saved import StateDirectory

log = logging.getLogger(__name__)

_CHECK_SECONDS = 0.2
_COUNT_SECONDS = 1.0
_SAVE_SECONDS = 2.0
_LONGEST_PAUSE = 10


class Change(NamedTuple):
    """Says that a configuration is `base` with only these backends replaced."""

    base: Configuration
    backends: dict[str, Backend]


class DataPlane:
    """`serving` is the last good configuration. Unless `dynamic`, every change is a reload."""

    def __init__(self, nginx: Nginx, state: StateDirectory, *, dynamic: bool) -> None:
        self.serving: Configuration | None = None
        self.metrics = Metrics()
        self._nginx = nginx
        self._state = state
        self._dynamic = dynamic
        self._saved: Configuration | None = None
        self._rejected: tuple[Frame, str] | None = None
        self._changing = asyncio.Lock()
        self._saving = asyncio.Lock()

    @property
    def ready(self) -> bool:
        return self.serving is not None and self._nginx.running

    async def restore(self) -> None:
        """Serve what an earlier run saved. Without it, start an nginx that listens nowhere."""
        try:
            self.serving = self._saved = await asyncio.to_thread(self._state.read)
        except FormatError as error:
            log.error("%s", error)
        if self.serving is None:
            await self._nginx.load(Configuration())  # a broken installation shows at once
        else:
            log.info("serving the configuration saved in %s", self._state.file)
            self.metrics.requests.follow(self.serving)
            await self._start_again()

    async def apply(
        self, wanted: Configuration, change: Change | None = None, *, retry: bool = False
    ) -> None:
        """Serve and save `wanted`, or else as much of it as needs no reload and raise `NginxError`.

        Ports and CAs that were just rejected are tried again only with `retry`, so that the
        attempts do not hold up other changes. A `change` costs only its backends, and is saved
        by `keep_saving`.
        """
        frame = Frame.of(wanted)
        async with self._changing:
            if change is not None and await self._change_backends(wanted, change):
                return
            try:
                if not retry and self._rejected and self._rejected[0] == frame:
                    raise NginxError(self._rejected[1])
                await self._change_to(wanted)
                self._rejected = None
            except NginxError as error:
                # If the frame is the one in use, the next push deserves an attempt of its own.
                self._rejected = None if self._nginx.frame.holds(frame) else (frame, str(error))
                await self._serve_what_fits(wanted)
                raise
            finally:
                await self.save()

    async def supervise(self) -> NoReturn:
        """Start nginx again whenever it has died."""
        pauses = Jitter(Exponential(_CHECK_SECONDS, _LONGEST_PAUSE))
        while True:
            await asyncio.sleep(pauses.delay(self))
            async with self._changing:
                if self._nginx.running or self.serving is None:
                    pauses.forget(self)
                    continue
                log.error("nginx is not running; starting it")
                self.metrics.failures["run"] += 1
                await self._start_again()

    async def keep_saving(self) -> NoReturn:
        """The file is written whole, which would be too much for each change of endpoints."""
        try:
            while True:
                await asyncio.sleep(_SAVE_SECONDS)
                await finish(self.save())
        finally:
            await finish(self.save())

    async def save(self) -> None:
        """Write what is being served, unless the file has it."""
        async with self._saving:
            serving = self.serving
            if serving is None or serving is self._saved:
                return
            try:
                await asyncio.to_thread(self._state.write, serving)
            except OSError as error:
                log.error("cannot save %s: %s", self._state.file, error.strerror)
                self.metrics.failures["save"] += 1
            else:
                self._saved = serving

    async def count_requests(self) -> NoReturn:
        """Keep the metrics up to date with what nginx's workers have counted."""
        while True:
            await asyncio.sleep(_COUNT_SECONDS)
            try:
                self.metrics.requests.add(await self._nginx.take_counts())
            except ValueError as error:  # lost counts must not stop the traffic
                log.warning("cannot read nginx's counts: %s", error)

    async def _start_again(self) -> None:
        assert self.serving is not None
        try:
            await self._reload(self.serving)
        except NginxError as error:
            log.error("%s", error)

    async def _change_backends(self, wanted: Configuration, change: Change) -> bool:
        if not (self._dynamic and self._nginx.in_step and self.serving is change.base):
            return False
        if not await self._posted(self._nginx.post_backends(change.backends)):
            return False
        self.serving = wanted
        self.metrics.dynamic_updates += 1
        return True

    async def _change_to(self, wanted: Configuration) -> None:
        serving = self.serving if self._nginx.running else None
        if wanted == serving and self._nginx.in_step:
            # The next `Change` will name this very object as its base.
            self._saved = wanted if self._saved is serving else self._saved
            self.serving = wanted
            return
        fits = serving is not None and self._nginx.frame.holds(Frame.of(wanted))
        if self._dynamic and fits and await self._posted(self._nginx.post(wanted)):
            self.metrics.dynamic_updates += 1
        else:
            await self._reload(wanted)
        self.serving = wanted
        self.metrics.requests.follow(wanted)

    async def _reload(self, wanted: Configuration) -> None:
        try:
            await self._nginx.load(wanted)
        except NginxError:
            self.metrics.failures["reload"] += 1
            raise
        self.metrics.reloads += 1

    async def _posted(self, post: Awaitable[None]) -> bool:
        try:
            await post
        except NginxError as error:
            log.warning("%s", error)
            self.metrics.failures["post"] += 1
            return False
        return True

    async def _serve_what_fits(self, wanted: Configuration) -> None:
        if self.serving is None:
            return
        partial = fitted(wanted, self.serving, self._nginx.frame.authorities)
        try:
            await self._change_to(partial)
        except NginxError as error:
            log.error("%s", error)
            if not self._nginx.running:
                self.serving = partial  # or it would come back with what has been withdrawn
