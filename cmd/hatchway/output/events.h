/* Shows the library's events as they come. */
#pragma once

#include <pthread.h>

#include "cmd/hatchway/output/console.h"

/* ---- One line on stderr for each tool call, and the count of their outcomes ---- */

#define CLI_CALL_KINDS 9

/* Start from { 0 }. */
typedef struct cli_call_log {
    int64_t counts[CLI_CALL_KINDS];
} cli_call_log;

/* Takes the data of a "call" event. */
void cli_call_log_add(cli_call_log *log, cli_console *console, const hw_json *call);
/* Counts a result's calls in place of those that it has taken. */
void cli_call_log_recount(cli_call_log *log, const hw_json *calls);
/* Says how many calls got no line of their own. */
void cli_call_log_finish(const cli_call_log *log, cli_console *console);
/* Appends, for example, "6 calls (5 ok, 1 denied)". */
void cli_call_log_summarise(const cli_call_log *log, hw_buf *out);

/* ---- SIGTERM and SIGHUP suspend a run that waits for a reviewer, which Ctrl-C would cancel ----
 */

/* Set `runtime`, which may be NULL; zero the rest. */
typedef struct cli_shutdown {
    hw_runtime *runtime;
    bool is_armed;
    int signal_fd, stop_fd;
    pthread_t thread;
} cli_shutdown;

/* It takes a thread, so only once a run has come to wait. If that fails, the signals still cancel.
 */
void cli_shutdown_arm(cli_shutdown *shutdown);
void cli_shutdown_disarm(cli_shutdown *shutdown);

/* ---- Events ---- */

/* What the model has written so far in this step. */
typedef struct cli_prose {
    hw_buf text;
    size_t shown;  /* how many of its bytes */
    bool has_code; /* which has begun, and ends what is shown */
} cli_prose;

typedef struct cli_events {
    cli_console *console;
    bool relays_output;
    cli_call_log calls;
    bool is_remote;
    bool follows_task;
    bool detaches;
    bool is_brief; /* in a conversation, where only what went wrong gets a line */
    cli_prose prose;
    cli_shutdown shutdown;
    bool left_line_open;     /* on stdout */
    hw_json *doubtful_calls; /* a task's calls that are to stand beside its answer; owned */
} cli_events;

void cli_events_clear(cli_events *events);
#define CLI_AUTO_EVENTS __attribute__((cleanup(cli_events_clear)))

/* Its `user_data` is a cli_events. */
hw_event_fn cli_events_show;

/* Hooks that report to `events`, and that a signal cancels from now on. */
int cli_events_hooks(cli_events *events, hw_hooks *out, hw_error *err);

/* ---- Shows a task as it goes: each step's program and cost, and at the end the answer ---- */

/* Each takes the data of the event of its name. */
void cli_monitor_task(cli_events *events, const hw_json *event);
void cli_monitor_turn(cli_events *events, const hw_json *event);
void cli_monitor_program(cli_events *events, const hw_json *event);
void cli_monitor_step(cli_events *events, const hw_json *event);

/* The answer, then the calls that it must not be believed about, then the cost. */
void cli_monitor_report(const cli_events *events, const hw_json *result);

/* ---- Shows the model's words as it writes them, up to its code ---- */

/* Takes the data of a "text" event. */
void cli_prose_add(cli_events *events, const hw_json *event);
/* Ends the line of what was shown, and starts afresh. */
void cli_prose_forget(cli_events *events);
/* How many of the first bytes of `reply` were shown already. */
size_t cli_prose_count_shown(const cli_prose *prose, const char *reply);
