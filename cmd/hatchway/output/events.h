/* Shows the library's events as they come. */
#pragma once

#include "cmd/hatchway/output/call_log.h"

typedef struct cli_events {
    cli_console *console;
    bool relays_output;
    cli_call_log calls;
    bool is_remote;
    bool follows_task;
    bool left_line_open;     /* on stdout */
    hw_json *doubtful_calls; /* a task's calls that are to stand beside its answer; owned */
} cli_events;

/* Its `user_data` is a cli_events. */
hw_event_fn cli_events_show;

/* Hooks that report to `events`, and that a signal cancels from now on. */
int cli_events_hooks(cli_events *events, hw_hooks *out, hw_error *err);
