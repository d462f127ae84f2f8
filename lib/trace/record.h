/* What is known of a span, and is handed on at its end. */
#pragma once

#include "base/http/trace_context.h"

/* With OTLP's numbers. */
typedef enum hw_span_kind {
    HW_SPAN_INTERNAL = 1,
    HW_SPAN_CLIENT = 3,
} hw_span_kind;

typedef struct hw_span_record {
    char name[192];
    hw_span_kind kind;
    hw_trace_context context;
    hw_trace_context parent, link; /* each may be unset */
    bool has_remote_parent;
    int64_t start_ns, end_ns; /* since the Unix epoch; 0 until then */
    hw_json *attributes;      /* texts, lists of texts, booleans and numbers */
    bool has_failed;
    char *failure; /* what went wrong, in words; or NULL */
} hw_span_record;
