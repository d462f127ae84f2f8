/* How a run ended, in words on stderr and as an exit code. */
#pragma once

#include "cmd/hatchway/events.h"
#include "cmd/hatchway/options.h"

/* The error or the value, then a one-line summary. */
void cli_outcome_report(const cli_events *events, const hw_json *result, int64_t elapsed_ms);
int cli_outcome_exit_code(const hw_json *result);

typedef int cli_execute_fn(const cli_arguments *arguments, cli_events *events, char **result_json,
                           int64_t *elapsed_ms, hw_error *err);

/* The course of `run` and `ask`: executes, reports, saves any plan, and returns the exit code. */
int cli_outcome_of(cli_console *console, const cli_arguments *arguments, cli_execute_fn *execute);
