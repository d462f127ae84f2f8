/* From the command line to a runtime, and the shared course of the verbs that query one. */
#pragma once

#include "cmd/hatchway/verb.h"

HW_DEFINE_CLEANUP(hw_runtime, hw_runtime_free)

/* Text that the library returned. */
typedef char cli_reply;
HW_DEFINE_CLEANUP(cli_reply, hw_free)

/* Finds the configuration file, and applies the options over it. */
int cli_runtime_open(const cli_arguments *arguments, hw_runtime **out, hw_error *err);

typedef struct cli_query {
    int (*ask)(hw_runtime *runtime, const hw_hooks *hooks, char **json, hw_error *err);
    /* Words the answer for `stream`; not called under --json. */
    void (*describe)(hw_buf *out, const cli_stream *stream, const hw_json *answer);
    /* The exit code for an answer. Optional. */
    int (*judge)(const hw_json *answer);
} cli_query;

/* Opens the runtime, asks it, prints the answer on stdout, and returns the exit code. */
int cli_runtime_query(cli_console *console, const cli_arguments *arguments, const cli_query *query);
