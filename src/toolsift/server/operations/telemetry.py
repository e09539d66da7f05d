"""Counts, logs and traces each request, from one account of it."""

import asyncio
import logging
import os
import time
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolsift.base.caller import Caller
from toolsift.base.jsonvalue import JsonObject
from toolsift.server.gateway import Gateway
from toolsift.server.host import Request
from toolsift.server.http.exchange import HttpRefusal
from toolsift.server.notices import Listener
from toolsift.server.operations.logs import request_log
from toolsift.server.operations.metrics import Metrics
from toolsift.toolbox.model_tools import FIVE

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
class _Account:
    span: "Span | None" = None
    call: JsonObject | None = None
    """The audit record of the tool that the request ran."""


_current: ContextVar[_Account | None] = ContextVar("account", default=None)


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
        account, started, outcome = _Account(), time.perf_counter(), "error"
        _current.set(account)
        if self._traces:
            account.span = self._traces.begin(request, method, headers)
            request.identity = replace(request.identity, trace=self._traces.carrier(account.span))
        try:
            result = await self._gateway.answer(request, session)
            outcome = "tool_error" if result.get("isError") else "ok"
            return result
        except asyncio.CancelledError:
            outcome = "ok" if method == "subscriptions/listen" else "cancelled"
            raise
        finally:
            self._answered(request, method, account, outcome, time.perf_counter() - started)

    def welcomed(self, caller: Caller, seconds: float) -> None:
        self._metrics.answered("initialize", "ok", seconds)
        fields = {"method": "initialize", "user": caller.user, "outcome": "ok"}
        request_log.info("answered", extra={"fields": {**fields, "ms": round(seconds * 1000, 2)}})

    def audited(self, record: JsonObject) -> None:
        self._metrics.audited(record)
        if (account := _current.get()) is not None:
            if record["event"] == "call":
                account.call = record
            if self._traces and account.span:
                self._traces.step(account.span, record)

    def refused(self, refusal: HttpRefusal, user: str, peer: str) -> None:
        self._metrics.refused(refusal.status, refusal.limit)
        if request_log.isEnabledFor(logging.INFO):
            fields = {"status": refusal.status, "user": user, "peer": peer}
            request_log.info("refused: %.300s", refusal, extra={"fields": fields})

    async def aclose(self) -> None:
        if self._traces:
            await asyncio.to_thread(self._traces.close)

    def _answered(
        self, request: Request, method: str, account: _Account, outcome: str, seconds: float
    ) -> None:
        self._metrics.answered(
            method, outcome, None if method == "subscriptions/listen" else seconds
        )
        if self._traces and account.span:
            self._traces.end(account.span, outcome, self._tool(request, account))
        if request_log.isEnabledFor(logging.INFO):
            fields: JsonObject = {"method": method, "user": request.identity.user}
            if tool := self._tool(request, account):
                fields["tool"] = tool
            fields["outcome"] = account.call["outcome"] if account.call else outcome
            fields["ms"] = round(seconds * 1000, 2)
            if account.span:
                fields["trace_id"] = f"{account.span.get_span_context().trace_id:032x}"
            request_log.info("answered", extra={"fields": fields})

    def _tool(self, request: Request, account: _Account) -> str | None:
        """Only a name that the gateway knows, as any other is text from a client."""
        if account.call and (tool := self._gateway.toolbox.catalog.get(account.call["tool"])):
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
