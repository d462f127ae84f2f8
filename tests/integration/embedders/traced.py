"""An application with a tracer of its own. The argument names the check to make."""

import asyncio
import logging
import sys

from hatchway import Approval, Hatchway, tool

TRACE, CALLER = 0x4BF92F3577B34DA6A3CE929D0E0E4736, 0x00F067AA0BA902B7
TRACEPARENT = f"00-{TRACE:032x}-{CALLER:016x}-01"
TOLD = {"told": {"command": ["sh", "-c", 'echo \\"$TRACEPARENT\\"'], "effect": "read"}}


def start_tracing(**options):
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    TracerProvider.__hash__ = None  # as for a provider that is a dataclass
    provider, exporter = TracerProvider(**options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    trace.set_tracer_provider(provider)
    return trace.get_tracer("app"), exporter


def tree(spans, parent=None):
    names = []
    for span in sorted(spans, key=lambda span: span.start_time):
        if (span.parent and span.parent.span_id) == parent:
            children = tree(spans, span.context.span_id)
            names += [span.name, children] if children else [span.name]
    return names


def joins():
    with Hatchway(TOLD) as hw:
        assert hw.run("told()").value == ""
        assert hw.run("told()", traceparent=TRACEPARENT).value == TRACEPARENT
    assert not [name for name in sys.modules if name.startswith("opentelemetry")]
    tracer, exporter = start_tracing()

    def look(order: str):
        tracer.start_span("query").end()

    @tool(effect="irreversible")
    async def pay():
        tracer.start_span("transfer").end()
        raise ValueError("a private reason")

    def review(_):
        tracer.start_span("page someone").end()
        return True

    def model(_):
        tracer.start_span("sdk").end()
        return "```python\nlook('a private order')\ntry: pay()\nexcept ToolError: pass\ntold()\n```"

    async def ask(name):
        with tracer.start_as_current_span(name):
            return (await hw.aask("A private task.")).value

    async def both():
        return await asyncio.gather(ask("one"), ask("two"))

    tools = {"look": look, "pay": pay, **TOLD}
    with Hatchway(tools, model=model, approval=Approval(handler=review)) as hw:
        told = asyncio.run(both())
        spans = exporter.get_finished_spans()
        exporter.clear()
        hw.run("1", traceparent=TRACEPARENT)
        with hw.session() as session, tracer.start_as_current_span("outer"):
            session.run("look('')")

    paying = ["review pay", ["page someone"], "transfer"]
    calls = ["execute_tool look", ["query"], "execute_tool pay", paying, "execute_tool told"]
    task = ["invoke_agent hatchway", ["chat callback", ["sdk"], "run program", calls]]
    assert tree(spans) == ["one", task, "two", task], tree(spans)
    ids = [span.context for span in spans if span.name == "execute_tool told"]
    assert {each[3:52] for each in told} == {f"{c.trace_id:032x}-{c.span_id:016x}" for c in ids}
    failed = [span for span in spans if not span.status.is_ok]
    assert [(span.name, span.attributes["error.type"]) for span in failed] == 2 * [
        ("execute_tool pay", "error")
    ]
    assert not [span for span in spans if "private" in span.to_json()]

    given, *step = exporter.get_finished_spans()
    assert (given.context.trace_id, given.parent.span_id) == (TRACE, CALLER)
    assert tree(step) == ["outer", ["run step", ["execute_tool look", ["query"]]]]


def continues():
    import subprocess

    tracer, exporter = start_tracing()
    with Hatchway({"pay": lambda: 1}, approval={"handler": "queue", "tools": ["pay"]}) as hw:
        with tracer.start_as_current_span("first"):
            waiting = hw.run("pay()", detach=True)
        request = waiting.raw["approvals"][0]["request_id"]
        subprocess.run([sys.argv[2], "approvals", "approve", request], check=True)
        with tracer.start_as_current_span("second") as second:
            assert hw.continue_run(waiting.run_id).value == 1
    spans, call = exporter.get_finished_spans(), ["execute_tool pay", ["review pay"]]
    expected = ["first", ["run program", [*call, "run program", call]], "second"]
    assert tree(spans) == expected, tree(spans)
    links = [link.context.span_id for span in spans for link in span.links]
    assert links == [second.get_span_context().span_id]


def survives():
    """A provider that is not yet set, one that samples nothing, and one that raises."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace.sampling import ALWAYS_OFF

    with Hatchway(TOLD) as hw:
        assert hw.run("told()").value == ""
        remote = trace.SpanContext(TRACE, CALLER, True, trace.TraceFlags(1))
        with trace.use_span(trace.NonRecordingSpan(remote)):
            assert hw.run("told()").value == TRACEPARENT

        _, exporter = start_tracing(sampler=ALWAYS_OFF)
        told = hw.run("told()", traceparent=TRACEPARENT).value
        assert (told[:35], told[-2:]) == (TRACEPARENT[:35], "00")
        assert not exporter.get_finished_spans()

        logging.disable()
        ALWAYS_OFF.should_sample = lambda *_: sys.exit(1)
        assert hw.run("told()", traceparent=TRACEPARENT).value == TRACEPARENT


globals()[sys.argv[1]]()
