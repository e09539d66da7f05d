"""OpenTelemetry spans, by its conventions for MCP. They hold no arguments, queries or results."""

import time
from collections.abc import Mapping

from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from toolsift import __version__
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.server.host import Request

_W3C = TraceContextTextMapPropagator()
_FACTS = ("server", "risk", "decision", "rule", "composite", "fits", "tokens_shown", "tokens_whole")


class Traces:
    """The standard OTEL_* variables set the endpoint, its headers, sampling and the name."""

    def __init__(self) -> None:
        ours = Resource.create({"service.name": "toolsift", "service.version": __version__})
        resource = ours.merge(OTELResourceDetector().detect())
        # Not the global provider, with which the MCP SDK would record servers' error texts.
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("toolsift", __version__)

    def begin(self, request: Request, method: str, headers: Mapping[str, str]) -> Span:
        meta = as_object(request.params.get("_meta"))
        source = meta if "traceparent" in meta else headers
        given = {key: str(source[key])[:512] for key in _W3C.fields if key in source}
        attributes = {
            "mcp.method.name": method,
            "mcp.protocol.version": request.client.version,
            "jsonrpc.request.id": str(request.id)[:64],
        }
        if request.identity.user:
            attributes["user.id"] = request.identity.user
        parent = _W3C.extract(given, Context())
        return self._tracer.start_span(method, parent, SpanKind.SERVER, attributes)

    def carrier(self, span: Span) -> dict[str, str]:
        """The `_meta` entries with which a server continues this trace."""
        entries: dict[str, str] = {}
        _W3C.inject(entries, set_span_in_context(span, Context()))
        return entries

    def step(self, parent: Span, record: JsonObject) -> None:
        """A span for the step that has just ended with this audit record."""
        name = record["event"]
        attributes = {f"toolsift.{k}": record[k] for k in _FACTS if record.get(k) is not None}
        if (
            name == "call" and "server" in record
        ):  # Otherwise the tool's name is only the caller's word.
            name = f"execute_tool {record['tool']}"
            attributes["gen_ai.operation.name"] = "execute_tool"
            attributes["gen_ai.tool.name"] = record["tool"]
        began = time.time_ns() - int(record.get("ms", 0) * 1e6)
        within = set_span_in_context(parent, Context())
        span = self._tracer.start_span(name, within, attributes=attributes, start_time=began)
        self.end(span, record.get("outcome", "ok"))

    def end(self, span: Span, outcome: str, tool: str | None = None) -> None:
        if tool is not None:
            span.update_name(f"tools/call {tool}")
            span.set_attribute("gen_ai.tool.name", tool)
        if outcome != "ok":
            span.set_attribute("error.type", outcome)
            span.set_status(StatusCode.ERROR)
        span.end()

    def close(self) -> None:
        """Blocks while the last spans go out."""
        self._provider.shutdown()
