/* The end of a run, in words and as an exit code. */
#pragma once

#include "cmd/hatchway/output/events.h"

int cli_exit_code_of(const hw_json *result);
void cli_report(const cli_events *events, const hw_json *result, int64_t elapsed_ms);
