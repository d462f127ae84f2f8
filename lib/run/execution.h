/* One program in a sandbox that is ready, from sending it to knowing how it ended. */
#pragma once

#include "gate/gate.h"
#include "run/ending.h"
#include "sandbox/sandbox.h"

typedef struct hw_execution {
    const char *code;
    const char *filename;
    const hw_json *tools; /* their descriptions */
    bool last;            /* no other will follow in this sandbox */
    struct hw_run_files *files;
    int64_t timeout_ms;
    hw_gate *gate;
    hw_capture *captures; /* by hw_stream */
    hw_share *share;      /* grows to cover those, and the value */
    int cancel_fd;
} hw_execution;

/*
 * Returns when no call is under way any more. A program that neither ended by itself nor, in a
 * session, yielded to an interrupt has had its container killed; that can fail, and nothing else
 * does.
 */
int hw_execute(hw_sandbox *sandbox, const hw_execution *step, hw_ending *ending, hw_error *err);
