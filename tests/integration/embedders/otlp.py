"""Decodes OTLP requests, [[content type, base64], ...], and refuses what the protocol lacks."""

import base64
import json
import sys

from google.protobuf import json_format
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status


def with_base64_ids(members):
    """OTLP's JSON differs from protobuf's own in this."""
    for key in members.keys() & {"traceId", "spanId", "parentSpanId"}:
        members[key] = base64.b64encode(bytes.fromhex(members[key])).decode()
    return members


def parse(kind, body):
    if kind == "application/json":
        document = json.loads(body, object_hook=with_base64_ids)
        return json_format.ParseDict(document, ExportTraceServiceRequest())
    assert kind == "application/x-protobuf"
    request = ExportTraceServiceRequest.FromString(body)
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size
    return request


def plain(value):
    if value.HasField("array_value"):
        return [plain(item) for item in value.array_value.values]
    return getattr(value, value.WhichOneof("value"))


def attributes_of(message):
    attributes = {each.key: plain(each.value) for each in message.attributes}
    assert len(attributes) == len(message.attributes)
    return attributes


def describe(span, resource):
    assert (len(span.trace_id), len(span.span_id)) == (16, 8)
    assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
    return {
        "name": span.name,
        "kind": Span.SpanKind.Name(span.kind).removeprefix("SPAN_KIND_"),
        "trace": span.trace_id.hex(),
        "id": span.span_id.hex(),
        "parent": span.parent_span_id.hex(),
        "state": span.trace_state,
        "links": [[link.trace_id.hex(), link.span_id.hex()] for link in span.links],
        "start": span.start_time_unix_nano,
        "end": span.end_time_unix_nano,
        "error": span.status.message if span.status.code == Status.STATUS_CODE_ERROR else None,
        "attributes": attributes_of(span),
        "resource": attributes_of(resource),
    }


spans = [
    describe(span, group.resource)
    for kind, body in json.load(sys.stdin)
    for group in parse(kind, base64.b64decode(body)).resource_spans
    for scope in group.scope_spans
    for span in scope.spans
]
json.dump(spans, sys.stdout)
