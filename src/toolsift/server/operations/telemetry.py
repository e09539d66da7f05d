"""Counts, logs and traces each request, from one record of it.

No label of a metric holds a user, a tool or anything else that a client can choose.
"""

import asyncio
import logging
import os
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    Metric,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from toolsift import __version__
from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.server.access.limits import Limiter
from toolsift.server.gateway import Gateway
from toolsift.server.host import Request
from toolsift.server.http.exchange import HttpRefusal
from toolsift.server.notices import Listener
from toolsift.server.operations.logs import request_log
from toolsift.server.operations.readiness import Readiness
from toolsift.toolbox.model_tools import FIVE

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
    """Holds a Prometheus registry of its own, so that two gateways can share a process."""

    def __init__(self, gateway: Gateway, limiter: Limiter, readiness: Readiness) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = CollectorRegistry()
        self._registry.register(_Gauges(gateway, limiter, readiness))
        ProcessCollector(registry=self._registry)
        # Cached, as finding a series by its labels costs more than adding to it.
        self._requests = cache(
            self._counter("requests", "MCP requests", "method", "outcome").labels
        )
        self._request_times = cache(self._timer("request", "Time to a reply", "method").labels)
        self._calls = cache(self._counter("tool_calls", "Tool calls", "server", "outcome").labels)
        self._call_times = cache(self._timer("tool_call", "Time in a tool call", "server").labels)
        self._searches = self._counter("searches", "Searches, by whether a tool fitted", "fits")
        self._saved = self._counter("tokens_saved", "Estimated tokens held back", "by")
        self._refusals = self._counter("refusals", "HTTP requests turned away", "status", "limit")
        self._reloads = self._counter("config_reloads", "Reloads of the config", "outcome")
        for outcome in ("applied", "refused"):
            self._reloads.labels(outcome)  # An alert on a rise needs the zero before it.

    def answered(self, method: str, outcome: str, seconds: float | None) -> None:
        self._requests(method, outcome).inc()
        if seconds is not None:
            self._request_times(method).observe(seconds)

    def refused(self, status: int, limit: str) -> None:
        self._refusals.labels(status, limit).inc()

    def reloaded(self, outcome: str) -> None:
        self._reloads.labels(outcome).inc()

    def audited(self, record: JsonObject) -> None:
        if (event := record["event"]) == "call":
            server = record.get("server", "")
            self._calls(server, record["outcome"]).inc()
            if "ms" in record:
                self._call_times(server).observe(record["ms"] / 1000)
        elif event == "search":
            self._searches.labels("true" if record["fits"] else "false").inc()
        if "tokens_whole" in record:
            self._saved.labels(event).inc(max(0, record["tokens_whole"] - record["tokens_shown"]))

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"toolsift_{name}", about, labels, registry=self._registry)

    def _timer(self, name: str, about: str, label: str) -> Histogram:
        name = f"toolsift_{name}_duration_seconds"
        return Histogram(name, about, [label], registry=self._registry, buckets=_BUCKETS)


class _Gauges(Collector):
    """Read at each scrape, so they cost a request nothing."""

    def __init__(self, gateway: Gateway, limiter: Limiter, readiness: Readiness) -> None:
        self._gateway, self._limiter, self._readiness = gateway, limiter, readiness

    def collect(self) -> Iterator[Metric]:
        toolbox, usage = self._gateway.toolbox, self._limiter.total
        for name, about, value in (
            ("ready", "1 while /readyz answers 200", not self._readiness.obstacles),
            ("requests_in_flight", "Requests that await their reply", usage.calls),
            ("streams_open", "Open streams of notices", usage.streams),
            ("tools", "Tools in the catalog", len(toolbox.catalog)),
            ("tools_held", "Changed tools that await approval", len(toolbox.held)),
        ):
            yield GaugeMetricFamily(f"toolsift_{name}", about, value)
        up = GaugeMetricFamily("toolsift_server_up", "0 if a server has failed", labels=["server"])
        for name, source in toolbox.sources.items():
            up.add_metric([name], not source.status.failed)
        yield up
        build = GaugeMetricFamily("toolsift_build_info", "The release", labels=["version"])
        build.add_metric([__version__], 1)
        yield build


if TYPE_CHECKING:
    from opentelemetry.trace import Span

    from toolsift.server.operations.traces import Traces

logger = logging.getLogger(__name__)

_METHODS = frozenset(
    {
        *("ping", "server/discover", "logging/setLevel", "completion/complete"),
        *("tools/list", "tools/call", "prompts/list", "prompts/get", "subscriptions/listen"),
        *("resources/list", "resources/templates/list", "resources/read"),
        *("resources/subscribe", "resources/unsubscribe"),
    }
)
_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


@dataclass(slots=True)
class _RequestRecord:
    span: "Span | None" = None
    call: JsonObject | None = None
    """The audit record of the tool that the request ran."""


_current: ContextVar[_RequestRecord | None] = ContextVar("request", default=None)


class Telemetry:
    def __init__(self, gateway: Gateway, metrics: Metrics) -> None:
        self._gateway = gateway
        self._metrics = metrics
        self._traces = _open_traces()

    async def answer(
        self, request: Request, session: Listener | None, headers: Mapping[str, str]
    ) -> JsonObject:
        """The gateway's answer. Each request must have a task of its own."""
        method = request.method if request.method in _METHODS else "other"
        current, started, outcome = _RequestRecord(), time.perf_counter(), "error"
        _current.set(current)
        if self._traces:
            current.span = self._traces.begin(request, method, headers)
            request.identity = replace(request.identity, trace=self._traces.carrier(current.span))
        try:
            result = await self._gateway.answer(request, session)
            outcome = "tool_error" if result.get("isError") else "ok"
            return result
        except asyncio.CancelledError:
            outcome = "ok" if method == "subscriptions/listen" else "cancelled"
            raise
        finally:
            self._answered(request, method, current, outcome, time.perf_counter() - started)

    def welcomed(self, caller: Caller, seconds: float) -> None:
        self._metrics.answered("initialize", "ok", seconds)
        fields = {"method": "initialize", "user": caller.user, "outcome": "ok"}
        request_log.info("answered", extra={"fields": {**fields, "ms": round(seconds * 1000, 2)}})

    def audited(self, record: JsonObject) -> None:
        self._metrics.audited(record)
        if (current := _current.get()) is not None:
            if record["event"] == "call":
                current.call = record
            if self._traces and current.span:
                self._traces.step(current.span, record)

    def refused(self, refusal: HttpRefusal, user: str, peer: str) -> None:
        self._metrics.refused(refusal.status, refusal.limit)
        if request_log.isEnabledFor(logging.INFO):
            fields = {"status": refusal.status, "user": user, "peer": peer}
            request_log.info("refused: %.300s", refusal, extra={"fields": fields})

    async def aclose(self) -> None:
        if self._traces:
            await asyncio.to_thread(self._traces.close)

    def _answered(
        self, request: Request, method: str, current: _RequestRecord, outcome: str, seconds: float
    ) -> None:
        self._metrics.answered(
            method, outcome, None if method == "subscriptions/listen" else seconds
        )
        if self._traces and current.span:
            self._traces.end(current.span, outcome, self._tool(request, current))
        if request_log.isEnabledFor(logging.INFO):
            fields: JsonObject = {"method": method, "user": request.identity.user}
            if tool := self._tool(request, current):
                fields["tool"] = tool
            fields["outcome"] = current.call["outcome"] if current.call else outcome
            fields["ms"] = round(seconds * 1000, 2)
            if current.span:
                fields["trace_id"] = f"{current.span.get_span_context().trace_id:032x}"
            request_log.info("answered", extra={"fields": fields})

    def _tool(self, request: Request, current: _RequestRecord) -> str | None:
        """Only a name that the gateway knows, as any other is text from a client."""
        if current.call and (tool := self._gateway.toolbox.catalog.get(current.call["tool"])):
            return tool.name
        name = request.params.get("name") if request.method == "tools/call" else None
        return name if isinstance(name, str) and name in FIVE else None


def _open_traces() -> "Traces | None":
    wanted = any(map(os.environ.get, _ENDPOINTS))
    if not wanted or os.environ.get("OTEL_TRACES_EXPORTER", "").strip().lower() == "none":
        return None
    try:
        from toolsift.server.operations.traces import Traces
    except ImportError:
        logger.warning("An OTLP endpoint is set, but traces need: pip install '.[otel]'")
        return None
    return Traces()
