/* OTLP's ExportTraceServiceRequest, as protobuf or as JSON. */
#pragma once

#include "trace/record.h"

/* Appends one span to those of a request. */
void hw_otlp_encode_span(hw_buf *spans, const hw_span_record *span, bool as_json);
/* `spans` are such pieces, one after the other. `resource` has the sender's attributes. */
void hw_otlp_encode_request(hw_buf *out, const hw_json *resource, const hw_buf *spans,
                            bool as_json);
