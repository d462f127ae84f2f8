/* Private to the model layer: the ways in which a turn fails, each with its name and its cure. */
#pragma once

#include "agent/model/model.h"

typedef enum hw_model_fault {
    HW_FAULT_BAD_KEY,
    HW_FAULT_UNKNOWN_MODEL,
    HW_FAULT_CONTEXT,
    HW_FAULT_RATE,
    HW_FAULT_QUOTA,
    HW_FAULT_UNREACHABLE,
    HW_FAULT_UNAVAILABLE,
    HW_FAULT_TIMEOUT,
    HW_FAULT_REJECTED,
    HW_FAULT_BAD_REPLY,
    HW_FAULT_CALLBACK,
    HW_FAULT_CANCELLED,
} hw_model_fault;

/* What went wrong, without the cure. */
const char *hw_fault_summary(hw_model_fault fault);

/* Sets `reply->error_type` and `err`, and returns the errno. `detail` is untrusted, or NULL. */
int hw_fault_report(hw_model_fault fault, const char *detail, hw_model_reply *reply, hw_error *err);
