"""One session's OpenTelemetry providers. None is global, since a program that embeds us may have its own.

Recording only queues; the providers' own threads export. Every text passes through `_clean` on its way out.
"""

import json
import os
import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode, set_span_in_context

from acp_server import NAME, VERSION
from acp_server.base.threads import in_thread
from acp_server.config.sections.telemetry import Telemetry
from acp_server.features.telemetry.exporters import Exporters

MAX_TEXT_LENGTH = 10_000
FLUSH_SECONDS = 0.7
_LONGEST_SECRET = 5_000
_BATCH = 64  # with texts at their longest, about the 4 MB that a gRPC collector takes

Attributes = Mapping[str, Any]  # a value of None is left out


class Signals:
    def __init__(self, exporters: Exporters, settings: Telemetry, hide: Callable[[str], str]) -> None:
        self.common: dict[str, str] = {}  # on everything
        self._settings, self._hide = settings, hide
        service = {"service.name": os.environ.get("OTEL_SERVICE_NAME") or NAME, "service.version": VERSION}
        resource = Resource.create({**service, **exporters.resource})
        spans = TracerProvider(resource=resource, shutdown_on_exit=False)
        spans.add_span_processor(BatchSpanProcessor(exporters.spans, max_export_batch_size=_BATCH))
        events = LoggerProvider(resource, shutdown_on_exit=False)
        events.add_log_record_processor(BatchLogRecordProcessor(exporters.events, max_export_batch_size=_BATCH))
        metrics = MeterProvider([PeriodicExportingMetricReader(exporters.metrics)], resource, shutdown_on_exit=False)
        self._shutdowns: list[Callable[[], object]] = [spans.shutdown, events.shutdown, metrics.shutdown]
        self._tracer, self._logger = spans.get_tracer(NAME, VERSION), events.get_logger(NAME, VERSION)
        self._meter = metrics.get_meter(NAME, VERSION)  # it hands back the same instrument for the same name

    def content(self, value: object) -> str | None:
        """A prompt, an answer, arguments or a result: None unless the user asked for those."""
        if not self._settings.log_prompts:
            return None
        return value if isinstance(value, str) else json.dumps(self._clean(value), ensure_ascii=False)

    def span_content(self, value: object) -> str | None:
        return self.content(value) if self._settings.traces else None

    def start(self, name: str, parent: Span | None, attributes: Attributes, *, request_at: int | None = None) -> Span:
        """`request_at` marks a request to a server, and says when it began."""
        kind = SpanKind.CLIENT if request_at else SpanKind.INTERNAL
        sent = self._sent(attributes)
        return self._tracer.start_span(self._clean(name), _within(parent), kind, sent, start_time=request_at)

    def end(self, span: Span, attributes: Attributes, error_type: str | None = None) -> None:
        span.set_attributes(self._sent({**attributes, "error.type": error_type}))
        if error_type:
            span.set_status(StatusCode.ERROR)
        span.end()

    def event(self, name: str, span: Span | None, attributes: Attributes, *, at: int | None = None) -> None:
        sent = self._sent({"event.name": name, **attributes})
        self._logger.emit(
            timestamp=at or time.time_ns(), context=_within(span), body=name, attributes=sent, event_name=name
        )

    def count(self, name: str, attributes: Attributes, amount: int = 1) -> None:
        if amount > 0:
            self._meter.create_counter(name).add(amount, self._sent(attributes), _within(None))

    def measure(self, name: str, unit: str, value: float, attributes: Attributes) -> None:
        # The default buckets suit milliseconds.
        buckets = {"s": [0.01 * 2**n for n in range(14)], "{token}": [4.0**n for n in range(14)]}.get(unit)
        histogram = self._meter.create_histogram(name, unit, explicit_bucket_boundaries_advisory=buckets)
        histogram.record(value, self._sent(attributes), _within(None))

    def shut_down(self) -> list[threading.Thread]:
        """Start sending what is queued, on threads that cannot keep the process alive."""
        threads = [threading.Thread(target=shutdown, daemon=True) for shutdown in self._shutdowns]
        for thread in threads:
            thread.start()
        return threads

    async def close(self) -> None:
        threads, deadline = self.shut_down(), time.monotonic() + FLUSH_SECONDS

        def wait() -> None:
            for thread in threads:
                thread.join(max(0, deadline - time.monotonic()))

        await in_thread(wait)

    def _sent(self, attributes: Attributes) -> dict[str, Any]:
        return {name: self._clean(value) for name, value in {**self.common, **attributes}.items() if value is not None}

    def _clean(self, value: Any) -> Any:
        match value:
            case str():
                # Hidden before it is cut, so that no half of a secret is left. A lone surrogate would cost the batch.
                text = self._hide(value[: MAX_TEXT_LENGTH + _LONGEST_SECRET])
                return text[:MAX_TEXT_LENGTH].encode(errors="replace").decode()
            case Mapping():
                return {name: self._clean(item) for name, item in value.items()}
            case list() | tuple():
                return [self._clean(item) for item in value]
        return value


def _within(span: Span | None) -> Context:
    """Never the ambient context, which belongs to the host program."""
    return set_span_in_context(span or INVALID_SPAN, Context())
