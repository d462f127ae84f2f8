/* A bounded queue of spans, and the thread that sends them to a collector. Thread-safe. */
#pragma once

#include "trace/record.h"

typedef struct hw_exporter hw_exporter;

/*
 * Leaves `*out` alone unless the OTEL_ variables ask for one. It starts nothing until a span does.
 * `warn` may be NULL.
 */
int hw_exporter_new(hw_warning_fn *warn, void *context, hw_exporter **out, hw_error *err);
/* After the last span: begins to send what is left, and returns at once. Takes NULL. */
void hw_exporter_close(hw_exporter *exporter);
/* Closes it, and waits for that, but not for a collector that is dead or slow. */
void hw_exporter_free(hw_exporter *exporter);

/* Gives the warnings about the variables, once. False if no span can be sent under them. */
bool hw_exporter_check(hw_exporter *exporter);
/* Whether the run whose first span has this context is recorded. `parent` may be unset. */
bool hw_exporter_samples(const hw_exporter *exporter, const hw_trace_context *parent,
                         const hw_trace_context *context);

/* Spans will follow, so a connection is worth making. */
void hw_exporter_prepare(hw_exporter *exporter);
/* Never waits: with the queue full, the span is dropped. */
void hw_exporter_add(hw_exporter *exporter, const hw_span_record *span);
