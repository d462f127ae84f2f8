/* One program in a sandbox that is ready, from sending it to knowing how it ended. */
#pragma once

#include "run/ending.h"
#include "run/sandbox.h"

typedef struct hw_step {
    const char *code;
    const char *filename;
    const hw_json *tools; /* their descriptions */
    bool last;            /* no other will follow in this sandbox */
    struct hw_cargo *cargo;
    int64_t timeout_ms;
    hw_gate *gate;
    hw_capture *captures; /* by hw_stream */
    hw_share *share;      /* grows to cover those, and the value */
    int cancel_fd;
} hw_step;

/*
 * Returns when no call is under way any more. A program that neither ended by itself nor, in a
 * session, yielded to an interrupt has had its container killed; that can fail, and nothing else
 * does.
 */
int hw_step_run(hw_sandbox *sandbox, const hw_step *step, hw_ending *ending, hw_error *err);
