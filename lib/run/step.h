/* One program in a sandbox that is ready, from sending it to knowing how it ended. */
#pragma once

#include "run/sandbox.h"

typedef enum hw_status {
    HW_STATUS_OK,
    HW_STATUS_ERROR,
    HW_STATUS_STOPPED,
    HW_STATUS_OUT_OF_MEMORY,
    HW_STATUS_TIMEOUT,
    HW_STATUS_FAILED,
    HW_STATUS_CANCELLED,
} hw_status;

typedef struct hw_ending {
    hw_status status;
    hw_json *value; /* each may be NULL */
    hw_json *error;
    bool final; /* the value is from final_answer() */
} hw_ending;

/* Sets a status other than ok, with an error that the host describes. Keeps any traceback. */
HW_PRINTF(4, 5)
void hw_ending_set(hw_ending *ending, hw_status status, const char *type, const char *format, ...);
void hw_ending_clear(hw_ending *ending);

typedef struct hw_step {
    const char *code;
    const char *filename;
    const hw_json *tools; /* their descriptions */
    bool last;            /* no other will follow in this sandbox */
    struct hw_cargo *cargo;
    int64_t timeout_ms;
    hw_gate *gate;
    hw_capture *captures; /* by hw_stream */
    int cancel_fd;
} hw_step;

/*
 * Returns when no call is under way any more. A program that neither ended by itself nor, in a
 * session, yielded to an interrupt has had its container killed; that can fail, and nothing else
 * does.
 */
int hw_step_run(hw_sandbox *sandbox, const hw_step *step, hw_ending *ending, hw_error *err);
