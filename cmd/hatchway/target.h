/* Where a run, a task or a plan is carried out: in this process, or by the service of --server. */
#pragma once

#include "cmd/hatchway/options.h"
#include "cmd/hatchway/output/events.h"

typedef enum cli_submission_kind {
    CLI_SUBMIT_RUN,
    CLI_SUBMIT_ASK,
    CLI_SUBMIT_APPLY,
} cli_submission_kind;

typedef struct cli_submission {
    cli_submission_kind kind;
    const char *text;    /* the program, the task or the plan */
    const char *options; /* as the library takes them */
} cli_submission;

/* Start from { 0 }. */
typedef struct cli_target {
    hw_runtime *runtime;
    struct cli_remote *remote;
} cli_target;

/* Finds what is wrong with the settings or the flags, before anything is read. */
int cli_target_open(cli_target *target, const cli_arguments *arguments, hw_error *err);
void cli_target_clear(cli_target *target);
#define CLI_AUTO_TARGET __attribute__((cleanup(cli_target_clear)))

/* From here on, a signal cancels. Until then, as while a program is typed, it simply ends us. */
int cli_target_perform(cli_target *target, cli_submission submission, cli_events *events,
                       char **result_json, int64_t *elapsed_ms, hw_error *err);
