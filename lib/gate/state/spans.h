/* The spans of calls and of reviews. */
#pragma once

#include "gate/stages.h"

/* For a call that has its id. `parent` is the run's span, or for a lookup that of its call. */
void hw_call_span_start(const hw_gate *gate, hw_gate_call *call, hw_span *parent);
/* Once it is settled or suspended, and while it still has its value. */
void hw_call_span_end(hw_gate_call *call);

/* `call` is NULL for a request about the run itself. */
hw_span *hw_review_span_start(const hw_gate *gate, const hw_gate_call *call,
                              const hw_json *request);

typedef struct hw_review_summary {
    const char *decision;             /* as the journal has it, or "suspended" */
    const char *reviewer_id, *reason; /* each may be NULL */
    bool has_failed, has_edit;
    int64_t asked_ms; /* perhaps before a suspension */
} hw_review_summary;

void hw_review_span_end(hw_span *span, const hw_json *request, const hw_review_summary *summary);
