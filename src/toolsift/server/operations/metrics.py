"""Prometheus metrics. No label holds a user, a tool or anything else that a client can choose."""

from collections.abc import Iterator
from functools import cache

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
from toolsift.base.jsonvalue import JsonObject
from toolsift.server.access.limits import Limiter
from toolsift.server.gateway import Gateway
from toolsift.server.operations.readiness import Readiness

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics:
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
