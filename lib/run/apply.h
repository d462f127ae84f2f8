/* Applying a plan: a run with no sandbox, whose calls are known beforehand. */
#pragma once

#include "run/runtime.h"

typedef struct hw_apply_request {
    const char *plan; /* JSON, not yet trusted */
    const char *caller;
    const char *id, *submitter; /* as in hw_run_request */
    bool recheck;
    void *run_data;
} hw_apply_request;

/* Fails only if there is no result to give: -EINVAL for a plan that cannot be applied here. */
int hw_apply(hw_runtime *runtime, const hw_apply_request *request, hw_task task, hw_json **result,
             hw_error *err);
