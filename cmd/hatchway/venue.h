/* Where a run, a task or a plan is carried out: in this process, or by the service of --server. */
#pragma once

#include "cmd/hatchway/events.h"
#include "cmd/hatchway/options.h"

typedef enum cli_job_kind {
    CLI_JOB_RUN,
    CLI_JOB_ASK,
    CLI_JOB_APPLY,
} cli_job_kind;

typedef struct cli_job {
    cli_job_kind kind;
    const char *text;    /* the program, the task or the plan */
    const char *options; /* as the library takes them */
} cli_job;

/* Start from { 0 }. */
typedef struct cli_venue {
    hw_runtime *runtime;
    struct cli_remote *remote;
} cli_venue;

/* Finds what is wrong with the settings or the flags, before anything is read. */
int cli_venue_open(cli_venue *venue, const cli_arguments *arguments, hw_error *err);
void cli_venue_clear(cli_venue *venue);
#define CLI_AUTO_VENUE __attribute__((cleanup(cli_venue_clear)))

/* From here on, a signal cancels. Until then, as while a program is typed, it simply ends us. */
int cli_venue_perform(cli_venue *venue, cli_job job, cli_events *events, char **result_json,
                      int64_t *elapsed_ms, hw_error *err);
