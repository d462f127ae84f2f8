"""The library's spans, as spans of the application's own OpenTelemetry tracer.

An application that traces has imported OpenTelemetry, so this never is the first to.
"""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from . import _native

if TYPE_CHECKING:
    from opentelemetry.context import Context
    from opentelemetry.trace import Span, Tracer, TracerProvider

_last: tuple[TracerProvider, Tracer] | None = None


def join() -> Spans | None:
    """For one operation, in its caller's context. None if the application does not trace."""
    trace = sys.modules.get("opentelemetry.trace")
    if trace is None or not hasattr(trace, "get_tracer_provider"):  # or is still being imported
        return None
    provider = trace.get_tracer_provider()
    is_idle = isinstance(provider, (trace.ProxyTracerProvider, trace.NoOpTracerProvider))
    if is_idle and not trace.get_current_span().get_span_context().is_valid:
        return None
    return Spans(_tracer(provider))


def _tracer(provider: TracerProvider) -> Tracer:
    """Kept by identity, since not every provider can be hashed."""
    global _last
    last = _last
    if not last or last[0] is not provider:
        last = _last = provider, provider.get_tracer("hatchway", _native.version().decode())
    return last[1]


def _ids(carrier: Mapping[str, str]) -> str:
    """Without the flags, of which the library keeps only those that it knows."""
    return carrier.get("traceparent", "")[:-3]


class Spans:
    """The open spans of one operation."""

    def __init__(self, tracer: Tracer) -> None:
        from opentelemetry import context, trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        self._tracer, self._trace, self._attach = tracer, trace, context.attach
        self._w3c = TraceContextTextMapPropagator()
        self._outer = context.get_current()
        # By the library's address, oldest first: the span, its ids, and the thread that began it.
        self._open: dict[int, tuple[Span, str, int]] = {}
        self._by_ids: dict[str, Span] = {}

    def update(self, native: int) -> None:
        """At the start of a span, and at its end."""
        described = json.loads(_native.span_describe(native))
        if "end_ns" not in described:
            _native.span_set_context(native, None, None)  # in case the tracer raises
            self._start(native, described)
        elif native in self._open:
            self._end(native, described)

    def innermost(self) -> Span | None:
        """That of the tool, reviewer or model which the library calls on this thread."""
        here = threading.get_ident()
        newest_first = reversed(self._open.copy().values())
        return next((span for span, _, thread in newest_first if thread == here), None)

    def make_current(self, span: Span) -> None:
        """For good, so only in a copy of a context."""
        self._attach(self._trace.set_span_in_context(span))

    def _below(self, parent: Mapping[str, str]) -> Context:
        if known := self._by_ids.get(_ids(parent)):
            return self._trace.set_span_in_context(known, self._outer)
        return self._w3c.extract(parent, self._outer)

    def _start(self, native: int, described: dict[str, Any]) -> None:
        trace = self._trace
        context = self._below(described.get("parent", {}))
        # A continued run stays in the trace where it began, with a link to its new caller's.
        caller = trace.get_current_span(self._w3c.extract(described.get("link", {}), self._outer))
        theirs, ours = caller.get_span_context(), trace.get_current_span(context).get_span_context()
        has_link = not self._open and theirs.is_valid and theirs.trace_id != ours.trace_id
        span = self._tracer.start_span(
            described["name"],
            context=context,
            kind=trace.SpanKind[described["kind"].upper()],
            attributes=described["attributes"],
            links=[trace.Link(theirs)] if has_link else [],
            start_time=described["start_ns"],
        )
        carrier: dict[str, str] = {}
        self._w3c.inject(carrier, trace.set_span_in_context(span, context))
        self._open[native] = span, _ids(carrier), threading.get_ident()
        if carrier:
            self._by_ids[_ids(carrier)] = span
            state = carrier.get("tracestate", "")
            _native.span_set_context(native, carrier["traceparent"].encode(), state.encode())

    def _end(self, native: int, described: dict[str, Any]) -> None:
        span, ids, _ = self._open.pop(native)
        self._by_ids.pop(ids, None)
        span.set_attributes(described["attributes"])
        if "error" in described:
            span.set_status(self._trace.StatusCode.ERROR, described["error"] or None)
        span.end(described["end_ns"])
