/* Shows a task as it goes: each step's program and cost, and at the end the answer. */
#pragma once

#include "cmd/hatchway/output/events.h"

/* Each takes the data of the event of its name. */
void cli_monitor_task(cli_events *events, const hw_json *event);
void cli_monitor_turn(cli_events *events, const hw_json *event);
void cli_monitor_program(cli_events *events, const hw_json *event);
void cli_monitor_step(cli_events *events, const hw_json *event);

/* The answer, then the calls that it must not be believed about, then the cost. */
void cli_monitor_report(const cli_events *events, const hw_json *result);
