/* The course that `run`, `ask` and `apply` share. */
#pragma once

#include "cmd/hatchway/common/verb.h"
#include "cmd/hatchway/remote/remote.h"

/* What sets one of them apart. */
typedef struct cli_run_verb {
    cli_submission_kind kind;
    int (*add_options)(const cli_arguments *arguments, hw_json *options, hw_error *err);
    int (*read)(const char *operand, hw_buf *text, hw_error *err);
} cli_run_verb;

/* Carries it out, reports, saves any plan, and returns the exit code. */
int cli_outcome_of(cli_console *console, const cli_arguments *arguments, const cli_run_verb *verb);
