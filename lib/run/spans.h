/* The spans of a run of any kind, and of each of a task's programs. */
#pragma once

#include "run/run.h"

/* Sets `run->request.span`. A run that is continued gets another, below its first. */
void hw_run_span_start(hw_run *run);
/* Harmless without a start. Without a `result`, `rc` and `why` say what went wrong. */
void hw_run_span_end(hw_run *run, const hw_json *result, int rc, const hw_error *why);

/* For a program of a task, whose span `request` has. */
hw_span *hw_program_span_start(const hw_run_request *request);
void hw_program_span_end(hw_span *span, const hw_run_request *request, const hw_json *result,
                         int rc, const hw_error *why);
