/* A task, from its words to its result: a model writes the programs, and they run as any other. */
#pragma once

#include "run/program.h"

typedef struct hw_ask_request {
    const char *task;
    /* What its programs have in common. Its `options` are the task's, already checked. */
    hw_program run;
    hw_check_fn *check_answer; /* or NULL; it gets `run.run_data` */
} hw_ask_request;

/* Fails only if the request is at fault, or memory runs out: all else is in the result. */
int hw_ask(hw_runtime *runtime, const hw_ask_request *request, hw_control control, hw_json **result,
           hw_error *err);
