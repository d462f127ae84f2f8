/* How a run, a task or the applying of a plan ended. */
#pragma once

#include "base/json/json.h"

typedef enum hw_status {
    HW_STATUS_OK,
    HW_STATUS_UNRESOLVED, /* it would be ok, but a call may or may not have had its effect */
    HW_STATUS_ERROR,
    HW_STATUS_STOPPED,
    HW_STATUS_OUT_OF_MEMORY,
    HW_STATUS_TIMEOUT,
    HW_STATUS_FAILED,
    HW_STATUS_CANCELLED,
} hw_status;

const char *hw_status_name(hw_status status);
/* From a result's `status`. */
hw_status hw_status_named(const char *name);

typedef struct hw_ending {
    hw_status status;
    hw_json *value; /* each may be NULL */
    hw_json *error;
    bool final; /* the value is from final_answer() */
} hw_ending;

/* Sets a status other than ok, with an error that the host describes. Keeps any traceback. */
HW_PRINTF(4, 5)
void hw_ending_set(hw_ending *ending, hw_status status, const char *type, const char *format, ...);
/* `what` is "run", "task" or "apply". */
void hw_ending_cancel(hw_ending *ending, const char *what);
/* For a program that raised; `error` is in the guest's words. */
void hw_ending_raise(hw_ending *ending, const hw_json *error);
void hw_ending_clear(hw_ending *ending);
