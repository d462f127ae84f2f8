/* What a step takes into its sandbox and brings out: variables, inputs and files. */
#pragma once

#include "run/execution.h"
#include "run/program.h"
#include "sandbox/files/outputs.h"

/* Start from { 0 }. */
typedef struct hw_run_files {
    const hw_json *options; /* the run's; may be NULL */
    hw_control control;
    hw_json *manifest;    /* the inputs' names and sizes */
    hw_sink *destination; /* NULL without the option `output` */
    hw_outputs outputs;
    bool collected;
} hw_run_files;

/*
 * Checks the inputs and opens the output: -EINVAL if either is at fault. `sandbox` is NULL unless
 * a session has one already.
 */
int hw_run_files_init(hw_run_files *files, const hw_runtime *runtime, const hw_program *request,
                      const hw_sandbox *sandbox, hw_control control, hw_error *err);
void hw_run_files_clear(hw_run_files *files);

/* Adds what the journal keeps: the inputs' names and sizes, and the variables' names. */
void hw_run_files_declare(const hw_run_files *files, const hw_redactor *redactor, hw_json *facts);

/* Before the step. Returns false, with the ending set, if the program must not run. */
bool hw_run_files_deliver(hw_run_files *files, hw_sandbox *sandbox, hw_ending *ending);
/* Before a container is killed: fetches the files that would go with it. */
void hw_run_files_rescue(hw_run_files *files, hw_sandbox *sandbox, const hw_ending *ending);
/* After the step. An output that cannot be written fails a run that was ok. */
void hw_run_files_collect(hw_run_files *files, hw_sandbox *sandbox, hw_ending *ending);

/* Puts `files`, `files_left_out` and, if there is one, `output` into the result. */
void hw_run_files_report(hw_run_files *files, hw_json *result);
