"""OpenTelemetry spans for reconciles and their requests. It is imported only if tracing is on."""

import contextlib
import os
from collections.abc import Iterator
from importlib.metadata import entry_points

from opentelemetry import context, trace
from opentelemetry.trace import SpanKind, StatusCode, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from informers.client.call import Call
from informers.client.errors import ApiError
from informers.client.scope import request_tracer
from informers.controller.attempt import Attempt
from informers.controller.declaration import Declaration
from informers.controller.observing import Hooks
from informers.debug.describing import describe_causes, safe_description
from informers.errors import ConfigError


class Tracing(Hooks):
    def __init__(self, declared: Declaration, provider: TracerProvider) -> None:
        self._declared, self._tracer = declared, provider.get_tracer("informers")

    def started(self, attempt: Attempt) -> None:
        attempt.context.run(request_tracer.set, self._request)
        if self._declared.is_daemon:  # its span would never end, so each request stands alone
            return
        attributes = {f"informers.{name}": value for name, value in attempt.log_fields.items()}
        span = self._tracer.start_span(
            f"reconcile {attempt.controller}",
            context=context.Context(),
            attributes={**attributes, "informers.triggers": describe_causes(attempt.causes)},
        )
        attempt.context.run(context.attach, trace.set_span_in_context(span, context.Context()))
        ids = span.get_span_context()
        attempt.trace_fields = {
            "trace_id": f"{ids.trace_id:032x}",
            "span_id": f"{ids.span_id:016x}",
        }

    def finished(self, attempt: Attempt) -> None:
        span = attempt.context.copy().run(trace.get_current_span)
        span.set_attribute("informers.result", attempt.result)
        if attempt.error is not None and attempt.result in ("error", "terminal"):
            span.set_status(StatusCode.ERROR, safe_description(attempt, attempt.error))
        span.end()

    @contextlib.contextmanager
    def _request(self, call: Call, host: str) -> Iterator[dict[str, str]]:
        """An error's text is left out, as nothing here has hidden the values of Secrets in it."""
        with self._tracer.start_as_current_span(
            f"{call.verb} {call.target}/{call.subresource}".removesuffix("/"),
            kind=SpanKind.CLIENT,
            attributes={
                "http.request.method": call.method,
                "server.address": host.rpartition(":")[0],
                "url.path": call.path,
            },
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            headers: dict[str, str] = {}
            TraceContextTextMapPropagator().inject(headers)
            try:
                yield headers
            except Exception as error:
                span.set_status(StatusCode.ERROR)
                span.set_attribute("error.type", type(error).__name__)
                if isinstance(error, ApiError):
                    span.set_attribute("http.response.status_code", error.status)
                raise


def global_provider() -> TracerProvider | None:
    """The one that the program, or `opentelemetry-instrument`, has set."""
    provider = trace.get_tracer_provider()
    is_unset = isinstance(provider, trace.ProxyTracerProvider | trace.NoOpTracerProvider)
    return None if is_unset else provider


def provider_from_environment() -> TracerProvider:
    """The SDK reads the sampler, the resource and each exporter's settings by itself."""
    from opentelemetry.sdk.trace import TracerProvider as Provider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider, env = Provider(shutdown_on_exit=False), os.environ
    protocol = env.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or env.get(
        "OTEL_EXPORTER_OTLP_PROTOCOL"
    )
    otlp = "otlp_proto_grpc" if protocol == "grpc" else "otlp_proto_http"
    installed = entry_points(group="opentelemetry_traces_exporter")
    for asked in map(str.strip, (env.get("OTEL_TRACES_EXPORTER") or "otlp").split(",")):
        name = otlp if asked == "otlp" else asked
        if name not in installed.names:
            known = ", ".join(sorted(installed.names))
            raise ConfigError(f"the trace exporter {name!r} is not installed, only {known}")
        provider.add_span_processor(BatchSpanProcessor(installed[name].load()()))
    return provider
