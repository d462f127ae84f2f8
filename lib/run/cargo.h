/* What a step takes into its sandbox and brings out: variables, inputs and files. */
#pragma once

#include "files/haul.h"
#include "run/run.h"
#include "run/step.h"

/* Start from { 0 }. */
typedef struct hw_cargo {
    const hw_json *options; /* the run's; may be NULL */
    hw_task task;
    hw_json *manifest;    /* the inputs' names and sizes */
    hw_sink *destination; /* NULL without the option `output` */
    hw_haul haul;
    bool collected;
} hw_cargo;

/*
 * Checks the inputs and opens the output: -EINVAL if either is at fault. `sandbox` is NULL unless
 * a session has one already.
 */
int hw_cargo_init(hw_cargo *cargo, const hw_runtime *runtime, const hw_run_request *request,
                  const hw_sandbox *sandbox, hw_task task, hw_error *err);
void hw_cargo_clear(hw_cargo *cargo);

/* Adds what the journal keeps: the inputs' names and sizes, and the variables' names. */
void hw_cargo_declare(const hw_cargo *cargo, const hw_redactor *redactor, hw_json *facts);

/* Before the step. Returns false, with the ending set, if the program must not run. */
bool hw_cargo_deliver(hw_cargo *cargo, hw_sandbox *sandbox, hw_ending *ending);
/* Before a container is killed: fetches the files that would go with it. */
void hw_cargo_rescue(hw_cargo *cargo, hw_sandbox *sandbox, const hw_ending *ending);
/* After the step. An output that cannot be written fails a run that was ok. */
void hw_cargo_collect(hw_cargo *cargo, hw_sandbox *sandbox, hw_ending *ending);

/* Puts `files`, `files_left_out` and, if there is one, `output` into the result. */
void hw_cargo_report(hw_cargo *cargo, hw_json *result);
