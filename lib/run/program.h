/* How the kinds of run are carried out, a task aside. */
#pragma once

#include "run/run.h"

/* ---- One program, from getting its sandbox to its result ---- */

/* Fails only if the request is at fault, or memory runs out: all else is in the result. */
int hw_program_run(hw_runtime *runtime, const hw_run_request *request, hw_control control,
                   hw_json **result, hw_error *err);

/* For the runs that are one program: alone, planning, or as a session's step. */
hw_perform_fn hw_program_perform;

/* ---- Applying a plan: a run with no sandbox, whose calls are known beforehand ---- */

/* The run's text is the plan, which is not yet trusted. -EINVAL if it cannot be applied here. */
hw_perform_fn hw_apply_perform;
