/* Applying a plan: a run with no sandbox, whose calls are known beforehand. */
#pragma once

#include "run/program.h"

typedef struct hw_apply_request {
    const char *plan; /* JSON, not yet trusted */
    hw_program run;   /* who applies it; the program and the context are the plan's */
    bool recheck;
} hw_apply_request;

/* Fails only if there is no result to give: -EINVAL for a plan that cannot be applied here. */
int hw_apply(hw_runtime *runtime, const hw_apply_request *request, hw_control control,
             hw_json **result, hw_error *err);
