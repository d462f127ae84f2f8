/* How a run ended, in words on stderr and as an exit code. */
#pragma once

#include "cmd/hatchway/events.h"

/* The error or the value, then a one-line summary. */
void cli_outcome_report(const cli_events *events, const hw_json *result, int64_t elapsed_ms);
int cli_outcome_exit_code(const hw_json *result);
