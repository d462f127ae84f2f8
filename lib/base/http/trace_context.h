/* W3C Trace Context: which span, of which trace, some work belongs to. */
#pragma once

#include "base/json/json.h"

/* Where each field of a `traceparent` starts, and how many hexadecimal digits it has. */
enum {
    HW_TRACE_ID_AT = 3,
    HW_TRACE_ID_DIGITS = 32,
    HW_SPAN_ID_AT = 36,
    HW_SPAN_ID_DIGITS = 16,
    HW_TRACE_FLAGS_AT = 53,
    HW_TRACEPARENT_SIZE = 55,
};

/* Both are fit to be sent as headers. { 0 } stands for no trace. */
typedef struct hw_trace_context {
    char traceparent[HW_TRACEPARENT_SIZE + 1]; /* of version 00 */
    char tracestate[512 + 1];                  /* the least that must be passed on */
} hw_trace_context;

static inline bool hw_trace_context_is_set(const hw_trace_context *context)
{
    return context->traceparent[0];
}

/* Either may be NULL. An invalid `tracestate` is dropped, and with an invalid `traceparent` both.
 */
hw_trace_context hw_trace_context_parse(const char *traceparent, const char *tracestate);
/* The same for the members of those names, as in a run's options or MCP's `_meta`. */
hw_trace_context hw_trace_context_read(const hw_json *object);
/* Puts those members, unless there is no trace. */
void hw_trace_context_put(const hw_trace_context *context, hw_json *object);

/* A new span's, in the trace of `parent`, or else in a new one that is not sampled. */
hw_trace_context hw_trace_context_descend(const hw_trace_context *parent);

bool hw_trace_context_is_sampled(const hw_trace_context *context);
void hw_trace_context_set_sampled(hw_trace_context *context, bool is_sampled);
bool hw_trace_context_same_trace(const hw_trace_context *a, const hw_trace_context *b);
