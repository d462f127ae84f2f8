/* One line on stderr for each tool call, and the tally of their outcomes. */
#pragma once

#include "cmd/hatchway/output/console.h"

#define CLI_CALL_KINDS 9

/* Start from { 0 }. */
typedef struct cli_call_log {
    int64_t counts[CLI_CALL_KINDS];
} cli_call_log;

/* Takes the data of a "call" event. */
void cli_call_log_add(cli_call_log *log, cli_console *console, const hw_json *call);
/* Says how many calls got no line of their own. */
void cli_call_log_finish(const cli_call_log *log, cli_console *console);
/* Appends, for example, "6 calls (5 ok, 1 denied)". */
void cli_call_log_summarise(const cli_call_log *log, hw_buf *out);
