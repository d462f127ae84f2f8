/* A run, from a fresh sandbox to its result. */
#pragma once

#include "run/runtime.h"

typedef struct hw_run_request {
    const char *code;
    const char *filename;
    const char *caller;
    const hw_json *context;
    const hw_json *tools; /* names, or NULL for all */
    void *run_data;
} hw_run_request;

/* Fails only if there is no result to give. */
int hw_run(hw_runtime *runtime, const hw_run_request *request, hw_task task, hw_json **result,
           hw_error *err);
