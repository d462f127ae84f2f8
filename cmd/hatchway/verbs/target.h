/* Where a run is carried out: in this process, or by the service of --server. */
#pragma once

#include "cmd/hatchway/remote/remote.h"

/* Start from { 0 }. */
typedef struct cli_target {
    hw_runtime *runtime;
    cli_remote *remote;
    hw_conversation *conversation;
    hw_json *standing; /* a conversation's options, which a service needs with each message */
} cli_target;

/* Finds what is wrong with the settings or the flags, before anything is read. */
int cli_target_open(cli_target *target, const cli_arguments *arguments, hw_error *err);
void cli_target_clear(cli_target *target);
#define CLI_AUTO_TARGET __attribute__((cleanup(cli_target_clear)))

/* From here on, a signal cancels. Until then, as while a program is typed, it simply ends us. */
int cli_target_perform(cli_target *target, cli_submission submission, cli_events *events,
                       char **result_json, int64_t *elapsed_ms, hw_error *err);

typedef struct cli_message {
    const char *text;
    const hw_json *options; /* its own */
    const char *after;      /* the id of the conversation's last task, or NULL */
} cli_message;

int cli_target_begin_conversation(cli_target *target, const hw_json *options, hw_error *err);
/* As cli_target_perform(), for the conversation's next task. */
int cli_target_converse(cli_target *target, const cli_arguments *arguments, cli_message message,
                        cli_events *events, char **result_json, int64_t *elapsed_ms, hw_error *err);
