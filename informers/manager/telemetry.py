"""Decide whether to trace, without importing OpenTelemetry unless the answer is yes."""

import contextlib
import logging
import os
import sys
import threading
from collections.abc import AsyncIterator
from typing import Any

from informers.controller.declaration import Declaration
from informers.controller.observing import Hooks
from informers.errors import ConfigError
from informers.tasks import now, poll

log = logging.getLogger("informers.manager")
_SWITCHES = (
    "OTEL_TRACES_EXPORTER", "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT",
)  # fmt: skip
_TIME_TO_EXPORT = 1.0


class Telemetry:
    def __init__(self, *, owns_the_process: bool) -> None:
        """Only a manager that owns the process makes its provider the global one."""
        self._owns_the_process = owns_the_process
        self._provider: Any = None

    def hooks_for(self, declared: Declaration) -> list[Hooks]:
        if self._provider is None:
            return []
        from informers.debug.tracing import Tracing

        return [Tracing(declared, self._provider)]

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        if "opentelemetry.trace" in sys.modules:
            from informers.debug.tracing import global_provider

            self._provider = global_provider()
        own = self._provider_of_our_own() if self._provider is None and _is_asked_for() else None
        self._provider = self._provider or own
        try:
            yield
        finally:
            if own is not None:  # a collector that is away must not hold up our exit
                exporting = threading.Thread(target=own.shutdown, name="last spans", daemon=True)
                exporting.start()
                await poll(lambda: not exporting.is_alive(), now() + _TIME_TO_EXPORT)

    def _provider_of_our_own(self) -> Any:
        # A cluster may set these variables in every Pod, so they must not stop an operator.
        try:
            from opentelemetry.trace import set_tracer_provider

            from informers.debug.tracing import provider_from_environment

            provider = provider_from_environment()
        except ImportError:
            log.warning("tracing is off, as it needs the extra: install informers[otel]")
        except ConfigError as error:
            log.warning("tracing is off, as %s", error)
        else:
            if self._owns_the_process:
                set_tracer_provider(provider)
            return provider
        return None


def _is_asked_for() -> bool:
    env = {name: value.strip().lower() for name, value in os.environ.items()}
    is_off = env.get("OTEL_SDK_DISABLED") == "true" or env.get("OTEL_TRACES_EXPORTER") == "none"
    return any(map(env.get, _SWITCHES)) and not is_off
